package outgoing

import (
	"encoding/json"
	"math"
	"strings"
	"testing"

	"github.com/blinklist/blinklist/connectors/standard"
	"github.com/blinklist/blinklist/internal/wiring"
	"github.com/blinklist/blinklist/offload"
)

// recorded is a message as the first release sends it. Every later one must read it.
const recorded = `{"table":0,"turn":0,"query":9,"format":1,
"columns":[{"name":"g","type":"STRING"},{"name":"price","type":"DECIMAL","precision":5,"scale":2},
{"name":"at","type":"TIMESTAMP","precision":3},{"name":"tags","type":"ARRAY","fields":[{"type":"ROW","fields":[{"name":"x","type":"DOUBLE"}]}]},
{"name":"_change","type":"STRING"}],"rows":"AgAAAQoAbm9ydGgAAAEBAAAOAABkZWxldGVkAQLEE8MTAAABAoCAguKI0qMG//+B4ojSowYBAgIBAAABAv////////8PACACAQKaAZkB"}`

func replySink(t testing.TB) wiring.Sink {
	t.Helper()
	job, err := wiring.Compile(standard.Connectors(), "job.sql", `
CREATE TABLE r (g STRING) WITH ('connector' = 'mqtt', 'url' = 'a', 'topic' = 'in', 'format' = 'json');
CREATE TABLE t (g STRING, price DECIMAL(5, 2), at TIMESTAMP(3), tags ARRAY<ROW<x DOUBLE>>, later INT, PRIMARY KEY (g) NOT ENFORCED)
WITH ('connector' = 'mqtt', 'url' = 'a', 'topic' = 'out', 'gateway.column' = 'g');
INSERT INTO t (g) SELECT g FROM r;`)
	if err != nil {
		t.Fatal(err)
	}
	for _, sink := range job.Sinks {
		return sink
	}
	return wiring.Sink{}
}

func readReplies(text []byte) (*Replies, error) {
	var message offload.Replies
	if err := json.Unmarshal(text, &message); err != nil {
		return nil, err
	}
	return ReadReplies(&message)
}

func TestRecordedRepliesAreWrittenByAnotherVersionsTable(t *testing.T) {
	replies, err := readReplies([]byte(recorded))
	if err != nil {
		t.Fatal(err)
	}
	rows, err := replies.Rows(replySink(t), nil)
	if err != nil {
		t.Fatal(err)
	}
	const want = `{"g":"north","price":12.50,"at":"2026-01-01T00:00:00.000Z","tags":[{"x":0.5}],"_change":null,"_id":"00000000000000090000000000000010"}`
	if string(rows[0].Payload) != want || rows[0].Values[1] != "12.50" || rows[0].Values[4] != nil || replies.Expires(0) != 77 {
		t.Errorf("the first row is %+v, with %s", rows[0], rows[0].Payload)
	}
	if rows[1].Change != "deleted" || string(rows[1].Key) != `{"g":"north"}` || replies.Expires(1) != math.MaxInt64 {
		t.Errorf("the second row is %+v", rows[1])
	}
}

func TestRepliesOfALaterReleaseAskForAnUpgrade(t *testing.T) {
	for from, to := range map[string]string{`"format":1`: `"format":2`, `"DECIMAL"`: `"UUID"`, `"precision":3`: `"precision":9`, `"STRING"`: `"ARRAY"`} {
		if _, err := readReplies([]byte(strings.Replace(recorded, from, to, 1))); err == nil || !strings.Contains(err.Error(), "upgrade it") {
			t.Errorf("with %s, the error is %v", to, err)
		}
	}
}

// FuzzReplies has whatever a gateway accepts give one JSON object for each row.
func FuzzReplies(f *testing.F) {
	var seed offload.Replies
	if err := json.Unmarshal([]byte(recorded), &seed); err != nil {
		f.Fatal(err)
	}
	f.Add([]byte(recorded), seed.Rows)
	sink := replySink(f)
	f.Fuzz(func(t *testing.T, text, batch []byte) {
		var message offload.Replies
		if json.Unmarshal(text, &message) != nil {
			return
		}
		message.Rows = batch
		replies, err := ReadReplies(&message)
		if err != nil {
			return
		}
		rows, err := replies.Rows(sink, nil)
		if err != nil || len(rows) != replies.Len() {
			t.Fatalf("%d replies give %d rows, and %v", replies.Len(), len(rows), err)
		}
		for _, row := range rows {
			if !json.Valid(row.Payload) {
				t.Fatalf("a payload is %q", row.Payload)
			}
		}
	})
}
