package cloud

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestEveryRouteRefusesTheTokensThatItShould(t *testing.T) {
	s := loadSpec(t)
	simulateAPI(t, func(t *testing.T, r *rig) {
		for _, pattern := range firstExamples { // so that there is something to delete
			s.runExample(r, pattern)
		}
		reader, revoked, expired := r.newToken("reader", readOnly, ""), r.newToken("gone", admin, ""), r.newToken("old", admin, "1s")
		r.expect(200, revoked, "DELETE", "tokens/gone", nil)
		time.Sleep(time.Second)
		strangers := map[string]string{"missing": "", "wrong": rootToken + "x", "forged": tokenPrefix + "AAAAAAAAAAAAAAAAAAAAAAAAAA", "revoked": revoked, "expired": expired}

		written := func() (records []uint64) {
			for _, name := range []string{"catalog", "intake"} {
				stream, err := r.config.Store.Stream(t.Context(), name)
				must(t, err)
				extent, err := stream.Extent(t.Context())
				must(t, err)
				records = append(records, extent.Last)
			}
			return records
		}
		before := written()
		var open, readable []string
		for _, route := range r.routes() {
			try := func(kind, token string, refusal int) {
				response := r.send(token, s.example(route.pattern))
				refused := response.Code == http.StatusUnauthorized || response.Code == http.StatusForbidden
				if s.check(route.pattern, response); refused != (refusal != 0) || refused && response.Code != refusal {
					t.Errorf("%s answers a %s token with %d: %s", route.pattern, kind, response.Code, response.Body)
				}
				if (response.Header().Get("WWW-Authenticate") != "") != (refusal == http.StatusUnauthorized) {
					t.Errorf("%s answers a %s token with the headers %v", route.pattern, kind, response.Header())
				}
			}
			switch route.role {
			case anyone:
				try("missing", "", 0)
				open = append(open, route.pattern)
				continue
			case readOnly:
				try("read-only", reader, 0)
				readable = append(readable, route.pattern)
			default:
				try("read-only", reader, http.StatusForbidden)
			}
			for kind, token := range strangers {
				try(kind, token, http.StatusUnauthorized)
			}
		}
		if after := written(); !slices.Equal(before, after) {
			t.Errorf("the store went from %v to %v", before, after)
		}
		// A route that is given too low a role must not pass for that very reason.
		for _, pattern := range open {
			if !strings.HasPrefix(pattern, "GET ") || strings.Contains(pattern, "/api/") {
				t.Errorf("%s is open to anyone", pattern)
			}
		}
		for _, pattern := range readable {
			if strings.HasSuffix(pattern, "/backup") || !strings.HasPrefix(pattern, "GET ") && !slices.Contains(readingPosts, pattern) {
				t.Errorf("%s is open to read-only tokens", pattern)
			}
		}
	})
}

var readingPosts = []string{"POST /api/v1/query", "POST /api/v1/subscribe"}

func TestStrangersCannotTellWhichRoutesExist(t *testing.T) {
	simulateAPI(t, func(t *testing.T, r *rig) {
		known := r.send("", newRequest(t, "POST", "/api/v1/query", nil))
		for _, target := range []string{"GET /api/v1/query", "PUT /api/v1/nothing", "OPTIONS /api/v1/tokens", "GET /debug/pprof/", "POST /readyz"} {
			method, path, _ := strings.Cut(target, " ")
			if got := r.send("", newRequest(t, method, path, nil)); fmt.Sprint(got.Code, got.Header(), got.Body) != fmt.Sprint(known.Code, known.Header(), known.Body) {
				t.Errorf("%s answers %d, %v, %s", target, got.Code, got.Header(), got.Body)
			}
		}
		r.expect(404, rootToken, "GET", "nothing", nil)
	})
}

