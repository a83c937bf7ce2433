package finish

import (
	"errors"
	"fmt"
	"runtime"
	"strings"
	"testing"
	"weak"

	"github.com/blinklist/blinklist/cloud/internal/catalog"
	"github.com/blinklist/blinklist/connectors/standard"
	"github.com/blinklist/blinklist/internal/plugins"
	"github.com/blinklist/blinklist/offload"
	"github.com/blinklist/blinklist/statecodec"
)

func plugged(number int) offload.Job {
	return offload.Job{ID: 1, Name: "job", Number: number, Queries: map[string]offload.QueryID{"v": 2}, Text: fmt.Sprintf(`
CREATE FUNCTION f(x INT) RETURNS INT AS 'f@1' LANGUAGE WASM WITH ('wasm.module' = 'f.wasm@sha256:%064x');
CREATE TABLE t (x INT) WITH ('connector' = 'mqtt', 'url' = 'tcp://broker', 'topic' = 't', 'format' = 'json');
CREATE MATERIALIZED VIEW v AS SELECT SUM(f(x)) AS total FROM t;`, number)}
}

func inForce(number int) (job catalog.Job) {
	job.Job = plugged(number)
	return job
}

func TestAnEarlierVersionsModulesAreLetGo(t *testing.T) {
	plans := NewPlans(Sources{
		Formats: standard.Connectors(), Bind: func([]*plugins.Plugin) error { return nil },
		Version: func(uint64) offload.Job { return plugged(1) },
	})
	first, err := plans.Job(plugged(1).Version())
	if err != nil {
		t.Fatal(err)
	}
	plugin := weak.Make(first.Plugins[0])
	if _, err := plans.Apply(inForce(2)); err != nil {
		t.Fatal(err)
	}
	if runtime.GC(); plugin.Value() != nil {
		t.Error("the first version's plug-in is still held")
	}
	if _, err := plans.Job(plugged(1).Version()); err != nil {
		t.Errorf("a gateway that is late: %v", err)
	}
}

func TestALostModuleIsNotBlamedOnANewerRelease(t *testing.T) {
	lost := fmt.Errorf("%w: the store lacks the module", statecodec.ErrCorrupt)
	_, err := NewPlans(Sources{Bind: func([]*plugins.Plugin) error { return lost }}).Apply(inForce(1))
	if !errors.Is(err, lost) || errors.Is(err, statecodec.ErrNewer) || !strings.Contains(err.Error(), "the stored job job") {
		t.Error(err)
	}
}
