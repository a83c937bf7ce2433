package plan

import (
	"fmt"
	"slices"
	"strings"
)

// RunsOnOption says which side a table's connector runs on: 'gateway' or 'cloud'. It is the planner's,
// as a gateway must plan a job alike without having the cloud's connectors.
const RunsOnOption = "runs-on"

func (t *Table) checkPlace() error {
	if place, set := t.Options[RunsOnOption]; set && place != "gateway" && place != "cloud" {
		return t.OptionError(RunsOnOption, fmt.Sprintf("a connector can't run on %.60q", place), "write 'gateway' or 'cloud'")
	}
	return nil
}

// isWrittenByCloud is true by default, but for MQTT, whose broker is usually beside the gateway.
func (t *Table) isWrittenByCloud() bool {
	place, set := t.Options[RunsOnOption]
	return place == "cloud" || !set && t.Options["connector"] != "mqtt"
}

// IsReadByCloud reports whether the cloud, and no gateway, reads a source. Brokers that a whole fleet shares are by default.
func (t *Table) IsReadByCloud() bool {
	place, set := t.Options[RunsOnOption]
	return place == "cloud" || !set && (t.Options["connector"] == "kafka" || t.Options["connector"] == "nats")
}

// placeMeaning changes with the senders that a source's views wait for.
func (t *Table) placeMeaning() string {
	if t.IsReadByCloud() {
		return " in the cloud"
	}
	return ""
}

// checkCloudSource refuses what only a gateway's table can have. So no column of such a source is
// a ScopeKey, and a graph that combines its rows with any others has no Scope.
func (t *Table) checkCloudSource() error {
	for _, m := range t.Metadata {
		if m.Key == "gateway" || strings.HasPrefix(m.Key, "label.") {
			return t.OptionError("", fmt.Sprintf("the cloud reads %s, so its rows have no metadata '%s'", t.Name, m.Key),
				"remove that column, or take its value from the payload")
		}
	}
	if t.gatewayKey >= 0 {
		return t.OptionError(GatewayKeyOption, "the cloud reads "+t.Name+", so no key of it stays on a gateway", "remove the option")
	}
	if t.PrimaryKey != nil {
		return t.OptionError("", "the cloud reads "+t.Name+", and can't drop the repeats of a PRIMARY KEY",
			"remove the key; to keep one row for each key, select those where ROW_NUMBER() OVER (PARTITION BY the key ORDER BY the time) is 1")
	}
	return nil
}

// checkPlaces follows the planning of a query's parts.
func (q *Query) checkPlaces() error {
	for _, part := range q.Parts() {
		if part.Source.IsReadByCloud() {
			if err := part.Source.checkCloudSource(); err != nil {
				return err
			}
		}
	}
	return nil
}

// GatewayParts returns those of the Parts whose tables gateways read.
func (q *Query) GatewayParts() []*Query {
	return slices.DeleteFunc(slices.Clone(q.Parts()), func(part *Query) bool { return part.Source.IsReadByCloud() })
}
