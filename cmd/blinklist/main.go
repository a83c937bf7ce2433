// Command blinklist is the cloud service, local runs, and the operator's commands.
package main

import (
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/blinklist/blinklist/cloud"
	"github.com/blinklist/blinklist/cmd/internal/cli"
	"github.com/blinklist/blinklist/internal/plugins"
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
	return sql.EmbedFiles(path, string(text), plugins.Beside(path))
}

// readJobToSend is readJob, with the job's modules.
func readJobToSend(path string) (text string, modules []cloud.Module, err error) {
	var files plugins.Files
	if text, err = readJob(path); err == nil {
		text, files, err = plugins.Read(path, text, plugins.Beside(path))
	}
	for path, wasm := range files {
		modules = append(modules, cloud.Module{Path: path, Wasm: wasm})
	}
	return text, modules, err
}

func formatFlag(command *cobra.Command) *string {
	return command.Flags().String("format", "table", "table, csv or jsonl")
}
