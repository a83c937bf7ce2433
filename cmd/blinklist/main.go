// Command blinklist is the cloud service, local runs, and the operator's commands.
package main

import (
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/blinklist/blinklist/cmd/internal/cli"
	"github.com/blinklist/blinklist/internal/sql"
)

func main() {
	root := &cobra.Command{Use: "blinklist", Short: "One streaming SQL job, across gateways and the cloud"}
	root.AddCommand(demoCommand(), inferCommand(), runCommand(), checkCommand(), cloudCommand(), clusterCommand(), gatewayCommand(), jobCommand(), settingsCommand(), historyCommand(), queryCommand(), simCommand())
	root.AddCommand(backupCommand(), restoreCommand(), tokenCommand(), auditCommand(), cli.EncryptionKeyCommand())
	root.AddCommand(upgradeCommands()...)
	cobra.OnInitialize(func() { addCompletion(root) }) // by then it has all its flags
	cli.Main(root)
}

// readJob reads enough of a file for the planner to refuse it if it is too large, and the files that it names.
func readJob(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", fmt.Errorf("reading the job: %w", err)
	}
	defer func() { _ = file.Close() }()
	text, err := io.ReadAll(io.LimitReader(file, 1<<20))
	if err != nil {
		return "", err
	}
	return sql.EmbedFiles(path, string(text), func(name string) (io.ReadCloser, error) {
		if !filepath.IsAbs(name) {
			name = filepath.Join(filepath.Dir(path), name)
		}
		return os.Open(name)
	})
}

func formatFlag(command *cobra.Command) *string {
	return command.Flags().String("format", "table", "table, csv or jsonl")
}
