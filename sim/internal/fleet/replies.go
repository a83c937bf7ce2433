package fleet

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/plan"
	"github.com/blinklist/blinklist/sim/internal/judge"
	"github.com/blinklist/blinklist/sim/internal/report"
)

// replyTopic stands in for a topic of replies, so that they can be told from others whatever its placeholders become.
func replyTopic(topic string) string { return "$replies/" + url.QueryEscape(topic) }

// replies is the destination of a table of replies: the brokers of all gateways.
type replies struct {
	*fleet
	query *plan.Query
	// taken has each once. read counts, for each gateway, the messages that have been looked at.
	taken []judge.Written
	read  map[*gateway]int
	// payloads are by _id, and last has the number of the last reply that each gateway has had of each INSERT.
	payloads map[string]string
	last     map[[2]string]int64
}

// addReplies adds the addresses of a text's INSERTs of replies.
func (f *fleet) addReplies(t *text, addresses map[*plan.Query]string) {
	for _, q := range t.job.Queries {
		if q.Reply == nil {
			continue
		}
		addresses[q] = fmt.Sprint("replies ", q.Sink.Options["topic"], q.SinkColumns(), q.Key, q.Reply.To)
		if f.replies == nil {
			f.replies = map[string]*replies{}
		}
		f.replies[addresses[q]] = &replies{fleet: f, query: q, read: map[*gateway]int{}, payloads: map[string]string{}, last: map[[2]string]int64{}}
	}
}

func (f *fleet) written(address string) []judge.Written {
	r := f.replies[address]
	if r == nil {
		return f.destinations[address].Written()
	}
	for _, g := range f.gateways {
		published, topic := g.broker.Published(), replyTopic(g.routes.sinkTopics[r.query.Sink.Options["topic"]])
		for _, m := range published[r.read[g]:] {
			if m.Topic != topic {
				continue
			}
			if err := r.take(g.name, judge.Written{At: m.At.Sub(f.zero), Payload: string(m.Payload)}); err != nil {
				f.judge.Breach(report.CountedOnce, "the broker of %s got the reply %s, %v", g.name, m.Payload, err)
			}
		}
		r.read[g] = len(published)
	}
	return slices.Clip(r.taken)
}

// take holds a message to its gateway, its order and its _id. What its values must be is the judge's to say.
func (r *replies) take(gateway string, row judge.Written) error {
	const originDigits = 16
	var values map[string]json.RawMessage
	if err := json.Unmarshal([]byte(row.Payload), &values); err != nil {
		return err
	}
	fields, text := r.query.SinkColumns(), func(name string) string { return strings.Trim(string(values[name]), `"`) }
	if len(values) != len(fields)+1 || slices.ContainsFunc(fields, func(f column.Field) bool { return values[f.Name] == nil }) {
		return nil // another version of the table has those columns
	}
	id := text(plan.IDField.Name)
	origin, earlier := [2]string{gateway, id[:min(len(id), originDigits)]}, r.payloads[id]
	number, err := strconv.ParseInt(id[len(origin[1]):], 16, 64)
	switch {
	case err != nil:
		return fmt.Errorf("whose _id is malformed: %w", err)
	case text(fields[r.query.Reply.To].Name) != gateway:
		return errors.New("which is for another gateway")
	case earlier == row.Payload:
		return nil
	case earlier != "":
		return fmt.Errorf("which has the _id of %s", earlier)
	case number <= r.last[origin]:
		return errors.New("after a later one")
	}
	r.payloads[id], r.last[origin] = row.Payload, number
	row.Number, row.Payload = number, row.Payload[:strings.LastIndex(row.Payload, `,"_id":`)]+"}\n"
	if change := text(plan.ChangeField.Name); change != "null" {
		row.Change = connectors.Change(change)
	}
	for _, i := range r.query.Key {
		row.Key += string(values[fields[i].Name]) + ","
	}
	r.taken = append(r.taken, row)
	return nil
}

// noteDroppedReplies tells the judge of the tables for which the cloud has reported any.
func (f *fleet) noteDroppedReplies() error {
	if f.replies == nil {
		return nil
	}
	listed, err := f.cloud.query("SELECT DISTINCT source FROM _rejects WHERE kind = 'sink'")
	for address, r := range f.replies {
		if bytes.Contains(listed, []byte("."+r.query.Name+`"`)) {
			f.judge.NoteDropped(address)
		}
	}
	return err
}
