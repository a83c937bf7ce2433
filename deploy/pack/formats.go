package main

import (
	"archive/tar"
	"bytes"
	"crypto/md5"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/klauspost/compress/gzip"
)

var debianArchitectures = map[string]string{"linux-amd64": "amd64", "linux-arm64": "arm64", "linux-armv7": "armhf"}

const controlFormat = `Package: %s
Version: %s
Architecture: %s
Maintainer: Blinklist <blinklist@example.com>
Installed-Size: %d
Depends: passwd, init-system-helpers (>= 1.51)
Recommends: ca-certificates
Section: net
Priority: optional
Description: %s
 Blinklist runs one streaming SQL job across a fleet of gateways and a cloud.
 %s
`

// archive has the same files as the .deb, in a folder of its own name.
func (p *product) archive() (file, error) {
	name := fmt.Sprintf("%s_%s_%s", p.Program, p.Version, p.Platform)
	data, err := p.tarball(name+"/", p.files)
	return file{name: name + ".tar.gz", data: data}, err
}

// debianVersion sorts a prerelease before its release, as semantic versions do.
func debianVersion(version string) string {
	if !strings.HasPrefix(version, "v") {
		return "0.0.0~" + version
	}
	return strings.ReplaceAll(strings.Replace(version[1:], "-", "~", 1), "-", ".")
}

// deb writes what deb(5) describes: an ar archive of a version, the control files and the data. Both are in gzip, which any dpkg reads.
func (p *product) deb() (file, error) {
	var sums []string
	kibibytes := 0
	for _, f := range p.files {
		if kibibytes += (len(f.data) + 1023) / 1024; f.name != p.configPath() {
			sums = append(sums, fmt.Sprintf("%x  %s\n", md5.Sum(f.data), f.name))
		}
	}
	slices.Sort(sums)
	version, architecture := debianVersion(p.Version), debianArchitectures[p.Platform]
	controls := []file{
		{"control", 0o644, fmt.Appendf(nil, controlFormat, p.Program, version, architecture, kibibytes, p.summary, p.role)},
		{"conffiles", 0o644, []byte("/" + p.configPath() + "\n")},
		{"md5sums", 0o644, []byte(strings.Join(sums, ""))},
	}
	for _, script := range []string{"postinst", "prerm", "postrm"} {
		controls = append(controls, file{script, 0o755, p.template(script)})
	}
	control, controlErr := p.tarball("./", controls)
	data, dataErr := p.tarball("./", p.files)

	ar := []byte("!<arch>\n")
	for _, member := range []file{{"debian-binary", 0o100644, []byte("2.0\n")}, {"control.tar.gz", 0o100644, control}, {"data.tar.gz", 0o100644, data}} {
		ar = fmt.Appendf(ar, "%-16s%-12d%-6d%-6d%-8o%-10d`\n", member.name, p.made.Unix(), 0, 0, member.mode, len(member.data))
		if ar = append(ar, member.data...); len(ar)%2 == 1 {
			ar = append(ar, '\n')
		}
	}
	return file{name: fmt.Sprintf("%s_%s_%s.deb", p.Program, version, architecture), data: ar}, errors.Join(controlErr, dataErr)
}

// tarball lists each folder before its files, all as root's.
func (p *product) tarball(prefix string, files []file) ([]byte, error) {
	entries := map[string]file{"": {mode: 0o755}}
	for _, f := range files {
		entries[f.name] = f
		for dir := path.Dir(f.name); dir != "."; dir = path.Dir(dir) {
			entries[dir+"/"] = file{mode: 0o755}
		}
	}
	var packed bytes.Buffer
	zipped := gzip.NewWriter(&packed)
	w := tar.NewWriter(zipped)
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		f := entries[name]
		header := &tar.Header{Name: prefix + name, Mode: f.mode, Size: int64(len(f.data)), ModTime: p.made, Uname: "root", Gname: "root", Format: tar.FormatGNU}
		if err := w.WriteHeader(header); err != nil {
			return nil, err
		}
		if _, err := w.Write(f.data); err != nil {
			return nil, err
		}
	}
	err := errors.Join(w.Close(), zipped.Close())
	return packed.Bytes(), err
}
