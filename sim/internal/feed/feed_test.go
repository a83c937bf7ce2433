package feed

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/blinklist/blinklist/connectors/csv"
	jsonformat "github.com/blinklist/blinklist/connectors/json"
	"github.com/blinklist/blinklist/internal/codec"
	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/sim/internal/scenario"
)

var start = time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC)

// tables has one table for the topics below json/, and one for those below csv/.
type tables struct{}

func (tables) Format(topic string) (string, map[string]string, bool) {
	name, _, _ := strings.Cut(topic, "/")
	return name, map[string]string{"csv.allow-comments": "true"}, name == "json" || name == "csv"
}

func (tables) Columns(string) []column.Field {
	return []column.Field{{Name: "name", Type: column.Type{Kind: column.String}}, {Name: "ts", Type: column.Type{Kind: column.Timestamp, Precision: 3}}}
}

func (t tables) EventTime(topic string, payload []byte) (time.Time, bool) {
	format := jsonformat.Format()
	name, options, _ := t.Format(topic)
	if name == "csv" {
		format = csv.Format()
	}
	decoder, err := codec.Of(format).NewDecoder(t.Columns(topic), options)
	if err != nil {
		panic(err)
	}
	batch := column.NewBatch(t.Columns(topic))
	if rows, _ := decoder.Decode(payload, batch.Columns, func(string) {}); rows == 0 || batch.Columns[1].Nulls[0] {
		return time.Time{}, false
	}
	return time.UnixMicro(batch.Columns[1].Ints[0]), true
}

