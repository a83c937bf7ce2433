package cloud

import (
	"context"
	"encoding/json"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/blinklist/blinklist/cloud/internal/catalog"
	"github.com/blinklist/blinklist/connectors/standard"
	"github.com/blinklist/blinklist/internal/disk"
	"github.com/blinklist/blinklist/internal/host"
	"github.com/blinklist/blinklist/internal/netsim"
	"github.com/blinklist/blinklist/internal/streamlog"
)

const rootToken = "the-start-up-admin-token"

// rig is a node in simulated time.
type rig struct {
	*Cloud
	t       *testing.T
	handler http.Handler
	skew    *atomic.Int64
}

func simulateAPI(t *testing.T, test func(*testing.T, *rig)) {
	synctest.Test(t, func(t *testing.T) {
		machine := &host.Host{Disk: disk.NewMemory(), Random: host.Real().Random, LookupEnv: func(string) (string, bool) { return "", false }}
		var skew atomic.Int64
		machine.Wall = func() time.Time { return time.Now().Add(time.Duration(skew.Load())) }
		netsim.New(1).PlugCloud(machine)
		c, err := Open(t.Context(), Config{
			Dir: "/cloud", Token: rootToken, Host: machine, Store: &streamlog.Memory{}, Connectors: standard.Connectors(),
			Log: slog.New(slog.NewTextHandler(t.Output(), nil)),
		})
		must(t, err)
		defer c.Close()
		test(t, &rig{c, t, c.Handler(), &skew})
	})
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// send hangs up on a route that is still open after some seconds.
func (r *rig) send(token string, request *http.Request) *httptest.ResponseRecorder {
	ctx, cancel := context.WithTimeout(r.t.Context(), 5*time.Second)
	defer cancel()
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	response := httptest.NewRecorder()
	r.handler.ServeHTTP(response, request.WithContext(ctx))
	return response
}

func newRequest(t *testing.T, method, path string, body any) *http.Request {
	var content io.Reader
	if body != nil {
		data, err := json.Marshal(body)
		must(t, err)
		content = strings.NewReader(string(data))
	}
	request := httptest.NewRequestWithContext(t.Context(), method, path, content)
	request.Header.Set("Content-Type", "application/json")
	return request
}

type object = map[string]any

// expect returns the answer's body.
func (r *rig) expect(status int, token, method, path string, body any) string {
	r.t.Helper()
	response := r.send(token, newRequest(r.t, method, "/api/v1/"+path, body))
	if response.Code != status {
		r.t.Fatalf("%s %s answers %d, and not %d: %s", method, path, response.Code, status, response.Body)
	}
	return response.Body.String()
}

func (r *rig) newToken(name string, role role, expires string) string {
	r.t.Helper()
	var made struct{ Token string }
	must(r.t, json.Unmarshal([]byte(r.expect(200, rootToken, "POST", "tokens", object{"name": name, "role": role, "expires": expires})), &made))
	return made.Token
}

func (r *rig) expectRows(sql string, want ...string) {
	r.t.Helper()
	_, got, _ := strings.Cut(r.expect(200, rootToken, "POST", "query", object{"sql": sql, "format": "csv"}), "\n")
	if got = strings.TrimSuffix(got, "\n"); got != strings.Join(want, "\n") {
		r.t.Fatalf("%s\ngot:\n%s\nwant:\n%s", sql, got, strings.Join(want, "\n"))
	}
}

// joinNorth stands in for a gateway that uses its invitation.
func (r *rig) joinNorth() {
	must(r.t, r.change(r.t.Context(), func(s *catalog.State) (*catalog.Event, error) {
		return &catalog.Event{Joined: &catalog.Joined{Gateway: s.Named["north"], KeyHash: "key"}}, nil
	}))
}
