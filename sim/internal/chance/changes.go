package chance

import (
	"fmt"
	"strings"
	"time"

	"github.com/blinklist/blinklist/sim/internal/scenario"
)

// change is an entry of the list of changes, with the job's text if it applies one.
type change struct {
	entries []string
	job     string
}

// planChanges goes on with the list of faults, as most changes come in an outage or meet a crash.
func (w *writer) planChanges() (changes []change) {
	if w.draft == nil {
		return nil
	}
	at, onTrial := w.moment()*2/3, false
	for i := range pick(w, 1, 2, 3, 4, 6) {
		c := change{entries: []string{"at: " + at.String()}}
		switch {
		case onTrial && w.odds(0.35):
			c.entries = append(c.entries, "do: promote")
		case i > 0 && (onTrial && w.odds(0.5) || w.odds(0.12)):
			c.entries, onTrial = append(c.entries, "do: rollback"), false
		default:
			c.entries, c.job = append(c.entries, "do: apply"), w.revise()
			if onTrial = w.odds(0.4); onTrial {
				c.entries = append(c.entries, "stages: ["+strings.Join(w.stages(), ", ")+"]", "soak: "+pick(w, "manual", "manual", "5s", "30s", "2m"))
			}
		}
		changes = append(changes, c)
		w.troubleChange(at)
		if at += w.between(pick(w, 10*time.Millisecond, 10*time.Second), w.duration/3); at >= w.duration {
			break
		}
	}
	return changes
}

func (w *writer) stages() []string {
	stages := []string{pick(w, "1", "50%", "100%", "'name:"+pick(w, w.gateways...)+"'", "site="+pick(w, w.sites...))}
	if w.odds(0.3) {
		stages = append(stages, pick(w, "2", "100%"))
	}
	return stages
}

func (w *writer) troubleChange(at time.Duration) {
	before, on := w.between(time.Second, w.duration/4), pick(w, w.gateways...)
	from := max(0, at-before)
	lasting := "for: " + (at - from + w.between(time.Second, w.duration/2)).String()
	switch w.IntN(8) {
	case 0, 1, 2:
		w.fault(scenario.Partition, on, from, lasting, pick(w, "", "", "direction: up", "direction: down"))
	case 3: // its broker's queue is split between the versions
		w.fault(pick(w, scenario.PowerCut, scenario.BrokerDown, scenario.Redeliver), on, from, lasting)
	case 4: // in the switch
		w.fault(pick(w, scenario.Crash, scenario.PowerCut), on, at, w.downtime(), fmt.Sprint("step: ", 1+w.IntN(40)))
	case 5:
		w.fault(scenario.Crash, scenario.Cloud, at, w.downtime(), fmt.Sprint("step: ", 1+w.IntN(16)))
	}
}

func (w *writer) writeChanges(changes []change) {
	if changes != nil {
		w.line("changes:")
	}
	for _, c := range changes {
		if c.job == "" {
			w.line("  - %s", mapping(c.entries))
			continue
		}
		w.line("  - %s", c.entries[0])
		for _, entry := range c.entries[1:] {
			w.line("    %s", entry)
		}
		w.version("    ", c.job)
	}
}
