package main

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/blinklist/blinklist/cloud"
	"github.com/blinklist/blinklist/cmd/internal/cli"
	"github.com/blinklist/blinklist/internal/release"
	"github.com/blinklist/blinklist/internal/release/inspect"
)

func releaseCommand() *cobra.Command {
	parent, c := parentCommand("release", "Sign the gateway's binaries, and keep them in the cloud")
	remove := removeCommand(c, "release", "Delete a version's binaries from the cloud")
	remove.Use = "remove VERSION"
	parent.AddCommand(releaseKeyCommand(), signCommand(), uploadCommand(c), listCommand(c, "releases"), remove)
	return parent
}

func releaseKeyCommand() *cobra.Command {
	command := &cobra.Command{Use: "key FILE", Short: "Print a signing key's public half, and make the key first if FILE is new", Args: cli.Args(1)}
	command.RunE = func(_ *cobra.Command, args []string) error {
		signer, err := readSigner(args[0])
		if errors.Is(err, fs.ErrNotExist) {
			signer, err = makeSigner(args[0])
		}
		if err == nil {
			_, err = fmt.Println(signer.Key())
		}
		return err
	}
	return command
}

func makeSigner(path string) (release.Signer, error) {
	signer, err := release.NewSigner()
	if err != nil {
		return signer, err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return signer, err
	}
	_, err = fmt.Fprintln(file, signer.Secret())
	if err = errors.Join(err, file.Sync(), file.Close()); err == nil {
		fmt.Fprintf(os.Stderr, "made %s; whoever has it can run code on the gateways that trust it, so keep it off the cloud, and keep a copy\n", path)
	}
	return signer, err
}

func readSigner(path string) (release.Signer, error) {
	text, err := readAtMost(path, 1<<10)
	if err != nil {
		return release.Signer{}, err
	}
	signer, err := release.ParseSigner(string(text))
	if err != nil {
		return signer, fmt.Errorf("%s: %w", path, err)
	}
	return signer, nil
}

func readAtMost(path string, most int64) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	data, err := io.ReadAll(io.LimitReader(file, most+1))
	if int64(len(data)) > most {
		return nil, fmt.Errorf("%s is over the limit of %s; is it the right file?", path, humanize.IBytes(uint64(most)))
	}
	return data, err
}

func signCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "sign --key FILE BINARY...", Short: "Make a signed release of each binary, and print its file's name; this needs no cloud",
		Example: "  blinklist release sign --key release.key dist/linux-*/blinklist-edge", Args: cobra.MinimumNArgs(1),
	}
	keyFile := command.Flags().String("key", "", "the `file` of 'blinklist release key'")
	out := command.Flags().String("out", ".", "`folder` to write to")
	from := command.Flags().StringSlice("downgrade-from", nil, "`versions` that it may replace although it is not newer")
	cli.OnlyTyped(command.Flags())
	command.RunE = func(_ *cobra.Command, binaries []string) error {
		if *keyFile == "" {
			return errors.New("give --key with a file that `blinklist release key` has made")
		}
		signer, err := readSigner(*keyFile)
		if err != nil {
			return err
		}
		for _, path := range binaries {
			if err := sign(signer, path, *from, *out); err != nil {
				return fmt.Errorf("signing %s: %w", path, err)
			}
		}
		return nil
	}
	return command
}

func sign(signer release.Signer, path string, downgradeFrom []string, out string) error {
	binary, err := readAtMost(path, release.MaxBinaryBytes)
	if err != nil {
		return err
	}
	build, err := inspect.Binary(binary)
	if err != nil {
		return err
	}
	if build.Program != "blinklist-edge" {
		return fmt.Errorf("it is %s, and gateways run blinklist-edge", build.Program)
	}
	file, err := signer.Sign(build, binary, downgradeFrom)
	if err != nil {
		return err
	}
	name := filepath.Join(out, fmt.Sprintf("%s_%s_%s.release", build.Program, build.Version, build.Platform))
	if err = os.WriteFile(name, file, 0o644); err == nil {
		_, err = fmt.Println(name)
	}
	return err
}

func uploadCommand(c *client) *cobra.Command {
	command := &cobra.Command{Use: "upload FILE...", Short: "Store signed releases in the cloud; no gateway gets them yet", Args: cobra.MinimumNArgs(1)}
	command.RunE = func(command *cobra.Command, paths []string) error {
		for _, path := range paths {
			file, err := readAtMost(path, release.MaxSignedBytes+1+release.MaxPackedBytes)
			if err != nil {
				return err
			}
			// Checked here too, so that a key that is named by mistake never leaves this machine.
			var uploaded cloud.Uploaded
			if _, _, err = release.Read(file); err == nil {
				err = c.call(command.Context(), http.MethodPost, "releases", map[string][]byte{"file": file}, &uploaded)
			}
			if err != nil {
				return fmt.Errorf("%s: %w", path, err)
			}
			fmt.Printf("uploaded %s for %s\n", uploaded.Version, uploaded.Platform)
		}
		return nil
	}
	return command
}
