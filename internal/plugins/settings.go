package plugins

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"sync"

	"github.com/dustin/go-humanize"

	"github.com/blinklist/blinklist/internal/sandbox"
)

// Format is the 'format' of a table that a plug-in decodes.
const Format = "wasm"

// The options. A function has its name after AS, in place of the last.
const (
	ModuleOption   = "wasm.module"
	MemoryOption   = "wasm.memory"
	StepsOption    = "wasm.steps"
	FunctionOption = "wasm.function"
)

const (
	defaultMemoryBytes, leastMemoryBytes = 8 << 20, 64 << 10
	defaultSteps, leastSteps, mostSteps  = 10_000_000, 1000, 1_000_000_000
)

// Settings are what a declaration's options say.
type Settings struct {
	// Name is the export's and a version, as in decode@1.
	Name string
	// Hash is empty until the job's text has been pinned.
	Path, Hash  string
	MemoryBytes int
	Steps       int64
}

var validName = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[A-Za-z][A-Za-z0-9_]{0,63}@[0-9]{1,9}$`) })

// ReadSettings passes over other options. With an error, which says what to write, it returns the option at fault.
func ReadSettings(options map[string]string) (s Settings, culprit string, err error) {
	s = Settings{Name: options[FunctionOption], MemoryBytes: defaultMemoryBytes, Steps: defaultSteps}
	if s.Path, s.Hash = splitPin(options[ModuleOption]); s.Path == "" || strings.Contains(s.Path, "${") {
		return s, ModuleOption, errors.New("give the module's path from the folder of the job's file, with no ${NAME}, as in 'wasm.module' = 'decoder.wasm'")
	}
	if !validName().MatchString(s.Name) {
		return s, FunctionOption, errors.New("give the name of one of the module's exports and a version of your choice, as in 'decode@1'")
	}
	if text, set := options[MemoryOption]; set {
		bytes, err := humanize.ParseBytes(text)
		if err != nil || bytes < leastMemoryBytes || bytes > sandbox.MaxMemoryBytes {
			return s, MemoryOption, fmt.Errorf("give a size from %d KiB to %d MiB, such as '16 MiB'", leastMemoryBytes>>10, sandbox.MaxMemoryBytes>>20)
		}
		s.MemoryBytes = int(bytes)
	}
	if text, set := options[StepsOption]; set {
		if s.Steps, err = strconv.ParseInt(text, 10, 64); err != nil || s.Steps < leastSteps || s.Steps > mostSteps {
			return s, StepsOption, fmt.Errorf("give a whole number from %d to %d", leastSteps, mostSteps)
		}
	}
	return s, "", nil
}

func (s Settings) export() string {
	export, _, _ := strings.Cut(s.Name, "@")
	return export
}
