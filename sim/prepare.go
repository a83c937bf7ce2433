package sim

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/blinklist/blinklist/sim/internal/report"
	"github.com/blinklist/blinklist/sim/internal/scenario"
)

// prepare finds what is wrong with the configuration or the file, before any run takes time.
func (b *batch) prepare() error {
	switch {
	case b.Runs < 1 || b.Parallel < 1:
		return errors.New("--runs and --parallel must be 1 or more")
	case b.Stores != "" && b.Stores != "memory" && b.Stores != "real":
		return fmt.Errorf("--stores can't be %.40q: give memory or real", b.Stores)
	case b.Runs > 1 && (b.Report != "" || b.Log != ""):
		return errors.New("--report and --log-file are for one run: leave out --runs, and choose the run with --seed")
	}
	for _, path := range []string{b.Report, b.Log, filepath.Join(b.SaveDir, "scenario")} {
		if info, err := os.Stat(filepath.Dir(path)); err != nil || !info.IsDir() {
			return fmt.Errorf("there is no folder %s to write to; make it, or choose another", filepath.Dir(path))
		}
	}
	b.first = order{Path: b.Scenario, Seed: uint64(rand.Uint32()), Stores: b.Stores, Log: b.Log, Alone: b.Runs == 1}
	if b.Scenario != "" {
		var err error
		if b.first.Text, err = readScenario(b.Scenario); err != nil {
			return fmt.Errorf("reading the scenario: %w", err)
		}
		plan, err := scenario.Parse(b.Scenario, b.first.Text)
		if err != nil {
			return err
		}
		b.first.Seed = plan.Seed
	}
	if b.Seed != nil {
		b.first.Seed = *b.Seed
	}
	if b.Progress != nil {
		b.bar = report.NewBar(b.Progress)
	}
	return nil
}

// readScenario reads enough of a file for the parser to refuse it if it is too large.
func readScenario(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	return io.ReadAll(io.LimitReader(file, 16<<20))
}

var plainWord = regexp.MustCompile(`^[\w./-]+$`)

func shellWord(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
