package cloud

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/blinklist/blinklist/cloud/internal/catalog"
	"github.com/blinklist/blinklist/cloud/internal/cluster"
	"github.com/blinklist/blinklist/cloud/internal/worker"
	"github.com/blinklist/blinklist/internal/chain"
	"github.com/blinklist/blinklist/internal/history"
	"github.com/blinklist/blinklist/offload"
)

// maxHistoryWait keeps a wait within requestTimeout.
const maxHistoryWait = time.Minute

// HistoryRequest asks a gateway for a table's messages. From and To are times such as
// "2026-03-01T10:00:00Z" or "-2h". An empty To means now.
type HistoryRequest struct{ Gateway, Table, From, To string }

// RequestHistory queues a request, and returns its number. An equal one that is still open is not
// made again.
func (c *Cloud) RequestHistory(ctx context.Context, asked HistoryRequest) (number uint64, err error) {
	a, err := c.ask(ctx, question{Task: cluster.First, RequestHistory: &asked})
	return a.History.Number, err
}

func (t *viewTask) requestHistory(ctx context.Context, asked HistoryRequest) (number uint64, err error) {
	if asked.From == "" {
		return 0, refuse(http.StatusBadRequest, "give --from, as a time such as 2026-03-01T10:00:00Z or -2h")
	}
	within, err := history.ParseRange(asked.From, cmp.Or(asked.To, "now"), t.now())
	if err != nil {
		return 0, requestError{http.StatusBadRequest, err}
	}
	request, err := t.resolve(asked.Gateway, asked.Table)
	if err != nil {
		return 0, err
	}
	request.Fetch.ID, request.Fetch.From, request.Fetch.To = offload.QueryID(t.newID()), within.From, within.To
	errFull := refuse(http.StatusConflict, "there can be at most %d requests for history; see `blinklist history list`, and remove some", worker.MaxRequests)
	stopped := t.worker.ReadRunning(func(state *worker.State) {
		for _, r := range state.Requests {
			same := r.Fetch
			if same.ID = request.Fetch.ID; same == request.Fetch && r.Gateway == request.Gateway && r.EndedAt == 0 {
				number = r.Number
			}
		}
		if number == 0 && len(state.Requests) >= worker.MaxRequests {
			err = errFull
		}
	})
	if err = cmp.Or(stopped, err); number != 0 || err != nil {
		return number, err
	}
	err = t.change(ctx, func(fleet *catalog.State) (*catalog.Event, error) {
		request.Number = fleet.Requests + 1
		return &catalog.Event{Requested: &request}, nil
	})
	stopped = t.worker.ReadRunning(func(state *worker.State) {
		if err == nil && state.Request(request.Number) == nil { // another took the last place
			err = errFull
		}
	})
	return request.Number, cmp.Or(err, stopped)
}

// resolve finds a gateway, and a table by its name or as job.table.
func (c *Cloud) resolve(gateway, table string) (request catalog.Request, err error) {
	var jobs []offload.Job
	c.catalog.Read(func(fleet *catalog.State) {
		if member := fleet.Gateways[fleet.Named[gateway]]; member.KeyHash != "" {
			request.Gateway, jobs = member.ID, fleet.OfferFor(member).Jobs
		}
	})
	if request.Gateway == 0 {
		return request, refuse(http.StatusNotFound, "no gateway %.80q has joined; `blinklist gateway list` shows them all", gateway)
	}
	known, matches := map[string]bool{}, map[string]bool{}
	for _, job := range jobs {
		planned, err := chain.Plan(job)
		if err != nil {
			return request, err
		}
		for _, query := range planned.Queries {
			if query.Graph != nil || query.Source.IsReadByCloud() {
				continue
			}
			full := job.Name + "." + query.Source.Name
			if known[full] = true; table == full || table == query.Source.Name {
				matches[full], request.Version, request.Fetch = true, job.Version(), offload.Fetch{Job: job.ID, Table: query.Source.Name}
			}
		}
	}
	list := func(names map[string]bool) string {
		return cmp.Or(strings.Join(slices.Sorted(maps.Keys(names)), ", "), "none")
	}
	switch len(matches) {
	case 0:
		return request, refuse(http.StatusNotFound, "no job reads a table %.80q; known: %s", table, list(known))
	case 1:
		return request, nil
	default:
		return request, refuse(http.StatusBadRequest, "several jobs have a table %s; name one of %s", table, list(matches))
	}
}

