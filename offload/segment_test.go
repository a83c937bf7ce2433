package offload

import (
	"encoding/hex"
	"math"
	"reflect"
	"testing"

	"github.com/blinklist/blinklist/statecodec"
)

var sample = Segment{
	JournalFrom: 3, JournalTo: 7, SealedAt: 1_700_000_000_000_000, Lost: true, Rejected: 2, FoundInFolds: 6, Rejects: []byte("[]"),
	Parts:    []Part{{Query: 9, Cut: Partials, Pane: -60_000_000, Rows: []byte{1, 2, 3}}},
	Lacks:    []Lack{{9, Span{-1, 4}}},
	Progress: []Progress{{Query: 9, Watermark: math.MinInt64, Newest: 5, Before: math.MinInt64, Idle: true}},
}

// Gateways in the field hold such frames for weeks, so this one must decode in every release.
const version1 = "b11c53010040000000d42f5a5203078080f2818389850601010901ff9b9c3903010203010901080109ffffffffffffffffff01f5ffffffffffffffff01ffffffffffffffffff01010206025b5d"

func TestVersion1IsStable(t *testing.T) {
	var framer statecodec.Framer
	frame, err := sample.Encode(&framer)
	if err != nil || hex.EncodeToString(frame) != version1 {
		t.Fatalf("%x, %v", frame, err)
	}
	if got, err := DecodeSegment(&framer, frame); err != nil || !reflect.DeepEqual(*got, sample) {
		t.Fatalf("%+v, %v", got, err)
	}
	if got := (Envelope{After: Position{Number: 1, Sum: 2}, Frame: frame}).Position(); got != (Position{Number: 2, Sum: 0x6a815af7e24cd12a}) {
		t.Fatalf("the chain's sum is %x", got.Sum)
	}
}