// tryOpen opens the first gateway of a scenario that has data on line 3.
func tryOpen(t *testing.T, more, data string, files map[string]string) (*Feed, error) {
	t.Helper()
	t.Chdir(t.TempDir())
	for name, text := range files {
		if err := errors.Join(os.MkdirAll(filepath.Dir(name), 0o700), os.WriteFile(name, []byte(text), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	s, err := scenario.Parse("s.yaml", []byte("sql: SELECT 1\ngateways:\n- {name: g, count: 2, data: ["+data+"]}\n"+more))
	if err != nil {
		t.Fatal(err)
	}
	return Open(s, &s.Gateways[0], tables{})
}

func open(t *testing.T, more, data string, files map[string]string) *Feed {
	t.Helper()
	f, err := tryOpen(t, more, data, files)
	if err != nil {
		t.Fatal(err)
	}
	return f
}

func generate(t *testing.T, data string) []Message {
	t.Helper()
	f := open(t, "duration: 1h", data, nil)
	messages := slices.Collect(f.Messages(start, time.Hour))
	if count := f.Count(time.Hour); math.Abs(float64(count-len(messages))) > float64(len(messages))/50 {
		t.Errorf("%d messages were counted as %d", len(messages), count)
	}
	return messages
}

func TestPlaceholders(t *testing.T) {
	messages := generate(t, `{topic: json/<gateway>/<device>, devices: 4, every: 10s, from: 10m, until: 30m, payload: '{"device":"<device>",`+
		`"count":<count>,"time":"<time>","millis":<millis>,"seconds":<seconds>,"int":<int -1 1>,"number":<number 5 6 1>,"walk":<walk 0 10 1>,`+
		`"pick":"<pick a b>","text":"<<b>","wide":<int -9223372036854775808 9223372036854775807>}'}`)
	if len(messages) != 4*120 || messages[0].At < 10*time.Minute {
		t.Fatalf("got %d messages, from %v", len(messages), messages[0].At)
	}
	walks, seen := map[string]float64{}, map[string]bool{}
	for i, message := range messages {
		var got struct {
			Device, Pick, Text                string
			Time                              time.Time
			Count, Millis, Seconds, Int, Wide int64
			Number, Walk                      float64
		}
		if err := json.Unmarshal(message.Payload, &got); err != nil {
			t.Fatal(err)
		}
		at := start.Add(message.At)
		last, walked := walks[got.Device]
		if message.At != messages[0].At+time.Duration(i)*2500*time.Millisecond || got.Device != fmt.Sprint("d", i%4+1) ||
			message.Topic != "json/g-1/"+got.Device || got.Count != int64(i/4+1) || got.Text != "<b>" ||
			got.Millis != at.UnixMilli() || got.Seconds != at.Unix() || got.Time.UnixMilli() != got.Millis ||
			got.Number < 5 || got.Number > 6 || got.Walk < 0 || got.Walk > 10 || walked && math.Abs(got.Walk-last) > 1.011 {
			t.Fatalf("message %d, at %v on %s, is %s", i, message.At, message.Topic, message.Payload)
		}
		walks[got.Device] = got.Walk
		for _, value := range []any{got.Int, got.Pick, got.Number, got.Wide < 0, got.Walk > last} {
			seen[fmt.Sprint(value)] = true
		}
	}
	if len(seen) != 3+2+11+2 {
		t.Errorf("the values were %v", seen)
	}
}

func TestSharesOfFlaws(t *testing.T) {
	messages := generate(t, `{topic: json/a, every: 200ms, payload: '{"ts":<millis>}', garbled: 5%, repeated: 10%,
  late: {share: 20%, by: 5m}, early: {share: 3%, by: 1d}}`)
	counts := map[string]float64{}
	for i, message := range messages {
		stamp, readable := tables{}.EventTime(message.Topic, message.Payload)
		switch off := stamp.Sub(start.Add(message.At).Truncate(time.Millisecond)); {
		case i > 0 && cmp.Equal(message, messages[i-1]):
			counts["repeated"]++
		case !readable:
			counts["garbled"]++
		case off < -5*time.Minute || off > 24*time.Hour:
			t.Errorf("a stamp is off by %v", off)
		case off < 0:
			counts["late"]++
		case off > 0:
			counts["early"]++
		}
	}
	for flaw, share := range map[string]float64{"repeated": 0.1, "garbled": 0.05, "late": 0.2 * 0.95, "early": 0.03 * 0.95} {
		if got := counts[flaw] / 18_000; math.Abs(got-share) > share*0.15 {
			t.Errorf("%s: a share of %.3f, want %.3f", flaw, got, share)
		}
	}
}

func TestSeedDecidesTheMessages(t *testing.T) {
	const data = "{topic: json/a, every: 7s, payload: <int 0 999>, garbled: 9%}, {topic: json/b, every: 1m, devices: 3, payload: <walk 0 9>}"
	f := open(t, "duration: 1h", data, nil)
	first := slices.Collect(f.Messages(start, time.Hour))
	if !slices.IsSortedFunc(first, func(a, b Message) int { return int(min(1, max(-1, a.At-b.At))) }) || len(first) < 514+180 {
		t.Errorf("the sources were not merged in order: %d messages", len(first))
	}
	if !cmp.Equal(first, slices.Collect(f.Messages(start, time.Hour))) || !cmp.Equal(first, generate(t, data)) {
		t.Error("one seed gave two sets of messages")
	}
	neighbour, err := Open(f.scenario, &f.scenario.Gateways[1], tables{})
	if err != nil {
		t.Fatal(err)
	}
	for _, other := range []*Feed{neighbour, open(t, "duration: 1h\nseed: 2", data, nil)} {
		if cmp.Equal(first, slices.Collect(other.Messages(start, time.Hour))) {
			t.Errorf("%s with the seed %d has the same messages", other.gateway.Name, other.scenario.Seed)
		}
	}
}

func TestMistakesCiteTheirLine(t *testing.T) {
	files := map[string]string{
		"empty": "name,ts\n", "semicolons": "a;1772323200\n", "untimed": `{"name":"a","time":5}`, "zip": "PK\x03\x04",
		"dates": "name,ts,other\na,01/03/2026,b\n",
		"years": "a,2020-01-01 00:00:00\nb,2026-01-01 00:00:00\n",
	}
	for _, c := range []struct{ more, data, want string }{
		{"duration: 1h", "{topic: <pick json jsno>/<device>, every: 1s, payload: a}", `subscribes to the topic "jsno/d1"`},
		{"", "{topic: air/<field a>, file: years}", "needs a wildcard where a field goes"},
		{"", "{topic: csv/a, file: empty}", "empty has no records"},
		{"", "{topic: csv/a, file: zip}", "save it as CSV"},
		{"", "{topic: csv/a, file: semicolons, every: 1s}", "semicolons:1: 1 field where the table has 2 columns: if semicolons"},
		{"", "{topic: json/a, file: untimed}", "no record of untimed has an event time"},
		{"", "{topic: json/<field site>, file: untimed, every: 1s}", `has a value in the field "site"`},
		{"", "{topic: csv/<field site>, file: dates, every: 1s}", `has a value in the field "site"`},
		{"", "{topic: csv/a, file: dates}", "its first bad value is in column ts: "},
		{"", "{topic: csv/a, file: years}", "more than 366 days"},
		{"start: 2026-02-01", "{topic: csv/a, file: years}", "before the scenario's start"},
	} {
		if _, err := tryOpen(t, c.more, c.data, files); err == nil || !strings.HasPrefix(err.Error(), "s.yaml:3: ") || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s gave %v, want %s", c.data, err, c.want)
		}
	}
}
