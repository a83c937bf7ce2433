// Package connectortest has the tests that every connector passes, against the real system that it talks to.
package connectortest

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/blinklist/blinklist/connectors"
)

// Reading is a row of the table that sinks are tested with:
//
//	device STRING, ts TIMESTAMP(3), v BIGINT [, PRIMARY KEY (device) NOT ENFORCED]
type Reading struct {
	Device string
	// Time is recent, and rises from row to row.
	Time  time.Time
	Value int64
}

// Destination is an outside system, and the sink that writes to it.
type Destination struct {
	Connector connectors.Connector
	// Target makes an empty table, topic or the like, with a name of lower-case letters and digits.
	Target func(t *testing.T, name string, keyed bool) Target
	// SetDown makes the system unreachable, or brings it back with what it held.
	SetDown func(down bool)
	// Secret, if set, is a password among the options, which no error may repeat.
	Secret string
}

// Target is a place in a Destination.
type Target struct {
	// Options are those of the table's WITH clause, but for 'connector'.
	Options connectors.Options
	// Read returns all that a reader would now find there, in any order. It is called until that is right.
	// If the sink Repeats, it leaves out each row whose _id it has had.
	Read func() []Reading
	// Unfit, if set, is a Device that the system refuses for good.
	Unfit string
}

// awkward must stay text wherever it goes.
var awkward = []string{`'); DROP TABLE t; --`, "a,b;\"c\"\r\nd\\", "üñí 温度 🌡", "../{x}/*>#+", " padded "}

// TestSink holds a sink to what connectors.Sink promises, and to writing each row once.
func TestSink(t *testing.T, d Destination) {
	for _, keyed := range []bool{false, true} {
		if spec := d.Connector.Sink; keyed && !spec.Upserts || !keyed && !spec.Appends {
			continue
		}
		for _, name := range slices.Sorted(maps.Keys(sinkTests)) {
			t.Run(fmt.Sprintf("%s/keyed=%t", name, keyed), func(t *testing.T) { sinkTests[name](newTrial(t, d, keyed)) })
		}
	}
}

var sinkTests = map[string]func(*trial){
	"text stays text": func(x *trial) {
		x.write(x.open("a"), x.add(awkward...))
		x.expect()
	},
	"a write is repeated": func(x *trial) {
		sink, rows := x.open("a"), x.add("a", "b")
		x.write(sink, rows)
		x.write(sink, rows)
		x.write(x.open("a"), rows) // as after a crash
		x.write(x.open("a"), x.add("c"))
		x.expect()
	},
	"identities are apart": func(x *trial) {
		earlier, later := x.add("a"), x.add("b")
		x.write(x.open("one"), later)
		x.write(x.open("other"), earlier)
		x.write(x.open(""), x.add("c"))
		x.expect()
	},
	"the system is down": func(x *trial) {
		sink := x.open("a")
		x.write(sink, x.add("a"))
		x.expect()
		x.SetDown(true)
		rows := x.add("b", "c")
		ctx, cancel := context.WithTimeout(x.Context(), time.Second) // a sink may wait for its system, until it is told to stop
		defer cancel()
		refused, err := sink.Write(ctx, rows)
		if x.SetDown(false); err == nil || refused != nil || x.Secret != "" && strings.Contains(err.Error(), x.Secret) {
			x.Fatalf("the write gave %v and the error %v", refused, err)
		}
		x.write(sink, rows)
		x.expect()
	},
	"many rows": func(x *trial) {
		devices := make([]string, 2000)
		for i := range devices {
			devices[i] = fmt.Sprint("d", i)
		}
		x.write(x.open("a"), x.add(devices...))
		x.expect()
	},
	"a refusal costs one row": func(x *trial) {
		if x.target.Unfit == "" {
			x.Skip("the system refuses no row")
		}
		sink, rows := x.open("a"), x.add("a", x.target.Unfit, "b")
		x.want = slices.Delete(x.want, 1, 2)
		if refused, err := sink.Write(x.Context(), rows); err != nil || len(refused) != 1 || refused[0].Row != 1 || refused[0].Reason == "" {
			x.Fatalf("the write gave %v and the error %v", refused, err)
		}
		x.write(sink, x.add("c"))
		x.expect()
	},
	"a device has further rows": func(x *trial) {
		sink := x.open("a")
		x.write(sink, x.add("a", "b", awkward[0]))
		x.write(sink, x.add("a"))
		if x.expect(); x.keyed {
			x.write(sink, x.remove("b", awkward[0], "never there"))
			x.expect()
			x.write(sink, x.add("b"))
			x.expect()
		}
	},
	"nothing is dialled before a write": func(x *trial) {
		sink, err := x.sink.New(connectors.Config{Identity: "a", Log: x.log(), Dial: func(context.Context, string, string) (net.Conn, error) {
			x.Error("New or Close has dialled")
			return nil, net.ErrClosed
		}}, nil)
		if err != nil || sink.Close() != nil || x.sink.Guarantee == "" {
			x.Fatalf("the sink with the guarantee %q can't be made and closed: %v", x.sink.Guarantee, err)
		}
	},
}

// Await returns once a target holds some readings, in any order, and fails the test if it doesn't within a minute.
func (target Target) Await(t *testing.T, want []Reading) {
	t.Helper()
	spell := func(readings []Reading) (lines []string) {
		for _, r := range slices.SortedFunc(slices.Values(readings), func(a, b Reading) int { return cmp.Compare(a.Value, b.Value) }) {
			lines = append(lines, fmt.Sprintf("%d %q %d", r.Value, r.Device, r.Time.UnixMilli()))
		}
		return lines
	}
	ticker, deadline := time.NewTicker(50*time.Millisecond), time.Now().Add(time.Minute)
	defer ticker.Stop()
	for wanted := spell(want); ; <-ticker.C {
		got := spell(target.Read())
		if slices.Equal(got, wanted) {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("the destination has %d rows, and should have %d\n got: %.1500s\nwant: %.1500s", len(got), len(wanted), strings.Join(got, "; "), strings.Join(wanted, "; "))
		}
	}
}
