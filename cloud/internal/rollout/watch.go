package rollout

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

// Health is how a gateway fares with a change.
type Health int

// The kinds of health.
const (
	Offline Health = iota
	// Pending is connected, but doesn't run the change yet, or isn't ready.
	Pending
	Healthy
	// Failed has refused the change, or has gone back.
	Failed
)

// Member is a gateway that the rollout has reached.
type Member struct {
	Name   string
	Health Health
	// Reason says why it has Failed.
	Reason string
}

// Watch remembers for how long each member has been healthy. If it is lost, the stage soaks anew.
type Watch struct {
	// since has each member that was seen connected: when its present run of health began, or zero.
	since map[string]int64
	// proven have soaked, and a link that drops afterwards says nothing against the change.
	proven map[string]bool
}

// Verdict is how far a stage has come.
type Verdict struct {
	// Members that are not Proven or Soaking are offline, pending or failed.
	Members, Proven, Soaking int
	// Failure is that of the first member which has one.
	Failure string
	// Passed says that the next stage may begin. Otherwise Waits says what for.
	Passed bool
	Waits  string
}

// Judge takes in how the members fare now. A stage has passed once nine in ten of those that were seen have been
// healthy for the soak: one that falls silent may have been broken by the change, but some link is always down.
func (w *Watch) Judge(p Plan, members []Member, now int64) Verdict {
	if w.since == nil {
		w.since, w.proven = map[string]int64{}, map[string]bool{}
	}
	v, doubtful := Verdict{Members: len(members)}, map[string]bool{}
	for _, m := range members {
		switch since, seen := w.since[m.Name]; {
		case m.Health == Failed && v.Failure == "":
			v.Failure = m.Name + ": " + m.Reason
		case m.Health == Healthy && since == 0:
			w.since[m.Name] = now
		case m.Health == Pending || m.Health == Offline && seen:
			w.since[m.Name] = 0
		}
		since, seen := w.since[m.Name]
		if m.Health != Offline {
			w.proven[m.Name] = m.Health == Healthy && (w.proven[m.Name] || now-since >= p.Soak.Microseconds())
		}
		switch {
		case w.proven[m.Name]:
			v.Proven++
		case m.Health == Healthy:
			v.Soaking++
		case seen:
			doubtful[m.Name] = true
		}
	}
	enough := v.Proven > 0 && 10*v.Proven >= 9*(v.Proven+v.Soaking+len(doubtful))
	switch {
	case v.Failure != "":
		v.Waits = "it has failed on " + v.Failure
	case enough && p.Manual:
		v.Waits = "an operator to promote it"
	case enough:
		v.Passed = true
	case len(doubtful) > 0:
		v.Waits = "gateways that are not ready, or have fallen silent: " + someOf(doubtful)
	case v.Soaking > 0:
		v.Waits = fmt.Sprint("its gateways to be healthy for ", p.Soak.Round(time.Second))
	default:
		v.Waits = "one of its gateways to connect"
	}
	return v
}

func someOf(names map[string]bool) string {
	const most = 5
	sorted := slices.Sorted(maps.Keys(names))
	if len(sorted) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(sorted[:most], ", "), len(sorted)-most)
	}
	return strings.Join(sorted, ", ")
}
