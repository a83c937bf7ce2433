package infer

import "testing"

func TestSparkplugFiltersPassOverOtherTopics(t *testing.T) {
	for want, topics := range map[string][]*topic{
		"spBv1.0/#":               {{name: "status"}},
		"spBv1.0/a/#;spBv1.0/b/#": {{name: "spBv1.0/a/NDATA/n"}, {name: "spBv1.0"}, {name: "plant/c"}, {name: "spBv1.0/b/NBIRTH/n"}},
	} {
		if got := sparkplugFilters(topics); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
