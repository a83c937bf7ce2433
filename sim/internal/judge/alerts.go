package judge

import (
	"slices"

	"github.com/blinklist/blinklist/internal/rejects"
	"github.com/blinklist/blinklist/sim/internal/report"
)

// CheckAlerts holds what each gateway has published to its sinks to "at least once".
// published returns that for one gateway and the sink with these options.
func (j *Judge) CheckAlerts(published func(gateway string, sink map[string]string) [][]byte) {
	defer j.holdLedgers()()
	for _, v := range j.views {
		if !v.Alert {
			continue
		}
		v.last = nil
		raised := map[string][]string{}
		for _, l := range j.ledgers {
			for _, payload := range published(l.origin.Gateway, v.SinkOptions) {
				v.last = append(v.last, payload)
				if result, err := v.Parse(payload); err == nil && v.whyNot() == "" {
					raised[result.Identity] = append(raised[result.Identity], l.origin.Gateway)
				}
			}
		}
		v.checkAlerts(raised)
	}
}

func (v *view) checkAlerts(raised map[string][]string) {
	for identity, p := range v.places {
		for _, in := range p.inputs {
			excused := in.repeat || in.acked == never || in.hasReported(rejects.Alert) || in.damagedAt >= 0 && in.hasReported(rejects.Damage)
			if !excused && !slices.Contains(raised[identity], in.origin.Gateway) {
				v.judge.Breach(report.WorksAlone, "%s never sent the alert %s to %s", in.origin.Gateway, identity, v.Name)
			}
		}
	}
	sharesSink := slices.ContainsFunc(v.judge.views, func(other *view) bool {
		return other != v && other.Alert && other.SinkOptions["topic"] == v.SinkOptions["topic"]
	})
	for identity, gateways := range raised {
		if v.places[identity] == nil && !sharesSink {
			v.judge.Breach(report.WorksAlone, "%s sent the alert %s to %s, which no message gives", gateways[0], identity, v.Name)
		}
	}
}
