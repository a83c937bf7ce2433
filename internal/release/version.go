package release

import (
	"cmp"
	"path"
	"runtime/debug"
	"strings"
)

// stamp is set by `make VERSION=v1.2.3`, as blinklist-version=v1.2.3=, so that it can be found in a binary that can't be run.
var stamp string

// Build is what a binary is.
type Build struct {
	Program string `json:"program"`
	// Version is a semantic one such as v1.2.3, or "devel".
	Version string `json:"version"`
	// Platform is such as linux-amd64 or linux-armv7.
	Platform string `json:"platform"`
}

// Own describes the running program.
func Own() Build {
	info, ok := debug.ReadBuildInfo()
	if !ok {
		info = &debug.BuildInfo{}
	}
	return Describe(info, stamp)
}

// Describe prefers a stamp's version to the one that the go command took from git.
func Describe(info *debug.BuildInfo, stamp string) Build {
	settings := map[string]string{}
	for _, setting := range info.Settings {
		settings[setting.Key] = setting.Value
	}
	b := Build{Program: path.Base(info.Path), Platform: settings["GOOS"] + "-" + settings["GOARCH"]}
	if level := settings["GOARM"]; level != "" {
		b.Platform += "v" + level[:1]
	}
	_, stamped, _ := strings.Cut(strings.TrimSuffix(stamp, "="), "=")
	if b.Version = cmp.Or(stamped, info.Main.Version, "devel"); b.Version == "(devel)" {
		b.Version = "devel"
	}
	return b
}
