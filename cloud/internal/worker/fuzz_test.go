package worker

import (
	"encoding/json"
	"errors"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/blinklist/blinklist/cloud/internal/intake"
	"github.com/blinklist/blinklist/cloud/internal/view"
	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/plan"
	"github.com/blinklist/blinklist/offload"
	"github.com/blinklist/blinklist/statecodec"
)

var segmentFormat = statecodec.Format{Kind: 'S', Version: 1, MaxBytes: offload.MaxSegmentBytes}

// FuzzSegment has a faulty gateway send any segment that intake would accept, twice. rows, unless
// empty, replaces those of its first part, so that mutations of them leave the segment whole.
func FuzzSegment(f *testing.F) {
	x := newFixture(f)
	add := func(lane offload.Lane, s offload.Segment, part offload.Part) {
		s.Parts = []offload.Part{{Query: part.Query, Cut: part.Cut, Pane: part.Pane}}
		frame, err := s.Encode(&x.framer)
		must(f, err)
		payload, _, err := x.framer.Read(frame, segmentFormat)
		must(f, err)
		f.Add(uint8(lane), payload, part.Rows)
	}
	gap := offload.Span{First: fixtureTime - 1e8, Last: fixtureTime}
	for _, part := range x.parts(f, faulty) {
		add(offload.Bulk, offload.Segment{}, part)
		if part.Cut == offload.Raw {
			add(offload.History, offload.Segment{Scan: &offload.Scan{ID: fetchID, Lacks: offload.Spans{gap}, HeldFrom: 1}}, part)
		} else if part.Cut == offload.Partials && part.Query <= sumsView {
			add(offload.History, offload.Segment{Scan: &offload.Scan{ID: part.Query, Lacks: offload.Spans{gap}, Done: true}}, part)
			add(offload.Priority, offload.Segment{
				SealedAt: fixtureTime, Lost: true, Lacks: []offload.Lack{{Query: part.Query, Span: gap}},
				Progress: []offload.Progress{{Query: part.Query, Watermark: fixtureTime, Newest: fixtureTime}},
				Rejected: 1, Rejects: []byte(`[{"time":"2024-03-10T10:00:00Z","kind":"value","reason":"r"}]`),
			}, part)
		}
	}
	soundParts := slices.DeleteFunc(x.parts(f, sound), func(part offload.Part) bool { return part.Cut != offload.Partials || part.Query > sumsView })
	soundFrame, err := (&offload.Segment{Parts: soundParts}).Encode(&x.framer)
	must(f, err)
	add(offload.Bulk, offload.Segment{}, soundParts[0]) // in the other gateway's name

	f.Fuzz(func(t *testing.T, lane uint8, payload, rows []byte) {
		segment, err := offload.DecodeSegment(&x.framer, x.framer.Append(nil, segmentFormat, payload))
		if err != nil {
			if !errors.Is(err, statecodec.ErrCorrupt) {
				t.Fatalf("the error is not ErrCorrupt: %v", err)
			}
			return
		}
		if len(segment.Parts) > 0 && len(rows) > 0 {
			segment.Parts[0].Rows = rows
		}
		frame, err := segment.Encode(&x.framer)
		if err != nil {
			return // it has become too large
		}
		if again, err := offload.DecodeSegment(&x.framer, frame); err != nil || !reflect.DeepEqual(again, segment) {
			t.Fatalf("%+v became %+v, %v", segment, again, err)
		}

		w := x.newWorker(t)
		w.feed(t, intake.Input{At: fixtureTime, Gateway: sound, Envelope: offload.Envelope{Frame: soundFrame}})
		before := rowsOf(t, w.state, ownView)
		envelope := offload.Envelope{Lane: offload.Lane(lane % offload.Lanes), Frame: frame}
		for range 2 {
			w.feed(t, intake.Input{At: fixtureTime, Gateway: faulty, Envelope: envelope})
			envelope.After = envelope.Position()
		}
		w.feed(t, intake.Input{At: fixtureTime + time.Minute.Microseconds()})

		after := slices.DeleteFunc(rowsOf(t, w.state, ownView), func(row string) bool { return strings.HasPrefix(row, `{"gateway":"faulty",`) })
		if len(before) == 0 || !slices.Equal(after, before) {
			t.Fatalf("the rows of other gateways were %q, and are %q", before, after)
		}
		for _, part := range segment.Parts {
			if !x.readable(t, part) && envelope.Lane != offload.History && w.state.Rejects.Total() == 0 {
				t.Fatalf("%+v was dropped silently", part)
			}
		}
		x.checkRestart(t, w.state, len(payload)+len(rows))
		checkAnswer(t, &x.framer, w.state.Requests[0])
	})
}

