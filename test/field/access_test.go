package field

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

func (n *node) request(ctx context.Context, to http.ResponseWriter, token, method, path, body string) {
	request := httptest.NewRequestWithContext(ctx, method, "/api/v1/"+path, strings.NewReader(body))
	request.Header.Set("Authorization", "Bearer "+token)
	n.Handler().ServeHTTP(to, request)
}

func (n *node) call(token, method, path, body string) *httptest.ResponseRecorder {
	response := httptest.NewRecorder()
	n.request(n.cluster.t.Context(), response, token, method, path, body)
	return response
}

func (c *cluster) startToken() string {
	token, err := c.nodes[0].disk.Read("/cloud/admin.token", 0)
	c.must(err)
	return strings.TrimSpace(string(token))
}

func (c *cluster) newToken(name string) string {
	var made struct{ Token string }
	c.must(json.Unmarshal(c.nodes[0].call(c.startToken(), "POST", "tokens", `{"name":"`+name+`"}`).Body.Bytes(), &made))
	return made.Token
}

// subscriber applies events as docs/api.md says.
type subscriber struct {
	*httptest.ResponseRecorder
	mutex sync.Mutex
	rows  []string
	end   string
}

func (n *node) subscribe(token, sql string) *subscriber {
	s := &subscriber{ResponseRecorder: httptest.NewRecorder()}
	go n.request(n.cluster.t.Context(), s, token, "POST", "subscribe", fmt.Sprintf(`{"sql":%q}`, sql))
	return s
}

func (s *subscriber) Flush() {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	name, data, _ := strings.Cut(string(s.Body.Next(s.Body.Len())), "\ndata: ")
	var event struct {
		Rows           []json.RawMessage
		Removed, Added []struct {
			At  int
			Row json.RawMessage
		}
		Error string
	}
	_ = json.Unmarshal([]byte(data), &event) // a heartbeat has none
	if s.end += event.Error; name == "event: result" {
		s.rows = nil
	}
	for _, row := range event.Rows {
		s.rows = append(s.rows, string(row))
	}
	for _, edit := range slices.Backward(event.Removed) {
		s.rows = slices.Delete(s.rows, edit.At, edit.At+1)
	}
	for _, edit := range event.Added {
		s.rows = slices.Insert(s.rows, edit.At, string(edit.Row))
	}
}

func (f *fleet) awaitShown(want string, subscribers ...*subscriber) {
	f.t.Helper()
	for _, s := range subscribers {
		f.until(func() string {
			s.mutex.Lock()
			defer s.mutex.Unlock()
			if got := strings.Join(s.rows, "") + s.end; !strings.HasPrefix(got, want) {
				return fmt.Sprintf("a subscriber has %s, and not %s", got, want)
			}
			return ""
		})
	}
}

func TestSubscriptionsFollowAViewThroughEveryNode(t *testing.T) {
	simulateCluster(t, 1, 4, countAndSum, func(t *testing.T, c *cluster) {
		token, north, south := c.newToken("wall"), c.joinAll("north", ""), c.joinAll("south", "")
		var all []*subscriber
		for _, n := range c.nodes {
			all = append(all, n.subscribe(token, "SELECT total, _complete, _missing FROM minutes ORDER BY window_start"))
		}
		south.stop()
		north.measure(1<<53 + 1)
		c.pass(90 * time.Second)
		c.awaitShown(`["9007199254740993",false,["south"]]`, all...)

		first := c.owner("views-0")
		all = slices.Delete(all, slices.Index(c.nodes, first), slices.Index(c.nodes, first)+1)
		first.kill()
		south.start()
		south.measure(5)
		c.awaitShown(`["9007199254740993",true,[]]["5",`, all...)

		c.pass(90 * time.Second)
		c.must(c.cloud.RemoveJob(t.Context(), "job"))
		c.awaitShown(`["9007199254740993",true,[]]["5",true,[]]query:1:`, all...)
	})
}

func TestRevokedTokenWorksOnNoNodeHoweverFarBehind(t *testing.T) {
	simulateCluster(t, 1, 1, countAndSum, func(t *testing.T, c *cluster) {
		root, token, behind := c.startToken(), c.newToken("leaked"), c.nodes[2]
		if behind == c.owner("views-0") {
			behind = c.nodes[1]
		}
		watching := behind.subscribe(token, "SELECT name FROM _gateways")
		c.pass(time.Second)

		catchUp := behind.lagBehindCatalog()
		c.nodes[0].call(root, "DELETE", "tokens/leaked", "")
		c.use(c.nodes[0]).cluster.prepare("after")
		if got := behind.call(token, "GET", "whoami", ""); got.Code != http.StatusServiceUnavailable {
			t.Errorf("a node that can't tell answers %d, %s", got.Code, got.Body)
		}
		fresh := c.newToken("fresh")
		time.AfterFunc(time.Second, catchUp)
		if got := behind.call(fresh, "GET", "whoami", ""); got.Code != http.StatusOK {
			t.Errorf("a new token gets %d, %s", got.Code, got.Body)
		}
		c.awaitShown("the token leaked is revoked", watching) // and no row before it
		for _, n := range c.nodes {
			if got := n.call(token, "GET", "whoami", ""); got.Code != http.StatusUnauthorized {
				t.Errorf("%s answers %d, %s", n.name, got.Code, got.Body)
			}
		}

		const log = "SELECT node, who, outcome FROM _audit WHERE status IS NOT NULL ORDER BY node, outcome"
		const want = "a,(start-up),done; a,(start-up),done; a,(start-up),done; a,leaked,refused; b,leaked,refused; c,leaked,refused"
		c.onEach(log, want)
		file := c.backup()
		for len(c.nodes) > 0 {
			c.nodes[0].kill()
		}
		c.restoreFile(file)
		c.expect(log, want)
		c.expect("SELECT name, state FROM _tokens", "(start-up),active; fresh,active; leaked,revoked")
	})
}
