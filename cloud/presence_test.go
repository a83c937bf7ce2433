package cloud

import (
	"reflect"
	"testing"
)

func TestMergedSightingIsTheLaterOneWithTheLaterVitals(t *testing.T) {
	early, late := &datedVitals{At: 5}, &datedVitals{At: 15}
	left := func(v *datedVitals) sighting {
		return sighting{At: 10, Release: "v1", Problems: []string{"past"}, Vitals: v}
	}
	reached := func(v *datedVitals) sighting { return sighting{Node: "b", At: 20, Release: "v2", Vitals: v} }
	for name, c := range map[string]struct{ one, other, want sighting }{
		"one node has never seen it":   {sighting{}, reached(late), reached(late)},
		"no node has vitals":           {left(nil), reached(nil), reached(nil)},
		"its new node waits for them":  {left(early), reached(nil), reached(early)},
		"its new node has heard them":  {left(early), reached(late), reached(late)},
		"it is back on its first node": {left(late), reached(early), reached(late)},
	} {
		for _, got := range []sighting{c.one.merge(c.other), c.other.merge(c.one)} {
			if !reflect.DeepEqual(got, c.want) {
				t.Errorf("%s: got %+v with %+v, want %+v with %+v", name, got, got.Vitals, c.want, c.want.Vitals)
			}
		}
	}
}
