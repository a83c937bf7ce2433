package scenario

import (
	"strings"
	"testing"
	"time"
)

func FuzzParse(f *testing.F) {
	f.Add(everything)
	f.Add(fault + "&a {do: degrade, link: {like: lte, mtu: 1280}, for: 1m, every: 1h}\n  - {<<: *a, at: 1s}")
	for _, mistake := range mistakes {
		if len(mistake.text) < 1000 {
			f.Add(mistake.text)
		}
	}
	f.Fuzz(func(t *testing.T, text string) {
		s, err := parseAmong("in/week.yaml", []byte(text), files)
		if err != nil {
			if !strings.HasPrefix(err.Error(), "in/week.yaml:") || !strings.Contains(err.Error(), "\nhint: ") {
				t.Fatalf("an error lacks its place or its hint: %v", err)
			}
			return
		}
		targets := map[string]bool{Cloud: true}
		for _, g := range s.Gateways {
			if err := g.Settings.Check(); err != nil || targets[g.Name] || !validName.MatchString(g.Name) {
				t.Fatalf("accepted the gateway %+v: %v", g, err)
			}
			targets[g.Name] = true
		}
		var last time.Duration
		for _, fault := range s.Faults {
			if !targets[fault.On] || fault.At < last || fault.For < 0 || s.Duration > 0 && fault.At > s.Duration {
				t.Fatalf("accepted the fault %+v", fault)
			}
			last = fault.At
		}
		last = -1
		for change := range LinkChanges(s.Gateways[0].Link, s.Faults[:min(len(s.Faults), 20)], 10*time.Minute) {
			if change.At <= last {
				t.Fatalf("a change at %v follows one at %v", change.At, last)
			}
			last = change.At
		}
	})
}
