package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/blinklist/blinklist/internal/disk"
	"github.com/blinklist/blinklist/internal/keyring"
)

// KeyFileFlag adds the flag that names the key file.
func KeyFileFlag(flags *pflag.FlagSet, path *string) {
	flags.StringVar(path, keyring.Flag, "", "`file` with the keys that encrypt what is stored, from 'encryption-key create'")
}

// EncryptionKeyCommand returns the commands that write key files.
func EncryptionKeyCommand() *cobra.Command {
	create := &cobra.Command{Use: "create FILE", Short: "Make a key file, or print one with -", Args: Args(1)}
	existing := create.Flags().Bool("existing", false, "add the line 'none', for a data folder or store that is not encrypted yet")
	OnlyTyped(create.Flags())
	create.RunE = func(_ *cobra.Command, args []string) error {
		text, id := keyring.NewKey()
		if *existing {
			text += "none\n"
		}
		if args[0] == "-" {
			_, err := fmt.Print(text)
			return err
		}
		err := createSecret(args[0], text, nil)
		if errors.Is(err, fs.ErrExist) {
			return fmt.Errorf("%s exists, and what its keys have encrypted would be lost; `encryption-key rotate` adds a key to it", args[0])
		}
		return announceKey(id, args[0], err)
	}
	rotate := &cobra.Command{Use: "rotate FILE", Short: "Put a new key at the top of a key file", Args: Args(1)}
	rotate.RunE = func(_ *cobra.Command, args []string) error { return rotateKey(args[0]) }
	command := &cobra.Command{Use: "encryption-key", Short: "Make keys for encryption at rest"}
	command.AddCommand(create, rotate)
	return command
}

func rotateKey(path string) error {
	path, err := filepath.EvalSymlinks(path)
	if err != nil {
		return fmt.Errorf("%w; `encryption-key create` makes a key file", err)
	}
	old, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	text, id := keyring.NewKey()
	for _, keys := range []string{string(old), string(old) + "\n" + text} { // so that errors have the old line numbers
		if _, err := keyring.Parse(keys); err != nil {
			return fmt.Errorf("the key file %s: %w", path, err)
		}
	}
	like, err := os.Stat(path)
	next := fmt.Sprintf("%s.%s", path, id)
	if err == nil {
		err = createSecret(next, text+strings.TrimLeft(string(old), "\n"), like)
	}
	if err == nil {
		err = os.Rename(next, path)
	}
	return announceKey(id, path, err)
}

// createSecret makes a file for its owner only, or else with the owner and mode of another.
func createSecret(path, text string, like fs.FileInfo) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	if _, err = file.WriteString(text); err == nil && like != nil {
		owner := like.Sys().(*syscall.Stat_t)
		err = errors.Join(file.Chown(int(owner.Uid), int(owner.Gid)), file.Chmod(like.Mode()))
	}
	if err = errors.Join(err, file.Sync(), file.Close()); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	return nil
}

// announceKey does so once the file's name is durable.
func announceKey(id keyring.ID, path string, err error) error {
	if err == nil {
		err = disk.OS{}.Sync(filepath.Dir(path))
	}
	if err == nil {
		fmt.Fprintf(os.Stderr, "wrote the key %s to %s; keep a copy elsewhere, as nothing can read the data without it\n", id, path)
	}
	return err
}
