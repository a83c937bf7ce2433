package sparkplug

import (
	"bytes"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/blinklist/blinklist/connectors"
	sp "github.com/blinklist/blinklist/internal/sparkplugtest"
)

func born(name string, alias uint64) []byte {
	return sp.Metric(sp.Name(name), sp.Alias(alias), sp.Type(10), sp.Double(0))
}

func reading(seq int) []byte { return sp.Payload(5000, seq, sp.Metric(sp.Alias(1), sp.Double(1))) }

func TestAliasesLastFromABirthToTheNextOrADeath(t *testing.T) {
	const unknown = "value: alias 1 is unknown"
	tb := newTable(t, "metric")
	tb.expect("g/NDATA/n", reading(9), "", unknown)
	tb.expect("g/NBIRTH/n", sp.Payload(0, 0, born("own", 1)), "own")
	tb.expect("g/DBIRTH/n/a", sp.Payload(0, 1, born("of a", 1)), "of a")
	tb.expect("g/DBIRTH/n/b", sp.Payload(0, 2, born("of b", 1), born("of b", 1)), "of b; of b")
	tb.expect("g/DDATA/n/a", reading(3), "of a")
	tb.expect("g/DCMD/n/b", reading(77), "of b")
	tb.expect("g/NDATA/n", reading(4), "own")
	tb.expect("other/NDATA/n", reading(0), "", unknown)
	tb.expect("g/DDEATH/n/a", sp.Payload(0, 5), "")
	tb.expect("g/DDATA/n/a", reading(6), "", unknown)
	tb.expect("g/DDATA/n/b", reading(7), "of b")

	tb.expect("g/NBIRTH/n", sp.Payload(0, 0, born("new", 1)), "new")
	tb.expect("g/NDATA/n", reading(1), "new")
	tb.expect("g/DDATA/n/b", reading(2), "", unknown)
	tb.expect("g/NBIRTH/n", []byte("?"), "", "payload: ")
	tb.expect("g/NDATA/n", reading(1), "", unknown)
	tb.expect("g/NBIRTH/n", sp.Payload(0, 0, born("x", 1), born("y", 1)), "x; y")
	tb.expect("g/NDATA/n", reading(1), "", unknown)
}

func TestAStaleDeathEndsNothing(t *testing.T) {
	tb := newTable(t, "message_type metric bd_seq is_stale ts")
	tb.expect("g/NBIRTH/n", sp.Payload(0, 0, sp.BdSeq(4), born("m", 1)),
		"NBIRTH,bdSeq,4,FALSE,1970-01-01 00:00:00.000; NBIRTH,m,4,FALSE,1970-01-01 00:00:00.000")
	tb.expect("g/NDEATH/n", sp.BdSeq(3), "NDEATH,,3,TRUE,1970-01-01 00:00:00.001")
	tb.expect("g/NDATA/n", reading(1), "NDATA,m,,FALSE,1970-01-01 00:00:05.000")
	tb.expect("g/NDEATH/n", append(sp.Number(1, 0), sp.BdSeq(4)...), "NDEATH,,4,FALSE,1970-01-01 00:00:05.001")
	tb.expect("g/NDATA/n", reading(8), "NDATA,,,FALSE,1970-01-01 00:00:05.000", "alias 1 is unknown")
	tb.expect("g/NDEATH/stranger", sp.BdSeq(1), "NDEATH,,1,FALSE,")
}

func TestAGapIsReportedOnceAndCostsNoRow(t *testing.T) {
	tb := newTable(t, "metric")
	tb.expect("g/NBIRTH/n", sp.Payload(0, 254, born("m", 1)), "m")
	tb.expect("g/NDATA/n", reading(255), "m")
	tb.expect("g/NDATA/n", reading(0), "m")
	tb.expect("g/NDATA/n", reading(3), "m", "gap: edge node g/n should have sent seq 1 next")
	tb.annotator.Annotate(&connectors.Message{Topic: []byte("spBv1.0/g/NDATA/n"), Payload: reading(99), Retained: true}, nil)
	tb.expect("g/NDATA/n", reading(4), "m")
}

func TestTheNodesThatWereSilentLongestMakeRoom(t *testing.T) {
	tb := newTable(t, "metric")
	birth := sp.Payload(0, 0, born("m", 1), sp.Nested(5, make([]byte, 200<<10)))
	for i := range 100 {
		tb.annotate(fmt.Sprint("spBv1.0/g/NBIRTH/", i), birth)
		if tb.annotate("spBv1.0/g/NDATA/0", reading(i+1)); tb.annotator.size > maxMemoryBytes {
			t.Fatalf("it holds %d bytes", tb.annotator.size)
		}
	}
	tb.expect("g/NDATA/0", reading(101), "m")
	tb.expect("g/NDATA/99", reading(1), "m")
	tb.expect("g/NDATA/1", reading(1), "", "alias 1 is unknown")
}

func TestANoteNamesEachMetricOnceAndFitsThePayloadsLimit(t *testing.T) {
	tb, name := newTable(t, "is_null"), strings.Repeat("n", maxNameBytes)
	tb.annotate("spBv1.0/g/NBIRTH/n", born(name, 1))
	if m := tb.annotate("spBv1.0/g/NDATA/n", bytes.Repeat(sp.Metric(sp.Alias(1)), 1000)); len(m.Note) > 1600 {
		t.Errorf("the note has %d bytes", len(m.Note))
	}
	tb.expect("g/NDATA/n", append(sp.Metric(sp.Alias(1)), sp.Nested(5, make([]byte, connectors.MaxPayloadBytes-100))...), "", "with its metrics' names")
}

func TestRebirthsAreRequestedOnlyIfAllowedAndEverLessOften(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		forbidden := newTable(t, "")
		forbidden.options = nil
		forbidden.restart()
		if forbidden.annotate("spBv1.0/g/NDATA/n", reading(0)); len(forbidden.replies) > 0 {
			t.Error("it asked without leave")
		}

		tb := newTable(t, "metric datatype boolean_value seq")
		var seconds []int
		for second := range 2000 {
			if tb.annotate("spBv1.0/g/DDATA/n/d", reading(second)); len(tb.replies) > len(seconds) {
				seconds = append(seconds, second)
			}
			time.Sleep(time.Second)
		}
		if got := fmt.Sprint(seconds); got != "[0 10 30 70 150 310 630 1230 1830]" {
			t.Errorf("it asked at %s", got)
		}
		if rows, _ := tb.decode(tb.replies[0]); string(tb.replies[0].Topic) != "spBv1.0/g/NCMD/n" || rows != "Node Control/Rebirth,Boolean,TRUE," {
			t.Errorf("it sent %q to %s", rows, tb.replies[0].Topic)
		}

		tb.replies = nil
		tb.annotate("spBv1.0/g/NBIRTH/sound", sp.Payload(0, 0, born("m", 1)))
		if tb.annotate("spBv1.0/g/NDATA/sound", reading(1)); len(tb.replies) != 0 {
			t.Error("it asked for no reason")
		}
		if tb.annotate("spBv1.0/g/NDATA/sound", reading(5)); len(tb.replies) != 1 {
			t.Error("it did not ask after a gap")
		}
		for i := range 100 {
			tb.annotate(fmt.Sprint("spBv1.0/g/NDATA/", i), reading(0))
		}
		if len(tb.replies) != maxRequestsPerSecond {
			t.Errorf("it asked %d nodes at once", len(tb.replies))
		}
	})
}
