package plan

import "fmt"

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
