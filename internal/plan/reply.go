package plan

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/sql"
)

// The options of a table of replies. They are the planner's, and no connector's.
const (
	ReplyToOption   = "gateway.column"
	replyTTLOption  = "reply.ttl"
	replyRowsOption = "reply.max-rows"

	defaultReplyRows, mostReplyRows = 100_000, 10_000_000
)

// Reply says that each row of an INSERT which the cloud computes goes to one gateway, whose sink writes it.
type Reply struct {
	// To is the one of the query's Columns that has the gateway's name.
	To int
	// TTL is how long a row may wait, or 0 for ever. MaxRows may wait for one gateway.
	TTL     time.Duration
	MaxRows int
}

// ReplyOptions returns the names of the options that only a table of replies has.
func ReplyOptions() []string { return []string{ReplyToOption, replyTTLOption, replyRowsOption} }

// IsWrittenByGateways reports whether an INSERT's connector runs on gateways: it is a local alert, or gives replies.
func (q *Query) IsWrittenByGateways() bool { return q.Kind == Insert || q.Reply != nil }

func (t *Table) takesReplies() bool {
	_, set := t.Options[ReplyToOption]
	return set
}

// replyOf returns nil unless the sink takes replies. row has its columns, and key their PRIMARY KEY.
func replyOf(sink *Table, row []value, key []int) (*Reply, error) {
	if !sink.takesReplies() {
		for _, option := range ReplyOptions() {
			if _, set := sink.Options[option]; set {
				return nil, sink.OptionError(option, "the option "+option+" is for replies, and "+sink.Name+" takes none",
					"name the column that says which gateway gets a row, in '"+ReplyToOption+"'; or remove the option")
			}
		}
		return nil, nil
	}
	name, names := sink.Options[ReplyToOption], (&relation{columns: row}).names()
	r := &Reply{To: slices.Index(names, name), MaxRows: defaultReplyRows}
	switch {
	case sink.Options[RunsOnOption] == "cloud":
		return nil, sink.OptionError(RunsOnOption, "replies are written by the gateways that get them", "remove this option, or '"+ReplyToOption+"'")
	case r.To < 0:
		return nil, sink.OptionError(ReplyToOption, fmt.Sprintf("there is no physical column %.60q", name), sql.Choices(name, "physical columns", names))
	case row[r.To].Type.Kind != column.String:
		return nil, sink.OptionError(ReplyToOption, fmt.Sprintf("%s is of type %s, and a gateway's name is a STRING", name, row[r.To].Type),
			"declare it as STRING; a source has the name as `gateway STRING METADATA`")
	case key != nil && !slices.Contains(key, r.To):
		return nil, sink.OptionError(ReplyToOption, name+" is not part of the PRIMARY KEY, so no gateway would hear that a row has left it", "add it to the key")
	}
	if text, set := sink.Options[replyTTLOption]; set {
		if r.TTL, _ = ParseDuration(text); r.TTL < time.Second {
			return nil, sink.OptionError(replyTTLOption, replyTTLOption+" is not a duration from 1 s to 100 years",
				"write a whole number and a unit, such as '30 s', '10 min' or '7 d'; with no such option a reply never expires")
		}
	}
	if text, set := sink.Options[replyRowsOption]; set {
		if r.MaxRows, _ = strconv.Atoi(text); r.MaxRows < 1 || r.MaxRows > mostReplyRows {
			return nil, sink.OptionError(replyRowsOption, fmt.Sprintf("%s is not a number from 1 to %d", replyRowsOption, mostReplyRows),
				"it is how many replies may wait for one gateway, before the oldest go to the rejects")
		}
	}
	return r, nil
}

// ExplainReply returns what becomes of the replies that can't be delivered at once, for people to read.
func (q *Query) ExplainReply() []string {
	ttl := "for any time"
	if q.Reply.TTL > 0 {
		ttl = "for up to " + spell(q.Reply.TTL.Microseconds())
	}
	return []string{fmt.Sprintf("in the cloud, in order: up to %d rows for each gateway, %s; older ones go to the rejects", q.Reply.MaxRows, ttl)}
}
