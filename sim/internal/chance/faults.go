package chance

import (
	"fmt"
	"slices"
	"time"

	"github.com/blinklist/blinklist/sim/internal/scenario"
)

// A mischief writes one fault, or a few that belong together, on a gateway from some time on.
type mischief func(w *writer, on string, at time.Duration)

var mischiefs = []mischief{
	func(w *writer, on string, at time.Duration) {
		w.fault(scenario.Partition, on, at, w.lasting(), pick(w, "", "", "direction: up", "direction: down"))
	},
	func(w *writer, on string, at time.Duration) {
		w.fault(scenario.Flap, on, at, w.lasting(), "period: "+w.between(time.Second, 3*time.Minute).String(), pick(w, "", "", "direction: down"))
	},
	func(w *writer, on string, at time.Duration) {
		figures := w.some(0.3, "jitter: 300ms", "delay: "+w.between(50*time.Millisecond, 3*time.Second).String(),
			"rate: "+pick(w, "9.6kbit", "64kbit", "1Mbit"), "mtu: "+pick(w, "576", "1200", "1280"), "reorder: 20%", "duplicate: 20%",
			pick(w, "udp: blocked", "tcp: blocked"), "nat-timeout: 10s", "burst: 8")
		w.fault(scenario.Degrade, on, at, w.lasting(), "link: "+mapping(append(figures, "loss: "+pick(w, "1%", "10%", "40%"))))
	},
	func(w *writer, on string, at time.Duration) { w.fault(scenario.Rebind, on, at) },
	func(w *writer, on string, at time.Duration) { w.fault(scenario.Stop, on, at, w.downtime()) },
	func(w *writer, on string, at time.Duration) { w.kill(scenario.Crash, on, at) },
	func(w *writer, on string, at time.Duration) { w.kill(scenario.PowerCut, on, at) },
	func(w *writer, _ string, at time.Duration) {
		if w.odds(0.25) {
			w.fault(scenario.Stop, scenario.Cloud, at, w.downtime())
		} else {
			w.kill(scenario.Crash, scenario.Cloud, at)
		}
	},
	func(w *writer, on string, at time.Duration) {
		w.fault(pick(w, scenario.DiskFull, scenario.FsyncFails), pick(w, on, on, scenario.Cloud), at, w.downtime())
	},
	func(w *writer, on string, at time.Duration) {
		w.fault(scenario.FlipBit, on, at, "in: "+pick(w, scenario.GatewayParts...))
		if w.odds(0.6) { // most files are read only at a start
			w.kill(scenario.Crash, on, at+w.between(time.Millisecond, time.Minute))
		}
	},
	func(w *writer, on string, at time.Duration) {
		if w.odds(0.2) {
			w.fault(scenario.ClockStep, scenario.Cloud, at, w.lasting(), "by: "+pick(w, "3s", "-3s", "2m", "-2m"))
			return
		}
		w.fault(scenario.ClockStep, on, at, w.lasting(), "by: "+pick(w, "8h", "-8h", "-56y", "20y", "90s", "-90s"))
		if w.odds(0.5) { // a gateway goes by its own clock only from a boot until it hears the cloud
			w.fault(scenario.Partition, on, at, w.lasting())
			w.fault(scenario.PowerCut, on, at+time.Second, w.downtime())
		}
	},
	func(w *writer, on string, at time.Duration) {
		w.fault(pick(w, scenario.Redeliver, scenario.Redeliver, scenario.BrokerDown), on, at, w.downtime())
	},
	func(w *writer, on string, at time.Duration) { w.fault(scenario.BrokerForgets, on, at) },
	func(w *writer, on string, at time.Duration) {
		w.fault(scenario.MoveCut, on, at, "to: "+pick(w, "partials", "rows", "raw", "auto"))
		if w.odds(0.4) { // in the handover
			w.kill(pick(w, scenario.Crash, scenario.PowerCut), on, at+w.between(time.Millisecond, time.Second))
		}
	},
	func(w *writer, on string, at time.Duration) { w.fault(scenario.Starve, on, at, w.lasting()) },
	func(w *writer, on string, at time.Duration) {
		// The cloud stores what the gateway never sees confirmed, and then a long backlog follows.
		w.fault(scenario.Partition, on, at, "for: 20s", "direction: down")
		w.fault(scenario.Partition, on, at+20*time.Second, "for: "+w.between(w.duration/4, w.duration).String())
	},
}

func (w *writer) faults() {
	if w.bulky {
		w.fault(scenario.Partition, w.gateways[0], w.between(time.Second, w.duration/4), "for: "+w.between(w.duration/2, w.duration).String())
	}
	share := pick(w, 0.15, 0.3, 0.6)
	chosen := slices.DeleteFunc(slices.Clone(mischiefs), func(mischief) bool { return !w.odds(share) })
	chosen = append(chosen, pick(w, mischiefs...))
	at := time.Duration(0)
	for range 2 + w.IntN(pick(w, 4, 12, 40)) {
		// Half of them come while the fleet still deals with the one before.
		if at += w.between(time.Millisecond, time.Minute); w.odds(0.5) || at >= w.duration {
			at = w.moment()
		}
		pick(w, chosen...)(w, pick(w, w.gateways...), at)
	}
}

func (w *writer) fault(kind scenario.Kind, on string, at time.Duration, more ...string) {
	if at < w.duration {
		entries := append([]string{"at: " + at.String(), "on: " + on, "do: " + string(kind)}, more...)
		w.line("  - %s", mapping(slices.DeleteFunc(entries, func(entry string) bool { return entry == "" })))
	}
}

// moment is any time of the data.
func (w *writer) moment() time.Duration {
	return time.Duration(w.Int64N(int64(w.duration))).Truncate(time.Millisecond)
}

func (w *writer) lasting() string { return "for: " + w.between(2*time.Second, w.duration).String() }

func (w *writer) downtime() string {
	return "for: " + w.between(100*time.Millisecond, pick(w, 10*time.Second, w.duration/4)).String()
}

// busyCloudParts leaves out the stream that one machine writes only as it starts or grows.
var busyCloudParts = slices.DeleteFunc(slices.Clone(scenario.CloudParts), func(part string) bool { return part == "cluster" })

// kill mostly waits for a durable step, as the moments between two of them are all alike.
func (w *writer) kill(kind scenario.Kind, on string, at time.Duration) {
	parts := scenario.GatewayParts
	if on == scenario.Cloud {
		parts = busyCloudParts
	}
	switch w.IntN(5) {
	case 0:
		w.fault(kind, on, at, w.downtime())
	case 1:
		w.fault(kind, on, at, w.downtime(), fmt.Sprint("step: ", 1+w.IntN(40)))
	case 2: // in the commit that an acknowledgement or a confirmation rests on
		w.fault(kind, on, at, w.downtime(), fmt.Sprint("step: ", 1+w.IntN(4)), "in: "+parts[0])
	default:
		w.fault(kind, on, at, w.downtime(), fmt.Sprint("step: ", 1+w.IntN(12)), "in: "+pick(w, parts...))
	}
}
