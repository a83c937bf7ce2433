package sim

import (
	"encoding/json"
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"testing"
	"testing/synctest"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/sim/internal/fleet"
	"github.com/blinklist/blinklist/sim/internal/randomjob"
	"github.com/blinklist/blinklist/sim/internal/report"
	"github.com/blinklist/blinklist/sim/internal/scenario"
)

const (
	softMemoryLimit = 2 << 30
	// parallelFrom is how many gateways have enough to do at one instant to pay for waking a second CPU.
	parallelFrom = 32
)

// order is what a worker reads on its standard input. Both ends are one build, so it has no version.
type order struct {
	Path   string
	Text   []byte
	Seed   uint64
	Stores string
	// Dir is an empty folder, which the worker need not clear.
	Dir, Log string
	// Alone says that there is no other run, so this one has all CPUs and reports its samples too.
	Alone bool
}

// news is a line of a worker's standard output. The last has a Result or an Error.
type news struct {
	Share  float64        `json:",omitempty"`
	Result *report.Result `json:",omitempty"`
	Error  string         `json:",omitempty"`
}

// Work carries out one run for Run, which starts it as Config.Worker. It ends the process.
//
// Simulated time is to be had only inside a test, so this poses as one. A process for each run also
// turns a panic or a hang of the code under test into a result.
func Work(set connectors.Set) {
	var o order
	if err := json.NewDecoder(os.Stdin).Decode(&o); err != nil {
		fmt.Fprintln(os.Stderr, "error: this command is for `blinklist sim` itself:", err)
		os.Exit(2)
	}
	randomjob.Register()
	out := json.NewEncoder(os.Stdout)
	tell := func(n news) {
		if out.Encode(n) != nil {
			os.Exit(2) // nobody waits for the result
		}
	}
	run := func(*testing.T) {
		result, err := o.run(set, func(share float64) { tell(news{Share: share}) })
		if err != nil {
			tell(news{Error: err.Error()})
		} else {
			tell(news{Result: result})
		}
		os.Exit(0)
	}
	// Nearly all that a run allocates is short-lived, so this trades memory for time, up to a point.
	debug.SetGCPercent(400)
	debug.SetMemoryLimit(softMemoryLimit)
	os.Args = os.Args[:1]
	matchAll := func(string, string) (bool, error) { return true, nil }
	testing.Main(matchAll, []testing.InternalTest{{Name: "Simulation", F: func(t *testing.T) { synctest.Test(t, run) }}}, nil, nil)
}

func (o order) run(set connectors.Set, progress func(float64)) (_ *report.Result, err error) {
	plan, err := scenario.Parse(o.Path, o.Text)
	if err != nil {
		return nil, err
	}
	if plan.Seed = o.Seed; o.Stores != "" {
		plan.RealStores = o.Stores == "real"
	}
	if !o.Alone || len(plan.Gateways) < parallelFrom {
		runtime.GOMAXPROCS(1)
	}
	config := fleet.Config{Connectors: set, Dir: o.Dir, Progress: progress}
	if o.Log != "" {
		file, err := os.Create(o.Log)
		if err != nil {
			return nil, err
		}
		config.Log = file
	}
	result, err := fleet.Run(plan, config)
	if err == nil && !o.Alone {
		result.Times = nil
		for i := range result.Gateways {
			result.Gateways[i].Series = nil
		}
	}
	return result, err
}
