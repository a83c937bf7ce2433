package feed

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/blinklist/blinklist/connectors"
)

func expect(t *testing.T, f *Feed, from time.Time, duration time.Duration, want ...string) {
	t.Helper()
	var got []string
	for message := range f.Messages(from, duration) {
		got = append(got, fmt.Sprintf("%v %s %s", message.At, message.Topic, message.Payload))
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestFileSortedByDeviceIsReplayedByTime(t *testing.T) {
	f := open(t, "", "{file: <gateway>.csv, topic: csv/<field site>/<field name>}", map[string]string{"g-2.csv": "", "g-1.csv": `# an export
ts,site,name
never,north,a
2026-03-01 00:00:00,north,a
2026-03-01 00:02:00,north,a
cut sh
,,
2026-03-01 00:00:00,,b/2
2026-03-01 00:01:00,south,"b
c"
`})
	first, last, ok := f.Span()
	if !ok || !first.Equal(start) || last.Sub(first) != 2*time.Minute || f.Length() != 0 || f.Count(time.Minute) != 4 {
		t.Errorf("the span is %v to %v, the length %v and the count %d", first, last, f.Length(), f.Count(time.Minute))
	}
	expect(t, f, first, last.Sub(first),
		"0s csv/north/a ts,site,name\nnever,north,a",
		"0s csv/north/a ts,site,name\n2026-03-01 00:00:00,north,a",
		"0s csv/_/b_2 ts,site,name\n2026-03-01 00:00:00,,b/2",
		"1m0s csv/south/b_c ts,site,name\n2026-03-01 00:01:00,south,\"b\nc\"",
		"2m0s csv/north/a ts,site,name\n2026-03-01 00:02:00,north,a",
		"2m0s csv/_/_ ts,site,name\ncut sh")
	notes := strings.Join(f.Notes(start.Add(time.Second), time.Minute), "\n")
	if !strings.Contains(notes, "before the start: 3 of 6") || !strings.Contains(notes, "after the end: 2 of 6") {
		t.Errorf("the notes are %q", notes)
	}
}

func TestEachFileOfAFolderHasItsOwnHeader(t *testing.T) {
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	if _, err := packer.Write([]byte("\ufeffts,name\r\nx,a\r\n")); err != nil || packer.Close() != nil {
		t.Fatal(err)
	}
	f := open(t, "", "{file: all, topic: csv/a, every: 1m, from: 1h}", map[string]string{
		"all/1.csv.gz": packed.String(), "all/2.csv": "only,words\nand,more\n", "all/3/4.csv": "name,ts\nb,y\n",
	})
	if _, _, ok := f.Span(); ok || f.Length() != 64*time.Minute {
		t.Errorf("the length is %v, and there is a span: %v", f.Length(), ok)
	}
	expect(t, f, start, f.Length(), "1h0m0s csv/a ts,name\nx,a", "1h1m0s csv/a only,words", "1h2m0s csv/a and,more", "1h3m0s csv/a name,ts\nb,y")
}

func TestStrayTimesDoNotStretchTheRun(t *testing.T) {
	f := open(t, "", "{file: f, topic: json/a}", map[string]string{"f": `{"ts":"2026-03-01 00:00:00"}
{"ts":"2099-01-01 00:00:00"}
{"ts":"2026-03-02 00:00:00"}
{"ts":"1970-01-01 00:00:07"}
{"ts":"2026-03-03 00:00:00"}`})
	first, last, _ := f.Span()
	expect(t, f, first, last.Sub(first),
		`0s json/a {"ts":"2026-03-01 00:00:00"}`, `0s json/a {"ts":"2099-01-01 00:00:00"}`,
		`24h0m0s json/a {"ts":"2026-03-02 00:00:00"}`, `24h0m0s json/a {"ts":"1970-01-01 00:00:07"}`,
		`48h0m0s json/a {"ts":"2026-03-03 00:00:00"}`)
	want := []string{
		"f: left out, as after the end: 1 of 5 records",
		"f: published with the record before, as the event time is far from all the rest: 2 of 5 records",
	}
	if diff := cmp.Diff(want, f.Notes(first, 30*time.Hour)); diff != "" {
		t.Error(diff)
	}
}

func TestSparseTimesAreNoStrays(t *testing.T) {
	var times []int64
	for month := range 8 {
		times = append(times, start.AddDate(0, month, 0).UnixMicro())
	}
	if kept := withoutStrays(times); !slices.Equal(kept, times) {
		t.Errorf("kept %d of %d monthly readings", len(kept), len(times))
	}
}

func TestFileWithAnOversizedRecord(t *testing.T) {
	long := `{"name":"` + strings.Repeat("x", connectors.MaxPayloadBytes) + `"}`
	f := open(t, "", "{file: f, topic: json/a, every: 1s}", map[string]string{"f": "{}\n" + long})
	if got := slices.Collect(f.Messages(start, time.Hour)); len(got) != 2 || len(got[1].Payload) != len(long) {
		t.Errorf("got %d messages, or the long one is not as long as it was", len(got))
	}
}

func TestGatewaysShareTheLimit(t *testing.T) {
	_, err := tryOpen(t, "- {name: h, count: 998, data: {file: f, topic: json/a, every: 1s}}", "{file: f, topic: json/a, every: 1s}",
		map[string]string{"f": strings.Repeat(`{"name":"`+strings.Repeat("x", 100_000)+"\"}\n", 11)})
	if err == nil || !strings.Contains(err.Error(), "s.yaml:3: f is larger than the 1.0 MiB that g-1 has for it") {
		t.Errorf("got %v", err)
	}
}
