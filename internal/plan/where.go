package plan

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/blinklist/blinklist/internal/sql"
)

// labelSetting starts the settings that say which gateways run a job.
const labelSetting = "gateway.label."

// Where has, for some labels, the values of which a gateway must have one. If it is empty, it picks all gateways.
type Where map[string][]string

// Picks reports whether a gateway with these labels runs the job.
func (w Where) Picks(labels map[string]string) bool {
	for name, values := range w {
		if value, present := labels[name]; !present || !slices.Contains(values, value) {
			return false
		}
	}
	return true
}

// Spell returns each label as NAME=VALUE;VALUE.
func (w Where) Spell() (labels []string) {
	for _, name := range slices.Sorted(maps.Keys(w)) {
		labels = append(labels, name+"="+strings.Join(w[name], ";"))
	}
	return labels
}

// whereOf also returns the other settings.
func whereOf(source *sql.Source, sets []*sql.Set) (where Where, others []*sql.Set, err error) {
	where = Where{}
	for _, set := range sets {
		switch name, is := strings.CutPrefix(set.Key.Text, labelSetting); {
		case !is:
			others = append(others, set)
		case !jobName.MatchString(name):
			return nil, nil, source.Error(set.Key.At, fmt.Sprintf("%.80q can't name a label", name), "write SET '"+labelSetting+"site' = 'north'")
		case where[name] != nil:
			return nil, nil, source.Error(set.Key.At, set.Key.Text+" is set twice", "give all its values in one, such as 'north;south'")
		default:
			where[name] = strings.Split(set.Value.Text, ";")
		}
	}
	return where, others, nil
}