// readable reports whether a part's rows decode. Those of a raw part must then encode to the same.
func (x *fixture) readable(t *testing.T, part offload.Part) bool {
	var err error
	switch query := x.job.Views[part.Query]; {
	case part.Cut == offload.Raw:
		header, arrivals, err := offload.DecodeRaw(part.Rows)
		if err != nil {
			return false
		}
		rows := offload.EncodeRaw(header, arrivals...)
		if h, a, err := offload.DecodeRaw(rows); err != nil || !reflect.DeepEqual(h, header) || !reflect.DeepEqual(a, arrivals) {
			t.Fatalf("%+v %+v became %+v %+v, %v", header, arrivals, h, a, err)
		}
	case query != nil && part.Cut == offload.Rows:
		_, err = column.Decode(part.Rows, query.RowColumns)
	case query != nil && part.Cut == offload.Partials:
		_, err = column.Decode(part.Rows, query.Shipped)
	default:
		return false
	}
	return err == nil
}

// checkRestart checks that the state is small, and that it is the same once saved and loaded.
func (x *fixture) checkRestart(t *testing.T, s *State, sentBytes int) {
	saved, restored := statecodec.Snapshot{}, x.emptyState()
	must(t, s.save(func(key string, value []byte) { must(t, restored.restore(key, value, saved)) }, true))
	for id, v := range restored.Views {
		v.Restored()
		if got, want := rowsOf(t, restored, id), rowsOf(t, s, id); !slices.Equal(got, want) {
			t.Fatalf("%s had %q, and has %q after a restart", v.Query.Name, want, got)
		}
		if size, _ := s.Views[id].Size(); size > 16<<10+1000*sentBytes {
			t.Fatalf("%d bytes gave %s a state of %d", sentBytes, v.Query.Name, size)
		}
	}
	must(t, errors.Join(restored.Rejects.Load(saved), restored.loadRequests(saved)))
	if got, want := restored.Rejects.Entries(), s.Rejects.Entries(); len(got) != len(want) {
		t.Fatalf("%d of %d rejects are left after a restart", len(got), len(want))
	}
}

func checkAnswer(t *testing.T, framer *statecodec.Framer, r *Request) {
	if r.Messages == 0 {
		return
	}
	query, err := plan.CompileSelect("SELECT * FROM "+r.Name(), []plan.Relation{r.Relation()}, time.Time{})
	must(t, err)
	must(t, r.Scan(framer, query, func(b *column.Batch) bool {
		appendRows(t, nil, r.Relation().Columns, b)
		return true
	}))
}

func rowsOf(t *testing.T, s *State, id offload.QueryID) (rows []string) {
	s.Views[id].Scan(view.Scanning{Report: func(int, string) {}, Names: true}, func(b *column.Batch) bool {
		rows = appendRows(t, rows, view.Relation(s.Views[id].Query).Columns, b)
		return true
	})
	return rows
}

func appendRows(t *testing.T, rows []string, fields []column.Field, b *column.Batch) []string {
	for row := range b.Len {
		text := column.AppendJSONObject(nil, fields, b.Columns, row)
		if !json.Valid(text) || !utf8.Valid(text) {
			t.Fatalf("%q is not JSON", text)
		}
		rows = append(rows, string(text))
	}
	return rows
}
