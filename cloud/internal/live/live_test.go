package live

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/wake"
)

func TestEditsLeadToTheNewRows(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	list := func(kinds int) (rows []string) {
		for range random.IntN(12) {
			rows = append(rows, fmt.Sprint(random.IntN(kinds)))
		}
		return rows
	}
	for round := range 5000 {
		old, current := list(2+round%20), list(2+round%20)
		rows, e := slices.Clone(old), diff(old, current)
		for _, place := range slices.Backward(e.removed) {
			rows = slices.Delete(rows, place, place+1)
		}
		for _, place := range e.added {
			rows = slices.Insert(rows, place, current[place])
		}
		if !slices.Equal(rows, current) {
			t.Fatalf("%v lead from %v to %v, and not to %v", e, old, rows, current)
		}
	}
	if e := diff(strings.Split("abcdefg", ""), strings.Split("fabXdeh", "")); fmt.Sprint(e) != "{[2 5 6] [0 3 6]}" {
		t.Errorf("more is sent than has changed: %v", e)
	}
}

var errStopped = errors.New("stopped")

// counter is a query whose one value is its input.
type counter struct {
	input   wake.Level
	runs    atomic.Int64
	stopped atomic.Bool
	rows    int
}

func (c *counter) Run(context.Context) (Result, error) {
	if c.runs.Add(1); c.stopped.Load() {
		return Result{}, errStopped
	}
	fields := []column.Field{{Name: "n", Type: column.Type{Kind: column.Int}}}
	rows := column.NewBatch(fields)
	for ; rows.Len < max(1, c.rows); rows.Len++ {
		rows.Columns[0].AppendInt(int64(c.input.Value()))
	}
	return Result{Columns: fields, Rows: rows, Input: c.input.Value() + 1}, nil
}

func (c *counter) Await(ctx context.Context, input uint64) { _ = c.input.Await(ctx, input) }
func (c *counter) Passes(err error) bool                   { return errors.Is(err, errStopped) }

type slowClient struct {
	*httptest.ResponseRecorder
	pause time.Duration
}

func (s slowClient) Flush() { time.Sleep(s.pause) }

// follow returns what gives all that a client has got, once it has listened for a minute.
func follow(t *testing.T, h *Hub, q Query, pause time.Duration) func() string {
	s, err := h.Subscribe(q, time.Second)
	if err != nil {
		t.Fatal(err)
	}
	got := make(chan string, 1)
	go func() {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		client := slowClient{httptest.NewRecorder(), pause}
		err := s.Send(ctx, NewEvents(client, "json"), func() error { return nil })
		s.Close()
		got <- client.Body.String() + err.Error()
	}()
	synctest.Wait()
	return func() string { return <-got }
}

func TestSubscribersShareAQueryThatRunsOnlyAfterInputs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h, q := NewHub(), &counter{}
		quick, slow := follow(t, h, q, 0), follow(t, h, q, 20*time.Second)
		for input := range uint64(50) {
			time.Sleep(97 * time.Millisecond)
			q.input.Raise(input + 1)
		}
		all, few := quick(), slow()
		if runs := q.runs.Load(); runs != 6 || strings.Count(all, "event: change") != 5 || strings.Count(all, ":\n\n") != 3 {
			t.Errorf("%d runs gave\n%s", runs, all)
		}
		if strings.Count(few, "event: change") != 1 || !strings.Contains(few, `{"removed":[{"at":0,"row":[0]}],"added":[{"at":0,"row":[50]}]}`) {
			t.Errorf("the slow client got\n%s", few)
		}
		if h.Subscribers() != 0 || len(h.feeds) != 0 {
			t.Error("something is left")
		}
	})
}

func TestPassingTroubleIsToldAndOutlasted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := &counter{}
		got := follow(t, NewHub(), q, 0)
		q.stopped.Store(true)
		q.input.Raise(1)
		time.Sleep(5 * time.Second)
		q.stopped.Store(false)
		const want = `data: {"removed":[],"added":[],"problem":"stopped"}` + "\n\nevent: change\n" + `data: {"removed":[{"at":0,"row":[0]}],"added":[{"at":0,"row":[1]}]}`
		if all := got(); !strings.Contains(all, want) || strings.Count(all, "stopped") != 1 {
			t.Error(all)
		}
	})
}

func TestTextTakesBackItsRowsWhenTheColumnsChange(t *testing.T) {
	q, client := &counter{}, httptest.NewRecorder()
	events := NewEvents(client, "csv")
	var sent *version
	for _, name := range []string{"n", "m"} {
		result, _ := q.Run(t.Context())
		result.Columns[0].Name = name
		newest, err := sent.next(result)
		if err = errors.Join(err, events.update(sent, newest)); err != nil {
			t.Fatal(err)
		}
		sent = newest
	}
	if got := client.Body.String(); !strings.Contains(got, `"text":"-,0\n_op,m\n+,0\n"`) {
		t.Error(got)
	}
}

func TestLimits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := NewHub()
		if got := follow(t, h, &counter{rows: maxRows + 1}, 0)(); got != ErrTooLarge.Error() {
			t.Errorf("%.200s", got)
		}
		shared := &counter{}
		for limit, query := range map[int]func() Query{maxSubscribers: func() Query { return shared }, maxFeeds: func() Query { return &counter{} }} {
			var open []*Subscription
			for s, err := h.Subscribe(query(), time.Second); err == nil && len(open) <= limit; s, err = h.Subscribe(query(), time.Second) {
				open = append(open, s)
			}
			if len(open) != limit {
				t.Errorf("%d were taken, and not %d", len(open), limit)
			}
			for _, s := range open {
				s.Close()
			}
		}
	})
}
