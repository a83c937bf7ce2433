// Package inspect tells what a binary is without running it, as it may be for another platform.
package inspect

import (
	"bytes"
	"debug/buildinfo"
	"fmt"
	"regexp"

	"github.com/blinklist/blinklist/internal/release"
)

var stamp = regexp.MustCompile(`blinklist-version=v[0-9][0-9A-Za-z.+-]*=`)

// Binary returns what release.Own would in that program.
func Binary(data []byte) (release.Build, error) {
	info, err := buildinfo.Read(bytes.NewReader(data))
	if err != nil {
		return release.Build{}, fmt.Errorf("%w; give a program that `make dist` has built, not its package or archive", err)
	}
	return release.Describe(info, string(stamp.Find(data))), nil
}
