package plan

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/blinklist/blinklist/internal/sql"
)

var viewOptionValues = map[string][]string{
	"offload":  {"auto", "partials", "rows", "raw"},
	"priority": {"true", "false"},
	"backfill": {"true", "false"},
}

// ViewOptions returns the names of a materialized view's options, which a sink in the cloud has too.
func ViewOptions() []string { return slices.Sorted(maps.Keys(viewOptionValues)) }

// viewOptions applies a materialized view's WITH clause.
func (c *compiler) viewOptions(q *Query, options []sql.Set) error {
	values, places := map[string]string{}, map[string]sql.Position{}
	for _, option := range options {
		key, value := option.Key.Text, strings.ToLower(option.Value.Text)
		switch allowed := viewOptionValues[key]; {
		case allowed == nil:
			return c.source.Error(option.Key.At, fmt.Sprintf("there is no option %.60q for a view", key),
				sql.Choices(key, "options", ViewOptions()))
		case values[key] != "":
			return c.source.Error(option.Key.At, fmt.Sprintf("the option %q is given twice", key), "remove one of them")
		case !slices.Contains(allowed, value):
			return c.source.Error(option.Value.At, fmt.Sprintf("%s can't be %.60q", key, option.Value.Text), sql.Choices(value, "values", allowed))
		}
		values[key], places[key] = value, option.Key.At
	}
	if len(options) > 0 && len(q.GatewayParts()) == 0 && q.IsOfLedger() {
		return c.source.Error(options[0].Key.At, fmt.Sprintf("the option %s is for gateways, and %s reads the ledger, which is in the cloud", options[0].Key.Text, q.Name),
			"remove it; to have events reach the ledger sooner, SET '"+ledgerPriority+"' = 'true'")
	} else if len(options) > 0 && len(q.GatewayParts()) == 0 {
		return c.source.Error(options[0].Key.At, fmt.Sprintf("the option %s is for gateways, and the cloud reads all of %s's tables", options[0].Key.Text, q.Name),
			"remove it; to read a table from its start again, rename the table")
	}
	for _, part := range q.GatewayParts() {
		if err := c.applyOptions(part, values, places); err != nil {
			return err
		}
		q.Pin, q.Priority, q.Backfill = part.Pin, part.Priority, part.Backfill
	}
	// Steps must not overtake each other, so a view that has them can't keep its state through a change of lanes.
	if q.Priority && slices.ContainsFunc(q.Parts(), func(part *Query) bool { return part.Local != nil }) {
		q.Fingerprint += " priority"
		for _, part := range q.Parts() {
			part.Fingerprint = q.Fingerprint
		}
	}
	return nil
}

func (c *compiler) applyOptions(q *Query, values map[string]string, places map[string]sql.Position) error {
	if values["offload"] != "auto" {
		q.Pin = values["offload"]
	}
	q.Priority, q.Backfill = values["priority"] == "true", values["backfill"] == "true"
	q.NoHistory = values["backfill"] == "false"
	if keyed := q.Source.Name + " has a PRIMARY KEY, whose repeats only its gateway knows, as they come"; q.Source.PrimaryKey != nil && q.Backfill {
		return c.source.Error(places["backfill"], keyed, "remove the option, or the key")
	} else if q.Source.PrimaryKey != nil && q.Pin == "raw" {
		return c.source.Error(places["offload"], keyed, "pin the view to rows")
	}
	if ordered := q.Name + " keeps state in order of time, which only its gateway can tell late rows for"; q.Local != nil && q.Backfill {
		return c.source.Error(places["backfill"], ordered, "remove the option, or the table's gateway.key")
	} else if q.Local != nil && q.Pin == "raw" {
		return c.source.Error(places["offload"], ordered, "pin the view to rows")
	}
	return c.checkPin(q, places["offload"])
}

// checkPin refuses pins that can't all hold. A priority view runs on the gateway even when its
// table is at the raw cut, so its pin is its own.
func (c *compiler) checkPin(q *Query, at sql.Position) error {
	if q.Priority && q.Pin == "raw" {
		return c.source.Error(at, "a priority view can't be pinned to raw",
			"only the gateway can pick its rows out ahead of the backlog: pin it to partials or rows, or leave it unpinned")
	}
	binds := func(q *Query) bool { return q.Pin != "" && !q.Priority }
	for _, other := range c.job.Queries {
		if other.Source == q.Source && binds(q) && binds(other) && (q.Pin == "raw") != (other.Pin == "raw") {
			return c.source.Error(at, fmt.Sprintf("%s is pinned to %s, and %s to %s", q.Name, q.Pin, other.Name, other.Pin),
				"raw is a cut for the whole table "+q.Source.Name+": remove one of the pins")
		}
	}
	return nil
}
