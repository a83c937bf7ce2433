package opensearch

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/connectors/internal/scalar"
	"github.com/blinklist/blinklist/internal/wake"
)

const (
	// A request has at most so many actions, and ends with the one that takes it past so many bytes.
	requestActions, requestBytes = 1000, 2 << 20
	// What a busy server turns away is sent again after pauses that double. Then the Write fails.
	firstPause, lastPause = 50 * time.Millisecond, 400 * time.Millisecond
)

type sink struct {
	namer
	*cluster
	documentType string
}

// action is one row's lines in a bulk request.
type action struct {
	row   int
	lines []byte
}

func newSink(config connectors.Config) (connectors.Sink, error) {
	err := scalar.Check(knownOptions(), config.Options)
	s := &sink{documentType: config.Options[typeOption]}
	if err == nil {
		s.namer, err = newNamer(config)
	}
	if err == nil {
		s.cluster, err = newCluster(config)
	}
	return s, err
}

func (s *sink) Write(ctx context.Context, rows []connectors.Row) (refusals []connectors.Refusal, err error) {
	var actions []action
	size := 0
	for i := 0; i < len(rows) && err == nil; i++ {
		if lines, unfit := s.linesOf(rows[i]); unfit == nil {
			actions, size = append(actions, action{i, lines}), size+len(lines)
		} else if rows[i].Change != connectors.Deleted { // such a key never had a document
			refusals = append(refusals, connectors.Refusal{Row: i, Reason: unfit.Error()})
		}
		if len(actions) == requestActions || size >= requestBytes || i == len(rows)-1 && size > 0 {
			err = s.deliver(ctx, actions, &refusals)
			actions, size = nil, 0
		}
	}
	slices.SortFunc(refusals, func(a, b connectors.Refusal) int { return a.Row - b.Row })
	return refusals, err
}

// linesOf makes a repeat, or a row that a later one has overtaken, end in a version conflict.
// An append is a "create", as a data stream takes nothing else, and has no later version to lose to.
func (s *sink) linesOf(row connectors.Row) ([]byte, error) {
	index, id, err := s.name(row)
	if err != nil {
		return nil, err
	}
	target := struct {
		Index       string `json:"_index"`
		Type        string `json:"_type,omitempty"`
		ID          string `json:"_id"`
		Version     int64  `json:"version,omitempty"`
		VersionType string `json:"version_type,omitempty"`
	}{Index: index, Type: s.documentType, ID: id}
	verb := "create"
	if row.Key != nil {
		verb, target.Version, target.VersionType = "index", row.Number, "external"
	}
	header, err := json.Marshal(target)
	if row.Change == connectors.Deleted {
		return slices.Concat([]byte(`{"delete":`), header, []byte("}\n")), err
	}
	return slices.Concat([]byte(`{"`+verb+`":`), header, []byte("}\n"), row.Payload, []byte("\n")), err
}

// deliver returns nil once each action is done or refused.
func (s *sink) deliver(ctx context.Context, actions []action, refusals *[]connectors.Refusal) error {
	for pause := firstPause; ; pause *= 2 {
		outcomes, err := s.bulk(ctx, actions)
		if errors.Is(err, errTooLarge) {
			return s.deliverHalves(ctx, actions, refusals)
		}
		if err == nil {
			actions, err = settle(actions, outcomes, refusals)
		}
		if !errors.Is(err, errBusy) || pause > lastPause || !wake.After(ctx, pause) {
			return err
		}
	}
}

func (s *sink) deliverHalves(ctx context.Context, actions []action, refusals *[]connectors.Refusal) error {
	half := len(actions) / 2
	if half == 0 {
		*refusals = append(*refusals, connectors.Refusal{Row: actions[0].row, Reason: errTooLarge.Error()})
		return nil
	}
	if err := s.deliver(ctx, actions[:half], refusals); err != nil {
		return err
	}
	return s.deliver(ctx, actions[half:], refusals)
}

// settle returns the actions that have failed, and why one of them has.
func settle(actions []action, outcomes []outcome, refusals *[]connectors.Refusal) (failed []action, err error) {
	for i, o := range outcomes {
		switch {
		case o.isDone():
		case o.isRefusal():
			*refusals = append(*refusals, connectors.Refusal{Row: actions[i].row, Reason: o.Error.String()})
		default:
			failed, err = append(failed, actions[i]), o.failure()
		}
	}
	return failed, err
}
