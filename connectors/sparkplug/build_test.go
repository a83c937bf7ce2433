package sparkplug

import (
	"fmt"
	"strings"
	"testing"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/statecodec"
)

// table reads messages as a gateway does, but each with a new decoder, and restarts its annotator after each.
type table struct {
	t         *testing.T
	fields    []column.Field
	options   connectors.Options
	annotator *decoder
	replies   []connectors.Message
}

func newTable(t *testing.T, columns string) *table {
	tb := &table{t: t, options: connectors.Options{rebirthOption: "true"}}
	for _, s := range sources {
		if columns == "*" {
			tb.fields = append(tb.fields, s.Field)
		}
	}
	for name := range strings.FieldsSeq(columns) {
		for _, s := range sources {
			if s.Name == name {
				tb.fields = append(tb.fields, s.Field)
			}
		}
	}
	tb.annotator = tb.newDecoder()
	return tb
}

func (tb *table) newDecoder() *decoder {
	d, err := newDecoder(tb.fields, tb.options)
	if err != nil {
		tb.t.Fatal(err)
	}
	return d.(*decoder)
}

func (tb *table) annotate(topic string, payload []byte) connectors.Message {
	m := connectors.Message{Topic: []byte(topic), Payload: payload, Size: len(payload)}
	tb.annotator.Annotate(&m, func(topic string, payload []byte) {
		tb.replies = append(tb.replies, connectors.Message{Topic: []byte(topic), Payload: payload})
	})
	return m
}

func (tb *table) restart() {
	state, old := statecodec.Snapshot{}, tb.annotator
	old.Save(state, "t")
	tb.annotator = tb.newDecoder()
	if err := tb.annotator.Load(state, "t"); err != nil || tb.annotator.size != old.size {
		tb.t.Fatalf("%d bytes came back as %d: %v", old.size, tb.annotator.size, err)
	}
}

// decode returns rows as "a,b; c,d", and the reports with their kinds.
func (tb *table) decode(m connectors.Message) (rows, reports string) {
	d, vectors := tb.newDecoder(), column.NewBatch(tb.fields).Columns
	d.SetEnvelope(m.Topic, 0)
	if gap := d.SetNote(m.Note); gap != "" {
		reports += "gap: " + gap + "\n"
	}
	count, err := d.Decode(m.Payload, vectors, func(reason string) { reports += "value: " + reason + "\n" })
	if err != nil {
		reports += fmt.Sprintln("payload:", err)
	}
	lines := make([]string, count)
	for i, v := range vectors {
		if v.Len() != count {
			tb.t.Fatalf("%s has %d values in %d rows", tb.fields[i].Name, v.Len(), count)
		}
		for row := range lines {
			lines[row] += strings.Repeat(",", min(i, 1))
			if !v.Nulls[row] {
				lines[row] = string(v.AppendText([]byte(lines[row]), row))
			}
		}
	}
	return strings.Join(lines, "; "), reports
}

// expect takes a topic without its namespace, and a part of each report.
func (tb *table) expect(topic string, payload []byte, want string, wantReports ...string) {
	tb.t.Helper()
	rows, reports := tb.decode(tb.annotate("spBv1.0/"+topic, payload))
	if tb.restart(); rows != want {
		tb.t.Errorf("%s gave\n%.500s, want\n%s", topic, rows, want)
	}
	if strings.Count(reports, "\n") != len(wantReports) {
		tb.t.Errorf("%s reported %q, want %q", topic, reports, wantReports)
	}
	for _, part := range wantReports {
		if !strings.Contains(reports, part) {
			tb.t.Errorf("%s reported %q, want %q", topic, reports, part)
		}
	}
}
