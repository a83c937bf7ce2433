package cloud

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/blinklist/blinklist/cloud/internal/cluster"
	"github.com/blinklist/blinklist/cloud/internal/replies"
	"github.com/blinklist/blinklist/cloud/internal/worker"
	"github.com/blinklist/blinklist/internal/streamlog"
	"github.com/blinklist/blinklist/offload"
	"github.com/blinklist/blinklist/statecodec"
)

// askAgain is the pause before a node that did not answer is asked again, unless the task moves first.
const askAgain = 200 * time.Millisecond

var (
	questionFormat = statecodec.Format{Kind: 'Q', Version: 1, MaxBytes: 4 * maxRequestBytes}
	answerFormat   = statecodec.Format{Kind: 'A', Version: 1, MaxBytes: 4 * maxResultBytes}

	errNotHere = errors.New("its node has yet to start it")
)

// question is for a task, wherever that runs. Between nodes it is JSON. Each may be asked twice.
type question struct {
	Task cluster.Task `json:"task,omitzero"`
	// After is a record of the task's stream that it must have taken first. That may be all that is asked.
	After uint64 `json:"after,omitempty"`

	Query    *selection       `json:"query,omitempty"`
	Page     *pageRequest     `json:"page,omitempty"`
	Figures  bool             `json:"figures,omitempty"`
	Bulletin *bulletinRequest `json:"bulletin,omitempty"`
	Piece    *pieceRequest    `json:"piece,omitempty"`
	Replies  *replies.Request `json:"replies,omitempty"`
	// Beyond is an input. The answer comes once the views run, and stand at another.
	Beyond *uint64 `json:"beyond,omitempty"`
	// Succeeds is a sink. The answer comes once none that it has replaced has rows left.
	Succeeds *worker.Successor `json:"succeeds,omitempty"`

	// These are for the first task.
	Apply          *application    `json:"apply,omitempty"`
	RequestHistory *HistoryRequest `json:"request_history,omitempty"`
	AwaitHistory   *historyWait    `json:"await_history,omitempty"`
	RemoveHistory  *uint64         `json:"remove_history,omitempty"`

	// Sightings is for a node, and has no Task.
	Sightings *uint64 `json:"sightings,omitempty"`
}

// answer has Taken, and the field that the question calls for.
type answer struct {
	// Taken is the last record of its stream that the task has taken.
	Taken     uint64                      `json:"taken,omitempty"`
	Result    *result                     `json:"result,omitempty"`
	Page      page                        `json:"page,omitzero"`
	Figures   map[offload.QueryID]figures `json:"figures,omitempty"`
	Bulletin  *worker.Bulletin            `json:"bulletin,omitempty"`
	Piece     offload.StatePiece          `json:"piece,omitzero"`
	Replies   replies.Batch               `json:"replies,omitzero"`
	Applied   Applied                     `json:"applied,omitzero"`
	History   historyState                `json:"history,omitzero"`
	Sightings map[uint64]sighting         `json:"sightings,omitempty"`

	// Between nodes, an error is its text and its HTTP status.
	Error   string `json:"error,omitempty"`
	Status  int    `json:"status,omitempty"`
	NotHere bool   `json:"not_here,omitempty"`
}

func viewsOf(partition int) cluster.Task {
	return cluster.Task{Kind: cluster.Views, Partition: partition}
}

// ask returns a task's answer. It outlasts a move of the task, but fails once this node is cut off.
func (c *Cloud) ask(ctx context.Context, q question) (answer, error) {
	for {
		placed, started := c.cluster.Changed.Wait(), c.tasks.changed.Wait()
		if err := c.unfit(); err != nil {
			return answer{}, err
		}
		a, err := c.callOwner(ctx, q)
		if !errors.Is(err, errNotHere) && !errors.Is(err, streamlog.ErrNoAnswer) {
			return a, err
		}
		select {
		case <-placed:
		case <-started:
		case <-time.After(askAgain):
		case <-ctx.Done():
			return a, fmt.Errorf("the task %s can't be reached: %w; `blinklist cluster status` shows how it fares", q.Task, err)
		case <-c.life.Done():
			return a, context.Cause(c.life)
		}
	}
}

// callOwner asks once, and gives up as soon as the task has moved.
func (c *Cloud) callOwner(ctx context.Context, q question) (answer, error) {
	owner := c.cluster.Owner(q.Task)
	if owner == c.cluster.Node {
		return c.answer(ctx, q)
	}
	calling, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		_ = c.cluster.Changed.Until(calling, func() bool { return c.cluster.Owner(q.Task) != owner })
		cancel()
	}()
	a, err := c.call(calling, owner, q)
	if err != nil && calling.Err() != nil {
		err = streamlog.ErrNoAnswer
	}
	return a, err
}

