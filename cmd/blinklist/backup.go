package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/blinklist/blinklist/cloud"
	"github.com/blinklist/blinklist/cmd/internal/cli"
	"github.com/blinklist/blinklist/internal/disk"
)

func backupCommand() *cobra.Command {
	command := &cobra.Command{Use: "backup FILE", Short: "Copy a running cloud to a file, or to standard output with -", Args: cli.Args(1)}
	c := newClient(command)
	command.RunE = func(command *cobra.Command, args []string) error {
		var summary cloud.BackupSummary
		download := func(to io.Writer) error {
			response, err := c.send(command.Context(), http.MethodGet, "backup", nil)
			if err != nil {
				return err
			}
			defer func() { _ = response.Body.Close() }()
			buffered := bufio.NewWriter(to)
			if summary, err = cloud.CheckBackup(io.TeeReader(response.Body, buffered)); err != nil {
				return err
			}
			return buffered.Flush()
		}
		err := writeSecret(args[0], download)
		if err == nil {
			fmt.Fprintln(os.Stderr, "wrote", describeBackup(summary))
		}
		return err
	}
	return command
}

// writeSecret gives a file its name only once write has succeeded. Only its owner may read it.
func writeSecret(path string, write func(io.Writer) error) error {
	if path == "-" {
		null, _ := os.Stat(os.DevNull)
		if out, err := os.Stdout.Stat(); err == nil && out.Mode()&os.ModeCharDevice != 0 && !os.SameFile(out, null) {
			return errors.New("a backup is binary and holds a secret key; redirect standard output to a file or a pipe, or name a file")
		}
		return write(os.Stdout)
	}
	if old, err := os.Stat(path); err == nil && !old.Mode().IsRegular() {
		return fmt.Errorf("%s is not a file; name one, or give - for standard output", path)
	}
	file, err := os.CreateTemp(filepath.Dir(path), filepath.Base(path)+".*.partial")
	if err != nil {
		return fmt.Errorf("no file can be made in %s: %w", filepath.Dir(path), errors.Unwrap(err))
	}
	if err = errors.Join(write(file), file.Sync(), file.Close()); err == nil {
		err = os.Rename(file.Name(), path)
	}
	if err != nil {
		return errors.Join(err, os.Remove(file.Name()))
	}
	return disk.OS{}.Sync(filepath.Dir(path))
}

func restoreCommand() *cobra.Command {
	var config cloud.Config
	command := &cobra.Command{Use: "restore FILE", Short: "Copy a backup to a new data folder or an empty JetStream, or only check it", Args: cli.Args(1)}
	flags := command.Flags()
	check := flags.Bool("check", false, "only verify the file, and say what it holds")
	cli.OnlyTyped(flags)
	flags.StringVar(&config.Dir, "data", "", "folder for the embedded store; not used with --nats")
	cli.KeyFileFlag(flags, &config.EncryptionKeyFile)
	natsFlags(flags, &config.NATS)
	command.RunE = func(command *cobra.Command, args []string) (err error) {
		if !*check && config.Dir == "" && config.NATS == (cloud.NATS{}) {
			return errors.New("say where to restore to, with --data DIR or --nats URLS, or give --check")
		}
		file := os.Stdin
		if args[0] != "-" {
			if file, err = os.Open(args[0]); err != nil {
				return fmt.Errorf("reading the backup: %w", err)
			}
			defer func() { _ = file.Close() }()
		}
		var summary cloud.BackupSummary
		done := "verified"
		switch {
		case *check && config.EncryptionKeyFile == "":
			summary, err = cloud.CheckBackup(file)
		case *check:
			summary, err = cloud.CheckRestore(command.Context(), config, file)
		default:
			done = "restored"
			summary, err = cloud.Restore(command.Context(), config, file)
		}
		if err == nil {
			fmt.Println(done, describeBackup(summary))
		}
		return err
	}
	return command
}

func describeBackup(s cloud.BackupSummary) string {
	text := fmt.Sprintf("a backup of %s, by release %s: gateways %d, jobs %d, partitions %d, records %d, bytes %d",
		s.Made.Format(time.RFC3339), s.Release, s.Gateways, s.Jobs, s.Partitions, s.Records, s.Bytes)
	if s.EncryptionKey != "" {
		text += ", encrypted with the key " + s.EncryptionKey
	}
	return text
}
