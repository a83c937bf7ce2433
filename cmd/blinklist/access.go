package main

import (
	"fmt"
	"net/http"
	"net/url"
	"os"
	"time"

	"github.com/prometheus/common/model"
	"github.com/spf13/cobra"

	"github.com/blinklist/blinklist/cloud"
	"github.com/blinklist/blinklist/cmd/internal/cli"
)

func tokenCommand() *cobra.Command {
	parent, c := parentCommand("token", "Create, list and revoke tokens for the API")
	create := &cobra.Command{Use: "create NAME", Short: "Print a new token; it is never shown again", Args: cli.Args(1)}
	role := create.Flags().String("role", "read-only", "read-only or admin")
	life := create.Flags().String("expires", "", "how long it works, such as 12h, 90d or 1y (default for ever)")
	cli.OnlyTyped(create.Flags())
	create.RunE = func(command *cobra.Command, args []string) error {
		return c.printToken(command.Context(), "tokens", map[string]string{"name": args[0], "role": *role, "expires": *life})
	}
	parent.AddCommand(create, startTokenCommand(), listCommand(c, "tokens"), &cobra.Command{
		Use: "revoke NAME", Short: "Make a token useless, at once and on every node", Args: cli.Args(1),
		RunE: func(command *cobra.Command, args []string) error {
			err := c.call(command.Context(), http.MethodDelete, "tokens/"+url.PathEscape(args[0]), nil, &struct{}{})
			if err == nil {
				fmt.Fprintln(os.Stderr, "revoked token", args[0])
			}
			return err
		},
	})
	return parent
}

func startTokenCommand() *cobra.Command {
	var config cloud.Config
	command := &cobra.Command{Use: "start-up --data DIR", Short: "Print the admin token that a cloud has made in its data folder", Args: cli.Args(0)}
	command.Flags().StringVar(&config.Dir, "data", "", "the cloud's data folder")
	cli.KeyFileFlag(command.Flags(), &config.EncryptionKeyFile)
	command.RunE = func(command *cobra.Command, _ []string) error {
		token, err := cloud.StoredToken(command.Context(), config)
		if err == nil {
			_, err = fmt.Println(token)
		}
		return err
	}
	return command
}

func auditCommand() *cobra.Command {
	command := &cobra.Command{Use: "audit", Short: "Show who did what, oldest first; SQL can read it as _audit", Args: cli.Args(0)}
	limit := command.Flags().Uint("last", 100, "how many of the newest entries to show; 0 for all")
	since := command.Flags().String("since", "", "only those of the last `duration`, such as 12h or 7d")
	who := command.Flags().String("who", "", "only those of the token with this `name`, or of (start-up) or (cloud)")
	cli.OnlyTyped(command.Flags())
	c, format := newClient(command), formatFlag(command)
	command.RunE = func(command *cobra.Command, _ []string) error {
		sql := "SELECT * FROM _audit WHERE TRUE"
		if *who != "" {
			sql += " AND who = " + quoted(*who)
		}
		if *since != "" {
			age, err := model.ParseDuration(*since)
			if err != nil {
				return fmt.Errorf("--since can't be %.40q; give a duration such as 12h or 7d", *since)
			}
			sql += fmt.Sprintf(" AND TIMESTAMPDIFF(SECOND, began_at, NOW()) < %d", time.Duration(age)/time.Second)
		}
		if *limit > 0 {
			sql = fmt.Sprintf("SELECT * FROM (%s ORDER BY began_at DESC LIMIT %d) ORDER BY began_at", sql, *limit)
		}
		return c.query(command.Context(), sql, *format)
	}
	return command
}
