package opensearch

import (
	"cmp"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/blinklist/blinklist/connectors"
)

// These tests script the answers that a real server can't be made to give. test/system has the real one.

func write(t *testing.T, options connectors.Options, ids ...string) ([]connectors.Refusal, error) {
	t.Helper()
	options["index"] = "i"
	s, err := newSink(connectors.Config{Options: options, Dial: new(net.Dialer).DialContext})
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = s.Close() }()
	var rows []connectors.Row
	for _, id := range ids {
		rows = append(rows, connectors.Row{ID: id, Payload: []byte("{}")})
	}
	return s.Write(t.Context(), rows)
}

func items(statuses ...int) string {
	types := map[int]string{400: "document_parsing_exception", 429: "rejected_execution_exception", 503: "unavailable_shards_exception"}
	var all []string
	for _, status := range statuses {
		failure := "null"
		if types[status] != "" {
			failure = fmt.Sprintf(`{"type":%q,"reason":"because"}`, types[status])
		}
		all = append(all, fmt.Sprintf(`{"create":{"status":%d,"error":%s}}`, status, failure))
	}
	return `{"items":[` + strings.Join(all, ",") + "]}"
}

func TestOnlyWhatWasTurnedAwayIsSentAgain(t *testing.T) {
	answers, bodies := []string{items(201, 429, 400, 503), "", items(201, 503), items(201)}, make(chan string, 4)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		answer := answers[len(bodies)]
		body, _ := io.ReadAll(r.Body)
		if bodies <- string(body); answer == "" {
			w.WriteHeader(http.StatusTooManyRequests)
		}
		_, _ = io.WriteString(w, answer)
	}))
	defer server.Close()
	refusals, err := write(t, connectors.Options{"hosts": server.URL}, "a", "b", "c", "d")
	if want := []connectors.Refusal{{Row: 2, Reason: "document_parsing_exception: because"}}; err != nil || !slices.Equal(refusals, want) {
		t.Fatalf("the write gave %v and the error %v", refusals, err)
	}
	for _, ids := range []string{"abcd", "bd", "bd", "d"} {
		want := ""
		for _, id := range ids {
			want += fmt.Sprintf(`{"create":{"_index":"i","_id":"%c"}}`+"\n{}\n", id)
		}
		if got := <-bodies; got != want {
			t.Errorf("got:\n%swant:\n%s", got, want)
		}
	}
}

func TestFailuresNameTheWayOut(t *testing.T) {
	for _, c := range []struct {
		status      int
		body, words string
	}{
		{200, items(429), "can't take rows now: 429 Too Many Requests: rejected_execution_exception"},
		{200, "<html>", "not that of a bulk request"},
		{200, items(201, 201), "not that of a bulk request"},
		{302, "", "check that 'hosts'"},
		{400, `{"error":"no handler found"}`, "check that 'hosts'"},
		{401, "Unauthorized", "check 'username' and 'password'"},
		{403, `{"error":{"type":"security_exception","reason":"no permissions"}}`, "no permissions; let the user"},
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(c.status)
			_, _ = io.WriteString(w, c.body)
		}))
		refusals, err := write(t, connectors.Options{"hosts": strings.Replace(server.URL, "//", "//u:s3cret@", 1)}, "a")
		if server.Close(); refusals != nil || err == nil || !strings.Contains(err.Error(), c.words) || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("%d %s gave %v and the error %v", c.status, c.body, refusals, err)
		}
	}
}

func TestSignsInOverTLSAtAHostThatWorks(t *testing.T) {
	requests := make(chan string, 1)
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		requests <- fmt.Sprint(r.URL.Path, " ", r.Header.Get("Authorization"), " ", strings.Contains(string(body), `"_type":"doc"`))
		_, _ = io.WriteString(w, items(201))
	}))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	broken := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	defer broken.Close()
	if _, err := write(t, connectors.Options{"hosts": server.URL}, "a"); err == nil || !strings.Contains(err.Error(), "set 'tls.ca-file'") {
		t.Fatalf("an unknown authority gave %v", err)
	}
	authority := filepath.Join(t.TempDir(), "ca.pem")
	if err := os.WriteFile(authority, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600); err != nil {
		t.Fatal(err)
	}
	for want, options := range map[string]connectors.Options{
		"/_bulk Basic dTpw false":     {"username": "u", "password": "p"},
		"/search/_bulk ApiKey k true": {apiKeyOption: "k", prefixOption: "/search/", typeOption: "doc"},
	} {
		options["hosts"], options["tls.ca-file"] = broken.URL+";"+server.URL, authority
		if _, err := write(t, options, "a"); err != nil {
			t.Fatal(err)
		}
		if got := <-requests; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestTablesThatDoNotFit(t *testing.T) {
	for _, c := range []struct {
		options connectors.Options
		column  connectors.Column
		words   string
	}{
		{options: connectors.Options{"index": "${INDEX}-{ts|yyyy.MM.dd}"}},
		{options: connectors.Options{"index": "Readings"}, words: "lower case"},
		{options: connectors.Options{"index": "r-{ts|HH:mm}"}, words: "none of"},
		{options: connectors.Options{"index": "r-{now()|yyyy}"}, words: "names no column"},
		{options: connectors.Options{"index": "r", "username": "u"}, words: "both"},
		{options: connectors.Options{"index": "r"}, column: connectors.Column{Name: "_id"}, words: "rename"},
		{options: connectors.Options{"index": "r"}, column: connectors.Column{Type: "ROW", Fields: make([]connectors.Column, 1), Key: true}, words: "PRIMARY KEY"},
	} {
		_, err := guarantee(connectors.Config{Options: c.options, Columns: []connectors.Column{{Name: "ts", Type: "TIMESTAMP"}, c.column}})
		if !strings.Contains(fmt.Sprint(err), cmp.Or(c.words, "<nil>")) {
			t.Errorf("%v gave the error %v", c, err)
		}
	}
}
