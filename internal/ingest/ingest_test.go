package ingest_test

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/connectors/csv"
	"github.com/blinklist/blinklist/connectors/filesystem"
	"github.com/blinklist/blinklist/connectors/json"
	"github.com/blinklist/blinklist/connectors/mqtt"
	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/ingest"
	"github.com/blinklist/blinklist/internal/parallel"
	"github.com/blinklist/blinklist/internal/rejects"
	"github.com/blinklist/blinklist/internal/wiring"
)

const (
	overMQTT = "'connector' = 'mqtt', 'url' = 'mqtt://broker', 'topic' = 'in', "
	fromFile = "'connector' = 'filesystem', 'path' = 'in', "
)

type outcome struct {
	rows, rejects []string
	mostPieces    int
}

func newReader(t *testing.T, sql string, reject func(int, rejects.Reject)) (*ingest.Reader, []column.Field) {
	t.Helper()
	job, err := wiring.Compile(connectors.Set{
		Connectors: []connectors.Connector{mqtt.Connector(), filesystem.Connector()},
		Formats:    []connectors.Format{json.Format(), csv.Format()},
	}, "job.sql", sql)
	if err != nil {
		t.Fatal(err)
	}
	reader, err := ingest.NewReader(job.Sources[0], nil, ingest.Gateway{}, reject)
	if err != nil {
		t.Fatal(err)
	}
	return reader, job.Sources[0].Table.Columns
}

// read passes the payloads to a reader in calls of the given size.
func read(t *testing.T, sql string, payloads []string, each int) (o outcome) {
	t.Helper()
	first := 0
	reader, columns := newReader(t, sql, func(origin int, r rejects.Reject) {
		o.rejects = append(o.rejects, fmt.Sprint(first+origin, ": ", r.Reason))
	})
	reader.Spread = func(tasks int, task func(int)) {
		o.mostPieces = max(o.mostPieces, tasks)
		parallel.Each(tasks, task)
	}
	for call := range slices.Chunk(payloads, each) {
		var messages []connectors.Message
		for _, payload := range call {
			messages = append(messages, connectors.Message{Topic: []byte("in"), Payload: []byte(payload), Size: len(payload)})
		}
		reader.Read(messages, 0, func(b *column.Batch) {
			for row := range b.Len {
				o.rows = append(o.rows, fmt.Sprintf("%d: %s", first+b.Origin(row), column.AppendJSONObject(nil, columns, b.Columns, row)))
			}
		})
		first += len(call)
	}
	return o
}

func TestPiecesGiveWhatSingleMessagesGive(t *testing.T) {
	const job = "CREATE TABLE t (n INT, s STRING) WITH (" + overMQTT + "'format' = 'json'); SELECT * FROM t;"
	for _, flawEvery := range []int{3, 2000} {
		random := rand.New(rand.NewPCG(1, uint64(flawEvery)))
		payloads := make([]string, 20_000)
		for i := range payloads {
			payloads[i] = fmt.Sprintf(`{"n":%d,"s":%q}`, i, strings.Repeat("x", random.IntN(40)))
			if random.IntN(flawEvery) == 0 {
				payloads[i] = []string{`{"n":"x"}`, `{"s":"cut","n":`, `[]`, "[" + strings.Repeat(`{"n":1},`, 9) + "{}]"}[random.IntN(4)]
			}
		}
		payloads[777] = "[" + strings.Repeat("{},", 40_000) + "{}]" // more than one batch holds
		single, spread := read(t, job, payloads, 1), read(t, job, payloads, len(payloads))
		if spread.mostPieces < 4 || len(single.rejects) == 0 {
			t.Fatalf("%d pieces and %d rejects test nothing", spread.mostPieces, len(single.rejects))
		}
		if !slices.Equal(spread.rows, single.rows) || !slices.Equal(spread.rejects, single.rejects) {
			t.Errorf("pieces give %d rows and %d rejects that differ from the %d and %d of single messages",
				len(spread.rows), len(spread.rejects), len(single.rows), len(single.rejects))
		}
	}
}

