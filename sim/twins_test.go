package sim

import (
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/internal/custom"
	"github.com/blinklist/blinklist/internal/sequence"
	"github.com/blinklist/blinklist/internal/twin"
	"github.com/blinklist/blinklist/sim/internal/randomjob"
	"github.com/blinklist/blinklist/statecodec"
)

// twinBugs are planted in a worker's twins, where the engine would have them.
var twinBugs = map[string]func(*custom.Table){
	"a round too few": func(t *custom.Table) { t.Twins.Rounds-- },
	"ends at the date line": func(t *custom.Table) {
		wrapCode(t, func(c twin.Code) twin.Code { return flatCode{c} })
	},
	"sees a twin that has gone": func(t *custom.Table) {
		wrapCode(t, func(c twin.Code) twin.Code { return hauntedCode{c, map[string][]twin.Peer{}} })
	},
	"loses a state that moves": func(t *custom.Table) {
		logic := t.Logic(0, 0)
		t.Logic = func(_, _ int64) sequence.Logic {
			return func(report func(string)) func() sequence.Machine {
				newMachine := logic(report)
				return func() sequence.Machine { return forgetful{newMachine()} }
			}
		}
	},
}

func wrapCode(t *custom.Table, wrap func(twin.Code) twin.Code) {
	newCode := t.Twins.NewCode
	t.Twins.NewCode = func() twin.Code { return wrap(newCode()) }
}

type flatCode struct{ twin.Code }

func (c flatCode) Claims(packed string) twin.Claims {
	claims := c.Code.Claims(packed)
	if claims.Place != nil && claims.Place.Longitude < -179.9 {
		claims.Radius = min(claims.Radius, 1)
	}
	return claims
}

type hauntedCode struct {
	twin.Code
	most map[string][]twin.Peer
}

func (c hauntedCode) Compute(self twin.Peer, linked []twin.Peer) (string, error) {
	if len(linked) >= len(c.most[self.Name]) {
		c.most[self.Name] = append([]twin.Peer(nil), linked...)
	}
	return c.Code.Compute(self, c.most[self.Name])
}

type forgetful struct{ sequence.Machine }

func (forgetful) Load(*statecodec.Reader) {}

func init() {
	for name, plant := range twinBugs {
		bugs[name] = func(*connectors.Event) {}
		if len(os.Args) == 3 && os.Args[2] == name {
			randomjob.Register()
			plant(custom.Find("sim_twin@1").Table)
		}
	}
}

const twinScenario = "../examples/sim/twins.yaml"

func TestTwinsConverge(t *testing.T) {
	for _, view := range pass(t, Config{Scenario: twinScenario})[0].Views {
		if want := map[string]int{"twins": 20, "links": 4}[view.Name]; view.Judged != "exactly" || view.Rows < want {
			t.Errorf("the view is %+v", view)
		}
	}
}

func TestBugsPlantedInTwinsAreCaught(t *testing.T) {
	text, err := os.ReadFile(twinScenario)
	if err != nil {
		t.Fatal(err)
	}
	calm, _, _ := strings.Cut(strings.NewReplacer("20m", "3m", "18m", "2m", "count: 3", "count: 2").Replace(string(text)), "faults:")
	config := Config{Scenario: write(t, "short.yaml", calm+"faults: [{at: 1m, do: move-cut, to: rows}]\n")}
	pass(t, config)
	for bug := range twinBugs {
		t.Run(bug, func(t *testing.T) {
			results, err := simulate(t, bug, config)
			if !errors.Is(err, ErrBreach) || !strings.Contains(results[0].Breaches[0].Detail, "twins") {
				t.Errorf("it was not caught: %v, %+v", err, results[0].Breaches)
			}
		})
	}
}
