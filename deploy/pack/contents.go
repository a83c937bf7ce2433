package main

import (
	"bytes"
	"embed"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/blinklist/blinklist/internal/release"
	"github.com/blinklist/blinklist/internal/release/inspect"
)

//go:embed files
var embedded embed.FS

// program is a package, and also the name of its binary, its user and its data folder.
type program struct{ unit, config, summary, role string }

var programs = map[string]program{
	"blinklist": {
		"blinklist-cloud.service", "cloud.conf", "edge-to-cloud stream processor (cloud and operator's commands)",
		"This package has the cloud service, and the commands that operate a fleet.",
	},
	"blinklist-edge": {
		"blinklist-edge.service", "edge.conf", "edge-to-cloud stream processor (gateway)",
		"This package has the agent that runs on each gateway.",
	},
}

type file struct {
	name string
	mode int64
	data []byte
}

// product is one program for one platform.
type product struct {
	program
	release.Build
	made time.Time
	// files are named as a .deb installs them.
	files []file
}

func load(path string, made time.Time) (*product, error) {
	binary, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	build, err := inspect.Binary(binary)
	if err != nil {
		return nil, err
	}
	p := &product{program: programs[build.Program], Build: build, made: made}
	if p.unit == "" || debianArchitectures[build.Platform] == "" {
		return nil, fmt.Errorf("there is no package of %s for %s", build.Program, build.Platform)
	}
	// The scripts ask the program for all but its name, so they need no binary that runs here.
	var bash, zsh, fish bytes.Buffer
	named := &cobra.Command{Use: p.Program}
	err = errors.Join(named.GenBashCompletionV2(&bash, true), named.GenZshCompletion(&zsh), named.GenFishCompletion(&fish, true))
	p.files = []file{
		{"usr/bin/" + p.Program, 0o755, binary},
		{p.configPath(), 0o640, p.template(p.config)},
		{"usr/lib/systemd/system/" + p.unit, 0o644, p.template(p.unit)},
		{"usr/share/bash-completion/completions/" + p.Program, 0o644, bash.Bytes()},
		{"usr/share/zsh/vendor-completions/_" + p.Program, 0o644, zsh.Bytes()},
		{"usr/share/fish/vendor_completions.d/" + p.Program + ".fish", 0o644, fish.Bytes()},
	}
	copies := map[string]string{"LICENSE": "usr/share/doc/" + p.Program + "/copyright"}
	if p.Program == "blinklist" {
		copies["examples/sensors.sql"] = "usr/share/blinklist/examples/sensors.sql"
	}
	for from, to := range copies {
		data, failure := os.ReadFile(from)
		p.files, err = append(p.files, file{to, 0o644, data}), errors.Join(err, failure)
	}
	return p, err
}

func (p *product) configPath() string { return "etc/blinklist/" + p.config }

func (p *product) template(name string) []byte {
	text, err := embedded.ReadFile("files/" + name)
	if err != nil {
		panic(err) // the names are this package's own
	}
	return []byte(strings.NewReplacer("@NAME@", p.Program, "@UNIT@", p.unit, "@CONFIG@", p.config).Replace(string(text)))
}
