package prometheus

import (
	"cmp"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/klauspost/compress/snappy"

	"github.com/blinklist/blinklist/connectors"
)

// These tests script the answers that a real server can't be made to give. test/system has the real one.

func columnsOf(text string) (columns []connectors.Column) {
	for part := range strings.SplitSeq(text, ", ") {
		name, kind, _ := strings.Cut(part, " ")
		columns = append(columns, connectors.Column{Name: name, Type: kind})
	}
	return columns
}

func open(t *testing.T, status func(r *http.Request, message []byte) int) connectors.Sink {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		message, _ := snappy.Decode(nil, body)
		w.WriteHeader(status(r, message))
	}))
	t.Cleanup(server.Close)
	s, err := newSink(connectors.Config{Columns: columnsOf("k STRING, ts TIMESTAMP, v DOUBLE"), Dial: new(net.Dialer).DialContext, Options: connectors.Options{
		urlOption: server.URL + writePath + "?token=s3cret", "username": "u", "password": "s3cret", headerPrefix + "X-Scope-OrgID": "plant",
	}})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = s.Close() })
	return s
}

func rowsOf(keys ...string) (rows []connectors.Row) {
	for i, key := range keys {
		rows = append(rows, connectors.Row{Number: int64(i + 1), Values: []any{key, time.UnixMilli(int64(i)), 1.0}})
	}
	return rows
}

func TestWhatCanBeMendedIsNoRefusal(t *testing.T) {
	for status, words := range map[int]string{
		400: "with the right scheme", 401: "check 'username'", 404: "--web.enable-remote-write-receiver", 429: "samples now: 429", 500: "samples now: 500",
	} {
		refusals, err := open(t, func(*http.Request, []byte) int { return status }).Write(t.Context(), rowsOf("a", "b"))
		if refusals != nil || err == nil || !strings.Contains(err.Error(), words) || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("%d gave %v and the error %v", status, refusals, err)
		}
	}
}

func TestAServerThatTakesNoQueriesStillGetsTheGoodSamples(t *testing.T) {
	for _, status := range []int{400, 409, 413} {
		var taken atomic.Int64
		refusals, err := open(t, func(r *http.Request, message []byte) int {
			if _, password, _ := r.BasicAuth(); password != "s3cret" || r.Header.Get("X-Scope-OrgID") != "plant" || r.URL.Path != writePath {
				return http.StatusForbidden
			}
			if strings.Contains(string(message), "bad") {
				return status
			}
			taken.Add(int64(strings.Count(string(message), "good")))
			return http.StatusNoContent
		}).Write(t.Context(), rowsOf("good1", "good2", "bad", "good3", "good4"))
		if err != nil || len(refusals) != 1 || refusals[0].Row != 2 || !strings.Contains(refusals[0].Reason, "may be a repeat") || taken.Load() != 4 {
			t.Errorf("with %d, %d were taken, and the write gave %v and the error %v", status, taken.Load(), refusals, err)
		}
	}
}

func TestAnotherAttemptGoesOnWhereTheLastFailed(t *testing.T) {
	var requests atomic.Int64
	s := open(t, func(*http.Request, []byte) int {
		if requests.Add(1) == 2 {
			return http.StatusServiceUnavailable
		}
		return http.StatusNoContent
	})
	rows := rowsOf(make([]string, 2*requestSamples)...)
	_, first := s.Write(t.Context(), rows)
	if _, second := s.Write(t.Context(), rows); first == nil || second != nil || requests.Load() != 3 {
		t.Fatalf("%d requests gave %v, and then %v", requests.Load(), first, second)
	}
}

func TestTablesThatDoNotFit(t *testing.T) {
	for _, c := range []struct{ columns, option, value, words string }{
		{"ts TIMESTAMP, v INT", prefixOption, "${SITE}_", ""},
		{"ts TIMESTAMP, v INT", prefixOption, "air-", "only the letters"},
		{"v INT", "", "", "the table has 0"},
		{"a TIMESTAMP, b TIMESTAMP, v INT", "", "", "the table has 2"},
		{"a TIMESTAMP, b TIMESTAMP, v INT", timeOption, "b", ""},
		{"ts TIMESTAMP, k STRING, _complete BOOLEAN", "", "", "columns of numbers"},
		{"ts TIMESTAMP, pm2.5 DOUBLE", "", "", "rename column pm2.5"},
		{"ts TIMESTAMP, __name__ STRING, v INT", "", "", "rename column __name__"},
		{"ts TIMESTAMP, d DATE, v INT", "", "", "neither a label nor a metric"},
		{"ts TIMESTAMP, v INT", labelsOption, "[site]", "no column site"},
		{"ts TIMESTAMP, k STRING, v INT, w INT", nameOption, "k", "one name and one value"},
	} {
		_, err := guarantee(connectors.Config{Columns: columnsOf(c.columns), Options: connectors.Options{c.option: c.value}})
		if !strings.Contains(fmt.Sprint(err), cmp.Or(c.words, "<nil>")) {
			t.Errorf("%v gave the error %v", c, err)
		}
	}
}
