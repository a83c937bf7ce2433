// Command blinklist-edge is the gateway agent. It links no cloud code.
package main

import (
	"github.com/spf13/cobra"

	"github.com/blinklist/blinklist/cmd/internal/cli"
)

func main() {
	root := &cobra.Command{Use: "blinklist-edge", Short: "Run Blinklist's jobs on a gateway"}
	root.AddCommand(runCommand(), statusCommand(), rejectsCommand(), queryCommand(), doctorCommand())
	root.AddCommand(cli.EncryptionKeyCommand())
	cli.Main(root)
}
