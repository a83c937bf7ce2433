package cli

import (
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

const (
	variablePrefix = "BLINKLIST_"
	maxConfigBytes = 1 << 20
)

var variableName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)

type setting struct {
	line        int
	name, value string
}

// readConfig expands and escapes nothing. Its errors leave the line's text out, which may be a secret.
func readConfig(path string) (settings []setting, err error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("reading the --config file: %w", err)
	}
	defer func() { _ = file.Close() }()
	text, err := io.ReadAll(io.LimitReader(file, maxConfigBytes+1))
	if err != nil {
		return nil, fmt.Errorf("reading the --config file: %w", err)
	} else if len(text) > maxConfigBytes {
		return nil, fmt.Errorf("%s is over the limit of 1 MiB for a --config file", path)
	}
	for i, line := range strings.Split(strings.TrimPrefix(string(text), "\ufeff"), "\n") {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		name, value, found := strings.Cut(line, "=")
		name, value = strings.TrimSpace(name), strings.TrimSpace(value)
		if !found || !variableName.MatchString(name) {
			return nil, fmt.Errorf("%s:%d: a line must be NAME=VALUE, such as BLINKLIST_LOG_LEVEL=debug, or start with #", path, i+1)
		}
		if n := len(value); n >= 2 && (value[0] == '"' || value[0] == '\'') && value[n-1] == value[0] {
			value = value[1 : n-1]
		}
		settings = append(settings, setting{i + 1, name, value})
	}
	return settings, nil
}

// fromFile sets the flags that are still open, and puts the names that are no flags into the environment, for jobs.
// A name's later line wins, or adds to a flag that may be repeated.
func fromFile(c *cobra.Command) (unknown []string, err error) {
	path, _ := c.Flags().GetString("config")
	if path == "" {
		return nil, nil
	}
	settings, err := readConfig(path)
	if err != nil {
		return nil, err
	}
	open, isFlag, variables := map[string]string{}, map[string]bool{}, map[string]string{}
	c.Flags().VisitAll(func(flag *pflag.Flag) {
		if isOpen(flag) {
			open[variableOf(flag)] = flag.Name
		}
	})
	noteFlags(c.Root(), isFlag)
	for _, s := range settings {
		if flag := open[s.name]; flag != "" && s.value != "" {
			if err := c.Flags().Set(flag, s.value); err != nil {
				return nil, fmt.Errorf("%s:%d: %w", path, s.line, err)
			}
		} else if !isFlag[s.name] {
			variables[s.name] = s.value
		}
	}
	for name, value := range variables {
		if _, given := os.LookupEnv(name); !given {
			if err := os.Setenv(name, value); err != nil {
				return nil, fmt.Errorf("%s: %s: %w", path, name, err)
			}
		}
		if strings.HasPrefix(name, variablePrefix) && name != variablePrefix+"TOKEN" {
			unknown = append(unknown, name)
		}
	}
	return unknown, nil
}

func noteFlags(c *cobra.Command, names map[string]bool) {
	c.LocalFlags().VisitAll(func(flag *pflag.Flag) { names[variableOf(flag)] = true })
	for _, sub := range c.Commands() {
		noteFlags(sub, names)
	}
}
