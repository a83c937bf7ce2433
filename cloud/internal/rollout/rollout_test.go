package rollout

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
)

func fleetOf(size int) (all []Gateway) {
	for i := range size {
		all = append(all, Gateway{fmt.Sprint("g", i), map[string]string{"ring": fmt.Sprint(i % 10), "site": fmt.Sprint(i % 4)}})
	}
	return all
}

func TestStagesAddGateways(t *testing.T) {
	fleet := fleetOf(200)
	for stages, want := range map[string][]int{
		"1 10% 50%": {1, 19, 80, 100}, "0.1%": {1, 199}, "100%": {200, 0}, "500": {200, 0},
		"ring=0,site=0 ring=0": {10, 10, 180}, "name:g7,g8 name:g8": {2, 0, 198},
	} {
		p, err := New(strings.Fields(stages), "", fleet, 7)
		if err != nil {
			t.Fatal(err)
		}
		got := make([]int, len(p.Stages)+1)
		for _, g := range fleet {
			got[p.StageOf(g)-1]++
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s: got %v, want %v", stages, got, want)
		}
	}
}

func TestBadStagesAreRefused(t *testing.T) {
	for stage, want := range map[string]string{
		"": "not a count", "0": "not a count", "-1": "not a count", "101%": "not a count", "NaN%": "not a count", "canary": "not a count",
		"ring=x": "has none", "name:": "has none", "a=" + strings.Repeat("b", 5000): "over 4096 bytes",
	} {
		if _, err := New([]string{stage}, "", fleetOf(3), 1); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.20q: got %v, want %q", stage, err, want)
		}
	}
	if _, err := New([]string{"1"}, "soon", fleetOf(3), 1); err == nil {
		t.Error("a bad soak passes")
	}
}

func TestStagePassesOnceNineInTenOfThoseSeenHaveSoaked(t *testing.T) {
	// Each letter is a gateway: offline, pending, healthy or failed. The looks are 30 s apart, and the soak is a minute.
	for looks, want := range map[string]string{
		"ho ho ho": "passed", "ho ho": "healthy for 1m0s", "oo oo oo": "to connect", "hh ho ho": "fallen silent: 1",
		"hhhhhhhhhh hhhhhhhhho hhhhhhhhho": "passed", "h p h h": "healthy for", "h o h h": "healthy for", "hp hp hp": "not ready",
		"hp hh hh oh": "passed", "hh hh hf": "failed on 1: why",
	} {
		var w Watch
		var v Verdict
		for i, look := range strings.Fields(looks) {
			var members []Member
			for place, letter := range look {
				members = append(members, Member{fmt.Sprint(place), Health(strings.IndexRune("ophf", letter)), "why"})
			}
			v = w.Judge(Plan{Soak: time.Minute}, members, 1+int64(i)*30e6)
		}
		if v.Passed != (want == "passed") || !v.Passed && !strings.Contains(v.Waits, want) {
			t.Errorf("%s: got %+v, want %s", looks, v, want)
		}
	}
}
