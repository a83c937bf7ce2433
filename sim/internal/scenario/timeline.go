package scenario

import (
	"iter"
	"math"
	"slices"
	"time"

	"github.com/blinklist/blinklist/internal/netsim"
)

// LinkChange is a link's state from At on. With Rebind, its NAT forgets every flow at that moment.
type LinkChange struct {
	At         time.Duration
	Conditions netsim.Conditions
	Rebind     bool
}

const never = time.Duration(math.MaxInt64)

// LinkChanges yields each moment, up to and including end, at which a link that starts as base changes
// or rebinds. It takes all the faults for that link's, whatever their On, and ignores other kinds.
// Where faults overlap, a later one's figures win, and a direction is down if any says so.
func LinkChanges(base netsim.Conditions, faults []Fault, end time.Duration) iter.Seq[LinkChange] {
	faults = slices.DeleteFunc(slices.Clone(faults), func(f Fault) bool { return !slices.Contains(linkKinds, f.Kind) })
	sortByStart(faults)
	return func(yield func(LinkChange) bool) {
		var active []Fault
		coming, current := faults, base
		for now := time.Duration(0); now <= end && now != never; now = nextMoment(now, active, coming) {
			rebind := false
			for ; len(coming) > 0 && coming[0].At <= now; coming = coming[1:] {
				active, rebind = append(active, coming[0]), rebind || coming[0].Kind == Rebind
			}
			active = slices.DeleteFunc(active, func(f Fault) bool { return f.At+f.For <= now })
			conditions := combine(base, active, now)
			if (rebind || conditions != current) && !yield(LinkChange{now, conditions, rebind}) {
				return
			}
			current = conditions
		}
	}
}

func combine(conditions netsim.Conditions, active []Fault, now time.Duration) netsim.Conditions {
	for _, f := range active {
		if f.Kind == Degrade {
			f.Change(&conditions)
		}
	}
	// These come last, or a change of profile would end a partition.
	for _, f := range active {
		if f.Kind == Partition || f.Kind == Flap && (now-f.At)%f.Period < f.Period/2 {
			conditions.NoUp = conditions.NoUp || f.Direction != "down"
			conditions.NoDown = conditions.NoDown || f.Direction != "up"
		}
	}
	return conditions
}

// nextMoment is the first after now at which a fault starts, turns or ends.
func nextMoment(now time.Duration, active, coming []Fault) time.Duration {
	next := never
	if len(coming) > 0 {
		next = coming[0].At
	}
	for _, f := range active {
		next = min(next, f.At+f.For)
		if f.Kind != Flap {
			continue
		}
		if into := (now - f.At) % f.Period; into < f.Period/2 {
			next = min(next, now-into+f.Period/2)
		} else {
			next = min(next, now-into+f.Period)
		}
	}
	return next
}
