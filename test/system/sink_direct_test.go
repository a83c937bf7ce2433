package system

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/blinklist/blinklist/connectors"
)

// lacksServer skips a test, or fails it in CI.
func lacksServer(t *testing.T, advice string) {
	if t.Helper(); os.Getenv("CI") != "" {
		t.Fatal(advice)
	}
	t.Skip(advice)
}

// runInto has `blinklist run` copy JSON Lines to a table with the same columns, and perhaps a key.
func runInto(t *testing.T, columns, key, options string, lines ...string) *process {
	if t.Helper(); key != "" {
		key = ", PRIMARY KEY (" + key + ") NOT ENFORCED"
	}
	return start(t, []string{}, "blinklist", "run", write(t, "job.sql", fmt.Sprintf(`
CREATE TABLE given (%[1]s) WITH ('connector' = 'filesystem', 'path' = '%[2]s', 'format' = 'json');
CREATE TABLE target (%[1]s%[3]s) WITH (%[4]s);
INSERT INTO target SELECT * FROM given`, columns, write(t, "given.jsonl", strings.Join(lines, "\n")), key, options)))
}

// directSink is a connector's sink, for rows that no job can be made to give at will.
type directSink struct {
	connectors.Sink
	t *testing.T
}

func openDirectly(t *testing.T, c connectors.Connector, options connectors.Options, columns ...connectors.Column) directSink {
	t.Helper()
	sink, err := c.Sink.New(connectors.Config{Identity: t.Name(), Options: options, Columns: columns, Dial: new(net.Dialer).DialContext})
	must(t, err)
	t.Cleanup(func() { _ = sink.Close() })
	return directSink{sink, t}
}

// refuses expects a write to succeed, with some words in the reason for each of some rows, and no other refusals.
func (s directSink) refuses(rows []connectors.Row, want map[int]string) {
	s.t.Helper()
	refusals, err := s.Write(s.t.Context(), rows)
	must(s.t, err)
	for _, r := range refusals {
		if words, wanted := want[r.Row]; !wanted || !strings.Contains(r.Reason, words) {
			s.t.Fatalf("row %d was refused: %s\nwant: %v", r.Row, r.Reason, want)
		}
	}
	if len(refusals) != len(want) {
		s.t.Fatalf("refused: %v\nwant: %v", refusals, want)
	}
}

// waits expects an error with some words, and no refusal.
func (s directSink) waits(rows []connectors.Row, words ...string) {
	s.t.Helper()
	refusals, err := s.Write(s.t.Context(), rows)
	if err == nil || refusals != nil {
		s.t.Fatalf("the write gave %v and the error %v", refusals, err)
	}
	contains(s.t, err.Error(), words...)
}

var keyAndValue = []connectors.Column{{Name: "k", Type: "STRING", Key: true}, {Name: "v", Type: "BIGINT"}}

// keyedRow is one of keyAndValue, whose value is its number.
func keyedRow(key string, number int64, change connectors.Change) connectors.Row {
	return connectors.Row{
		Number: number, Change: change, Values: []any{key, number}, Key: fmt.Appendf(nil, `{"k":%q}`, key), Payload: fmt.Appendf(nil, `{"k":%q,"v":%d}`, key, number),
	}
}

// callJSON returns the body of an answer, which must be a success.
func callJSON(t *testing.T, method, url, body string) []byte {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, url, strings.NewReader(body))
	must(t, err)
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	must(t, err)
	defer func() { _ = response.Body.Close() }()
	answer, err := io.ReadAll(response.Body)
	if must(t, err); response.StatusCode/100 != 2 {
		t.Fatalf("%s %s: %s\n%s", method, url, response.Status, answer)
	}
	return answer
}