func TestAHeaderGovernsAllOfALargeCall(t *testing.T) {
	const job = "CREATE TABLE t (n INT, s STRING) WITH (" + fromFile + "'format' = 'csv'); SELECT * FROM t;"
	got := read(t, job, append([]string{"s,n"}, slices.Repeat([]string{"some text,7"}, 50_000)...), 50_001)
	if len(got.rejects) > 0 || len(got.rows) != 50_000 || got.rows[49_999] != `50000: {"n":7,"s":"some text"}` {
		t.Errorf("%d rows and %d rejects; the last row is %s", len(got.rows), len(got.rejects), got.rows[len(got.rows)-1])
	}
}

func TestOnlyColumnsThatTheJobReadsAreDecoded(t *testing.T) {
	for format, payload := range map[string]string{"json": `{"a":1,"b":"x","c":3}`, "csv": "1,x,3"} {
		table := "CREATE TABLE t (a INT, b INT, c INT, twice AS c * 2) WITH (" + overMQTT + "'format' = '" + format + "');"
		for query, want := range map[string]struct {
			row     string
			rejects int
		}{
			"SELECT a FROM t":                 {`0: {"a":1,"b":null,"c":null,"twice":null}`, 0},
			"SELECT a FROM t WHERE twice > 0": {`0: {"a":1,"b":null,"c":3,"twice":6}`, 0},
			"SELECT b FROM t":                 {`0: {"a":null,"b":null,"c":null,"twice":null}`, 1},
			"SELECT COUNT(*) FROM t":          {`0: {"a":null,"b":null,"c":null,"twice":null}`, 0},
		} {
			if got := read(t, table+query, []string{payload}, 1); !slices.Equal(got.rows, []string{want.row}) || len(got.rejects) != want.rejects {
				t.Errorf("%s, %s: got %q and the rejects %q", format, query, got.rows, got.rejects)
			}
		}
	}
}

func TestKeysMayMoveBetweenMessages(t *testing.T) {
	const job = "CREATE TABLE t (a INT, ab INT) WITH (" + overMQTT + "'format' = 'json'); SELECT * FROM t;"
	got := read(t, job, []string{`{"a":1,"ab":2}`, `{"ab":3,"a":4}`, `{"x":0, "ab" :5}`, `{"x":0, "a" :6}`, `{"\u0061":7}`, `{"\u0061"`, `{"a":8}`}, 7)
	want := []string{
		`0: {"a":1,"ab":2}`, `1: {"a":4,"ab":3}`, `2: {"a":null,"ab":5}`, `3: {"a":6,"ab":null}`, `4: {"a":7,"ab":null}`, `6: {"a":8,"ab":null}`,
	}
	if !slices.Equal(got.rows, want) || len(got.rejects) != 1 {
		t.Errorf("got %q and the rejects %q", got.rows, got.rejects)
	}
}

func TestPiecesDoNotEachHoldAHugeMessage(t *testing.T) {
	var columns []string
	for i := range 90 {
		columns = append(columns, fmt.Sprint("c", i, " DOUBLE"))
	}
	reader, _ := newReader(t, "CREATE TABLE t ("+strings.Join(columns, ", ")+") WITH ("+overMQTT+"'format' = 'json'); SELECT * FROM t;", nil)
	heap := func() int {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int(stats.HeapAlloc)
	}
	payload := []byte("[" + strings.Repeat("{},", 5500) + "{}]") // about 5 MiB of rows
	before, most, rows := heap(), 0, 0
	reader.Read(slices.Repeat([]connectors.Message{{Payload: payload, Size: len(payload)}}, 8), 0, func(b *column.Batch) {
		most, rows = max(most, heap()-before), rows+b.Len
	})
	if most > 16<<20 || rows != 8*5501 {
		t.Errorf("%d rows took %d bytes at a time", rows, most)
	}
}