func TestTokens(t *testing.T) {
	simulateAPI(t, func(t *testing.T, r *rig) {
		ops := r.newToken("ops", admin, "2d")
		r.expect(200, ops, "POST", "tokens", object{"name": "grafana"})
		r.expect(409, ops, "POST", "tokens", object{"name": "grafana", "role": "admin"})
		for _, wrong := range []object{{"name": startToken}, {"name": "a", "role": "anyone"}, {"name": "a", "expires": "0"}, {"name": "a", "expires": "soon"}, {}} {
			r.expect(400, ops, "POST", "tokens", wrong)
		}
		r.expect(400, ops, "DELETE", "tokens/"+startToken, nil)
		mistaken := r.expect(404, ops, "DELETE", "tokens/"+ops, nil)
		r.expect(200, ops, "DELETE", "tokens/ops", nil)
		r.expect(200, rootToken, "DELETE", "tokens/ops", nil)
		r.expectRows("SELECT name, role, state, created_by, expires_at FROM _tokens",
			"(start-up),admin,active,,", "grafana,read-only,active,ops,", "ops,admin,revoked,(start-up),2000-01-03T00:00:00Z")

		again := r.newToken("ops", readOnly, "")
		r.expect(401, ops, "GET", "whoami", nil)
		if got := r.expect(200, again, "GET", "whoami", nil); got != `{"name":"ops","role":"read-only"}`+"\n" {
			t.Errorf("whoami says %s", got)
		}
		for _, sql := range []string{"SELECT * FROM _tokens", "SELECT name FROM _gateways WHERE name IN (SELECT who FROM _audit)", "SELECT 1 FROM _nodes, _audit"} {
			r.expect(403, again, "POST", "query", object{"sql": sql})
			r.expect(403, again, "POST", "subscribe", object{"sql": sql})
		}
		events, err := r.catalog.Events(t.Context(), 0, r.catalog.Sequence())
		must(t, err)
		shown := mistaken + r.expect(200, rootToken, "POST", "query", object{"sql": "SELECT * FROM _audit"})
		for _, event := range events {
			shown += fmt.Sprint(event.Token)
		}
		if strings.Contains(shown, ops) || strings.Contains(shown, again) {
			t.Errorf("a token is in %s", shown)
		}
	})
}

func TestStartUpToken(t *testing.T) {
	simulateAPI(t, func(t *testing.T, r *rig) {
		reader, config := r.newToken("reader", readOnly, ""), r.config
		r.Close()
		// The client reads the same variable, so it may hold any token.
		config.Store, config.Token = r.bareStore, reader
		c, err := Open(t.Context(), config)
		if err == nil {
			c.Close()
			t.Fatal("a read-only token has become the start-up admin token")
		} else if !strings.Contains(err.Error(), "unset BLINKLIST_TOKEN") || strings.Contains(err.Error(), reader) {
			t.Errorf("got %v", err)
		}
		config.Token = rootToken + "\n" // as a secret that was made with echo has it
		c, err = Open(t.Context(), config)
		must(t, err)
		defer c.Close()
		r.handler = c.Handler()
		r.expect(200, rootToken, "GET", "whoami", nil)
	})
}

func TestAuditLog(t *testing.T) {
	simulateAPI(t, func(t *testing.T, r *rig) {
		ops, reader := r.newToken("ops", admin, ""), r.newToken("reader", readOnly, "")
		r.expect(200, ops, "POST", "settings", object{"labels": object{"site": "mill"}, "settings": object{"when_full": "shed"}})
		r.expect(404, ops, "DELETE", "gateways/south", nil)
		r.expect(200, reader, "POST", "query", object{"sql": "SELECT * FROM _jobs"})
		r.audit(t.Context(), "gateway joined", "%s", "north")
		r.expect(200, ops, "GET", "backup", nil)
		r.expect(403, reader, "DELETE", "gateways/south", nil)
		r.expectRows("SELECT who, address, action, detail, outcome, status, SUBSTRING(problem, 1, 19) FROM _audit",
			`(start-up),192.0.2.1:1234,POST /api/v1/tokens,"admin token ops, expires: never",done,200,`,
			`(start-up),192.0.2.1:1234,POST /api/v1/tokens,"read-only token reader, expires: never",done,200,`,
			"ops,192.0.2.1:1234,POST /api/v1/settings,set [when-full=shed] for site=mill,done,200,",
			"ops,192.0.2.1:1234,DELETE /api/v1/gateways/south,,failed,404,there is no gateway",
			"(cloud),,gateway joined,north,done,,",
			"ops,192.0.2.1:1234,GET /api/v1/backup,,done,200,",
			"reader,192.0.2.1:1234,DELETE /api/v1/gateways/{name},,refused,403,the token reader is")

		for range refusalBurst + 500 {
			r.expect(401, "guess", "GET", "whoami", nil)
		}
		r.expect(403, reader, "GET", "backup", nil)
		time.Sleep(refusalInterval)
		r.expect(401, "guess", "GET", "whoami", nil)
		r.expectRows("SELECT status, COUNT(*), MAX(detail) FROM _audit WHERE outcome = 'refused' GROUP BY status ORDER BY 1",
			fmt.Sprintf("401,%d,after 500 more refusals that were not recorded", refusalBurst+1), "403,2,")
	})
}

func TestResultsThatWaitForTheirClientsAreBounded(t *testing.T) {
	simulateAPI(t, func(t *testing.T, r *rig) {
		query := object{"sql": "SELECT * FROM _nodes"}
		must(t, r.queries.printing.Acquire(t.Context(), maxPrintingBytes))
		r.expect(503, rootToken, "POST", "query", query)
		r.queries.printing.Release(maxPrintingBytes)
		r.expect(200, rootToken, "POST", "query", query)
		if !r.queries.printing.TryAcquire(maxPrintingBytes) {
			t.Error("a result that was sent is still counted")
		}
	})
}
