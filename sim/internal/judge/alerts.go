package judge

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/blinklist/blinklist/internal/rejects"
	"github.com/blinklist/blinklist/sim/internal/reference"
	"github.com/blinklist/blinklist/sim/internal/report"
)

// Patience is longer than a gateway that nothing hinders takes to reconnect to its broker and commit.
const Patience = 3 * time.Minute

// Alert is a message that a gateway has published.
type Alert struct {
	At      time.Duration
	Payload []byte
}

// CheckAlerts holds the gateways' alerts to "at once, and at least once".
func (j *Judge) CheckAlerts() {
	defer j.holdLogbooks()()
	for _, v := range j.views {
		if !v.Alert {
			continue
		}
		raised := map[raising]time.Duration{}
		for _, l := range j.logbooks {
			for _, alert := range slices.Backward(j.Alerts(l.origin.Gateway, v.SinkOptions)) {
				v.last = append(v.last, alert.Payload)
				if result, err := v.Parse(alert.Payload); err == nil {
					raised[raising{l.origin.Gateway, result.Identity}] = alert.At
				}
			}
			if v.isWhole() && v.whyNot() == "" {
				v.checkWholeAlerts(l)
			}
		}
		if slices.Reverse(v.last); !v.isWhole() && v.whyNot() == "" {
			v.checkAlerts(raised)
		}
	}
}

func (v *view) sharesSink() bool {
	return slices.ContainsFunc(v.judge.views, func(other *view) bool {
		return other != v && other.Alert && other.SinkOptions["topic"] == v.SinkOptions["topic"]
	})
}

type raising struct{ gateway, identity string }

// checkAlerts takes the time at which each alert was first raised.
func (v *view) checkAlerts(raised map[raising]time.Duration) {
	for identity, p := range v.places {
		for _, in := range p.inputs {
			if in.isRepeat() || in.acked == never || !v.owns(in.delivery) || in.hasReported(rejects.Alert) || in.wasDamaged() {
				continue
			}
			wasCalm := slices.ContainsFunc(in.calm, func(s span) bool { return s.from <= in.acked && in.acked+Patience <= s.to })
			if at, sent := raised[raising{in.origin.Gateway, identity}]; !sent {
				v.judge.Breach(report.WorksAlone, "%s never sent the alert %s to %s", in.origin.Gateway, identity, v.Name)
			} else if wasCalm && at > in.acked+Patience {
				v.judge.Breach(report.WorksAlone, "%s sent the alert %s to %s at %s, for a message that it acknowledged at %s",
					in.origin.Gateway, identity, v.Name, at, in.acked)
			}
		}
	}
	for alert := range raised {
		if v.places[alert.identity] == nil && !v.sharesSink() {
			v.judge.Breach(report.WorksAlone, "%s sent the alert %s to %s, which no message gives", alert.gateway, alert.identity, v.Name)
		}
	}
}

// alertsOf returns what a gateway's own rows give, and what it has sent. The answer is nil if it has left rows out.
func (v *view) alertsOf(l *Logbook, reached time.Duration) (a *reference.Answer, sent []reference.Result) {
	if l.hasReported(rejects.Alert) || v.timed && l.hasReported(rejects.Late) || l.wasDamaged() || l.leftAt != never {
		return nil, nil
	}
	for _, alert := range v.judge.Alerts(l.origin.Gateway, v.SinkOptions) {
		if result, err := v.Parse(alert.Payload); err == nil {
			sent = append(sent, result)
		}
	}
	must := func(in input) bool { return in.Logbook == l && !in.isRepeat() && in.acked != never }
	return v.evaluateAmong(must, func(in input) bool { return in.Logbook == l && in.wasTaken() }, reached), sent
}

// waitingAlerts describes one that a gateway's watermark must come to, and that it has not sent.
func (v *view) waitingAlerts(end time.Duration) string {
	for _, l := range v.judge.logbooks {
		if due := v.dueAt(l, end); due != -never && v.whyNot() == "" && !l.hasReported(rejects.Clock) {
			if a, sent := v.alertsOf(l, due); a != nil {
				if lacked := a.Unsent(sent, v.judge.Start.Add(due)); lacked != "" {
					return fmt.Sprintf("%s has yet to send the alert %s to %s", l.origin.Gateway, lacked, v.Name)
				}
			}
		}
	}
	return ""
}

// checkWholeAlerts leaves those that wait for a watermark to waitingAlerts. One that was ahead of a crash may never be retracted.
func (v *view) checkWholeAlerts(l *Logbook) {
	a, sent := v.alertsOf(l, -never)
	if a == nil {
		v.verdict = cmp.Or(v.verdict, &reference.Answer{Undecided: "each gateway has reported rows that were late, damaged or too many"})
		return
	}
	if v.verdict == nil || v.verdict.Undecided != "" || a.Doubtful > v.verdict.Doubtful {
		v.verdict = a
	}
	if lacked := a.Unsent(sent, v.judge.Start.Add(never)); lacked != "" && !v.timed {
		v.judge.Breach(report.WorksAlone, "%s never sent the alert %s to %s", l.origin.Gateway, lacked, v.Name)
	}
	if extra := a.Unfounded(sent); extra != "" && !v.sharesSink() && (!v.plan.Retracts || !l.unsteady) {
		v.judge.Breach(report.WorksAlone, "%s sent the alert %s to %s, which its messages don't give, and never retracted it", l.origin.Gateway, extra, v.Name)
	}
}
