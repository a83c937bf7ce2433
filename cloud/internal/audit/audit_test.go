package audit

import (
	"testing"

	"github.com/blinklist/blinklist/internal/streamlog"
	"github.com/blinklist/blinklist/statecodec"
)

func TestLogKeepsTheNewestAndIsTheSameOnEveryNode(t *testing.T) {
	const limit, calls = 100, 1000
	stream, err := new(streamlog.Memory).Stream(t.Context(), "audit")
	if err != nil {
		t.Fatal(err)
	}
	nodes := []*Log{New(stream, &statecodec.Framer{}, limit), New(stream, &statecodec.Framer{}, limit)}
	for id := uint64(1); id <= calls; id++ {
		for _, outcome := range []Outcome{Unfinished, Done} {
			if err := nodes[id%2].Add(t.Context(), Entry{ID: id, Outcome: outcome}); err != nil {
				t.Fatal(err)
			}
		}
		if id%37 == 0 { // this one reads as it goes, and the other only at the end
			_, _ = nodes[0].Entries(t.Context())
		}
	}
	if extent, _ := stream.Extent(t.Context()); extent.Last-extent.First >= limit+trimEvery {
		t.Errorf("the stream has %+v", extent)
	}
	_ = nodes[0].Add(t.Context(), Entry{ID: calls + 1, Outcome: Unfinished})
	_, _ = stream.Append(t.Context(), subject, []byte("damaged"), streamlog.Anywhere)
	for _, node := range nodes {
		got, err := node.Entries(t.Context())
		if err != nil || len(got) != limit/2+1 || got[0] != (Entry{ID: calls - limit/2 + 2, Outcome: Done}) ||
			got[len(got)-2].Outcome != Unfinished || got[len(got)-1].Action != "unreadable record" {
			t.Errorf("got %v, %v", got, err)
		}
	}
}