func errNoRequest(number uint64) error {
	return refuse(http.StatusNotFound, "there is no request %d; `blinklist history list` shows them all", number)
}

// RemoveHistory calls off a request, and deletes its answer.
func (c *Cloud) RemoveHistory(ctx context.Context, number uint64) error {
	_, err := c.ask(ctx, question{Task: cluster.First, RemoveHistory: &number})
	return err
}

func (t *viewTask) removeHistory(ctx context.Context, number uint64) error {
	known := false
	if err := t.worker.ReadRunning(func(state *worker.State) { known = state.Request(number) != nil }); err != nil {
		return err
	} else if !known {
		return errNoRequest(number)
	}
	return t.change(ctx, func(*catalog.State) (*catalog.Event, error) { return &catalog.Event{RemovedRequest: number}, nil })
}

func (c *Cloud) serveRequestHistory(w http.ResponseWriter, r *http.Request) error {
	var request HistoryRequest
	if err := readRequest(w, r, &request); err != nil {
		return err
	}
	auditDetail(r, "table %s of %s, from %s to %s", request.Table, request.Gateway, request.From, request.To)
	number, err := c.RequestHistory(r.Context(), request)
	return reply(w, map[string]uint64{"number": number}, err)
}

func requestNumber(r *http.Request) (uint64, error) {
	number, err := strconv.ParseUint(strings.TrimPrefix(r.PathValue("number"), "_history_"), 10, 64)
	if err != nil {
		return 0, refuse(http.StatusBadRequest, "%.40q is not a request's number; `blinklist history list` shows them all", r.PathValue("number"))
	}
	return number, nil
}

func (c *Cloud) serveRemoveHistory(w http.ResponseWriter, r *http.Request) error {
	number, err := requestNumber(r)
	if err != nil {
		return err
	}
	return reply(w, struct{}{}, c.RemoveHistory(r.Context(), number))
}

// serveAwaitHistory answers when a request has ended, or the wait is over.
func (c *Cloud) serveAwaitHistory(w http.ResponseWriter, r *http.Request) error {
	number, err := requestNumber(r)
	if err != nil {
		return err
	}
	wait, err := time.ParseDuration(cmp.Or(r.URL.Query().Get("wait"), "0s"))
	if err != nil {
		return refuse(http.StatusBadRequest, "give the wait as a duration such as 30s")
	}
	a, err := c.ask(r.Context(), question{Task: cluster.First, AwaitHistory: &historyWait{number, min(wait, maxHistoryWait)}})
	if err != nil {
		return err
	}
	link := "offline"
	if c.sightings(r.Context(), a.History.Gateway)[a.History.Gateway].Node != "" {
		link = "connected"
	}
	return reply(w, map[string]string{"state": a.History.State, "table": a.History.Table, "gateway_state": link}, nil)
}

type historyWait struct {
	Number  uint64
	Longest time.Duration
}

// historyState is how far a request has come.
type historyState struct {
	Number, Gateway uint64
	State, Table    string
}

func (t *viewTask) awaitHistory(ctx context.Context, wait historyWait) (found historyState, err error) {
	ctx, cancel := context.WithTimeout(ctx, wait.Longest)
	defer cancel()
	_ = t.worker.Until(ctx, func(state *worker.State) bool { // the answer says how far it has come
		request := state.Request(wait.Number)
		if found = (historyState{}); request != nil {
			found = historyState{request.Number, request.Gateway, request.State(), request.Name()}
		}
		return request == nil || request.EndedAt != 0
	})
	if err = t.worker.Stopped(); err == nil && found.Number == 0 {
		err = errNoRequest(wait.Number)
	}
	return found, err
}