// askAlways is ask for the node's own duties, which wait while it is cut off.
func (c *Cloud) askAlways(ctx context.Context, q question) (answer, error) {
	for {
		a, err := c.ask(ctx, q)
		if !errors.Is(err, cluster.ErrCutOff) {
			return a, err
		}
		if err := c.cluster.Changed.Until(ctx, func() bool { return c.unfit() == nil }); err != nil {
			return a, err
		}
	}
}

func callAddress(node uint64) string { return fmt.Sprintf("n%016x", node) }

// call asks another node, once.
func (c *Cloud) call(ctx context.Context, node uint64, q question) (a answer, err error) {
	if node == 0 {
		return a, errNotHere
	}
	data, _ := json.Marshal(q) // strings and integers only
	request := c.framer.Append(nil, questionFormat, data)
	if len(data) > questionFormat.MaxBytes || len(request) > streamlog.MaxRequestBytes {
		return a, refuse(http.StatusRequestEntityTooLarge, "the request is over the limit of %d KiB, once compressed", streamlog.MaxRequestBytes>>10)
	}
	if data, err = c.config.Store.Call(ctx, callAddress(node), request); err != nil {
		return a, err
	}
	if data, _, err = c.framer.Read(data, answerFormat); err == nil {
		err = json.Unmarshal(data, &a)
	}
	switch {
	case err != nil: // as text, since it is not this node's stored data that is at fault
		return a, fmt.Errorf("another node's answer is unreadable: %s", err.Error())
	case a.NotHere:
		return a, errNotHere
	case a.Error != "":
		return a, requestError{a.Status, errors.New(a.Error)}
	}
	return a, nil
}

// serveCall answers another node.
func (c *Cloud) serveCall(ctx context.Context, request []byte) []byte {
	var q question
	var a answer
	data, _, err := c.framer.Read(request, questionFormat)
	if err == nil {
		decoder := json.NewDecoder(bytes.NewReader(data))
		decoder.DisallowUnknownFields() // what a later release asks must not be taken for something else
		err = decoder.Decode(&q)
	}
	if err == nil {
		a, err = c.answer(ctx, q)
	}
	if err == nil {
		if data, err = json.Marshal(a); len(data) > answerFormat.MaxBytes {
			err = errors.New("the answer is too large to pass between nodes; add a filter")
		}
	}
	if err != nil {
		data, _ = json.Marshal(answer{Error: err.Error(), Status: statusOf(err), NotHere: errors.Is(err, errNotHere)}) // strings and integers only
	}
	return c.framer.Append(nil, answerFormat, data)
}

// answer is for the tasks of this node.
func (c *Cloud) answer(ctx context.Context, q question) (a answer, err error) {
	if q.Sightings != nil {
		return answer{Sightings: c.ownSightings(*q.Sightings)}, nil
	}
	t := c.tasks.get(q.Task)
	if t == nil {
		return a, errNotHere
	}
	ctx, cancel := whileAlive(ctx, t.life)
	defer cancel()
	if t.views == nil {
		err = t.intake.Taken.Await(ctx, q.After)
		a.Taken = t.intake.Taken.Value()
	} else if a.Taken, err = t.views.worker.Await(ctx, q.After); err == nil {
		err = t.views.answer(ctx, q, &a)
	}
	if err != nil && t.life.Err() != nil {
		return a, errNotHere
	}
	return a, err
}

func (t *viewTask) answer(ctx context.Context, q question, a *answer) (err error) {
	switch {
	case q.Query != nil:
		a.Result, err = t.query(ctx, *q.Query)
	case q.Page != nil:
		a.Page, err = t.page(ctx, *q.Page)
	case q.Figures:
		err = t.worker.ReadRunning(func(s *worker.State) { a.Figures = t.figures(s, nil) })
	case q.Bulletin != nil:
		a.Bulletin, err = t.bulletin(ctx, *q.Bulletin)
	case q.Piece != nil:
		a.Piece, err = t.worker.Piece(ctx, q.Piece.Gateway, q.Piece.Want)
	case q.Replies != nil:
		a.Replies, err = t.worker.Replies(*q.Replies)
	case q.Beyond != nil:
		err = t.worker.Until(ctx, func(s *worker.State) bool { return s.Input != *q.Beyond })
	case q.Succeeds != nil:
		err = t.worker.Until(ctx, func(s *worker.State) bool { return !s.HasPredecessor(*q.Succeeds) })
	case q.Apply != nil:
		a.Applied, err = t.apply(ctx, *q.Apply)
	case q.RequestHistory != nil:
		a.History.Number, err = t.requestHistory(ctx, *q.RequestHistory)
	case q.AwaitHistory != nil:
		a.History, err = t.awaitHistory(ctx, *q.AwaitHistory)
	case q.RemoveHistory != nil:
		err = t.removeHistory(ctx, *q.RemoveHistory)
	}
	return err
}
