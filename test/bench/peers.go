//go:build linux

package main

import (
	"cmp"
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"

	"github.com/shirou/gopsutil/v3/cpu"
	"github.com/shirou/gopsutil/v3/disk"
	"github.com/shirou/gopsutil/v3/host"
	"github.com/shirou/gopsutil/v3/mem"
)

// A contender is a column of the table.
type contender string

const (
	blinklist contender = "Blinklist"
	ekuiper   contender = "eKuiper"
	telegraf  contender = "Telegraf"
	mosquitto contender = "Mosquitto"
	duckdb    contender = "DuckDB"
	flink     contender = "Flink"
	postgres  contender = "PostgreSQL"
)

var contenders = []contender{blinklist, ekuiper, telegraf, mosquitto, duckdb, flink, postgres}

type peer struct {
	name        contender
	flag, about string
	programs    []string
	// versionFlag is empty if the version shows only in a run.
	versionFlag string
}

var peers = []peer{
	{ekuiper, "ekuiper", "bin/kuiperd in an installation of eKuiper", []string{"kuiperd"}, ""},
	{telegraf, "telegraf", "telegraf", []string{"telegraf"}, "--version"},
	{mosquitto, "mosquitto", "mosquitto, which is also every run's broker", []string{"mosquitto", "/usr/sbin/mosquitto"}, "-h"},
	{duckdb, "duckdb", "duckdb", []string{"duckdb"}, "--version"},
	{flink, "flink", "bin/flink in an installation of Flink, which needs java and javac on PATH", []string{"flink"}, ""},
	{postgres, "postgres", "postgres, which has initdb beside it", append([]string{"postgres"}, debianPostgres...), "--version"},
}

var debianPostgres, _ = filepath.Glob("/usr/lib/postgresql/*/bin/postgres")

func (p peer) lookUp() string {
	for _, program := range p.programs {
		if path, err := exec.LookPath(program); err == nil {
			return path
		}
	}
	return ""
}

func (b *bench) version(p peer) string {
	program := *b.programs[p.name]
	if program == "" {
		return "not found, so not measured"
	}
	if p.versionFlag == "" {
		if version, ran := b.versions[p.name]; ran {
			return cmp.Or(version, "of unknown version")
		}
		return "not run"
	}
	output, _ := exec.Command(program, p.versionFlag).Output() // Mosquitto's help ends in failure
	return cmp.Or(regexp.MustCompile(`\d+(\.\d+)+`).FindString(string(output)), "of unknown version")
}

// setting tells what the figures were measured on. A fact that can't be had is left out.
func (b *bench) setting() string {
	machine := []string{fmt.Sprint(runtime.NumCPU(), " cores")}
	if cores, err := cpu.Info(); err == nil && len(cores) > 0 {
		machine[0] += fmt.Sprintf(" of %s at %.1f GHz", cores[0].ModelName, cores[0].Mhz/1000)
	}
	if memory, err := mem.VirtualMemory(); err == nil {
		machine = append(machine, fmt.Sprintf("%.0f GiB", float64(memory.Total)/(1<<30)))
	}
	if usage, err := disk.Usage(b.dir); err == nil && usage.Fstype != "" {
		machine = append(machine, strings.Replace(usage.Fstype, "ext2/ext3", "ext2/3/4", 1)) // they share one magic number
	}
	if kernel, err := host.KernelVersion(); err == nil {
		machine = append(machine, "Linux "+kernel+" on "+runtime.GOARCH)
	}
	commit, _ := exec.Command("git", "-C", b.root, "describe", "--always", "--dirty").Output()
	versions := []string{fmt.Sprintf("%s %s, built with %s", blinklist, cmp.Or(strings.TrimSpace(string(commit)), "from source"), runtime.Version())}
	for _, p := range peers {
		versions = append(versions, string(p.name)+" "+b.version(p))
	}
	return fmt.Sprintf("\nHardware: %s.\n\nVersions: %s.\n", strings.Join(machine, ", "), strings.Join(versions, "; "))
}
