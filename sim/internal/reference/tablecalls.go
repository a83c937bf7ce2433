package reference

import (
	"cmp"

	"github.com/blinklist/blinklist/internal/sql"
)

// tableFunctions are by name. Each is given the scope of its table.
func tableFunctions() map[string]func(data *scope, syntax *sql.TableCall) relation {
	return map[string]func(*scope, *sql.TableCall) relation{
		"COUNT_WINDOW": countWindow, "DEADBAND": deadband, "ALARM": alarm, "SILENCE": silence, "INCREASE": increase, "TIME_WEIGHTED": timeWeighted,
		"sim_bursts@1": simBursts, "sim_twin@1": simTwin,
	}
}

func (c catalog) tableCall(syntax *sql.TableCall) (relation, error) {
	data, err := c.scopeOf(syntax.Data)
	code := c.functions[syntax.Function.Text]
	if function := tableFunctions()[cmp.Or(code, syntax.Function.Text)]; function != nil && err == nil {
		return function(data, syntax), nil
	}
	r := lackingRelation(syntax.Function.Text)
	if code != "" {
		r.unjudged = usersCode + code
	}
	return r, err
}
