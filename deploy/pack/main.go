// Command pack makes .deb files, archives and their checksums from built programs. Run it from the repository's root:
//
//	go run ./deploy/pack OUT BINARY...
//
// Names, versions and platforms come from the binaries. The same binaries and SOURCE_DATE_EPOCH give the same bytes.
package main

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
)

func main() {
	err := errors.New("usage: pack OUT BINARY")
	if len(os.Args) > 2 {
		err = run(os.Args[1], os.Args[2:])
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}

func run(out string, binaries []string) error {
	made := time.Now()
	if seconds, err := strconv.ParseInt(os.Getenv("SOURCE_DATE_EPOCH"), 10, 64); err == nil {
		made = time.Unix(seconds, 0)
	}
	var group errgroup.Group
	sums := make([]string, 2*len(binaries))
	for i, path := range binaries {
		p, err := load(path, made)
		if err != nil {
			return errors.Join(fmt.Errorf("%s: %w", path, err), group.Wait())
		}
		for j, pack := range []func() (file, error){p.deb, p.archive} {
			group.Go(func() error {
				f, err := pack()
				if err != nil {
					return err
				}
				sums[2*i+j] = fmt.Sprintf("%x  %s\n", sha256.Sum256(f.data), f.name)
				return os.WriteFile(filepath.Join(out, f.name), f.data, 0o644)
			})
		}
	}
	if err := group.Wait(); err != nil {
		return err
	}
	slices.SortFunc(sums, func(a, b string) int { return strings.Compare(a[2*sha256.Size:], b[2*sha256.Size:]) })
	return os.WriteFile(filepath.Join(out, "SHA256SUMS"), []byte(strings.Join(sums, "")), 0o644)
}
