package expr

import "github.com/blinklist/blinklist/internal/column"

// Among returns strings that a column must be one of for a condition to hold, or nil if the condition names none.
func (e *Expr) Among(index int) (values []string) {
	constants := e.among
	switch {
	case e.name == "AND":
		for i := 0; i < len(e.args) && values == nil; i++ {
			values = e.args[i].Among(index)
		}
		return values
	case e.name == "OR":
		for _, arg := range e.args {
			some := arg.Among(index)
			if values = append(values, some...); some == nil {
				return nil
			}
		}
		return values
	case e.name == "=" && len(e.args) == 2 && e.args[1].index == index:
		constants = e.args[:1]
	case len(e.args) == 0 || e.args[0].index != index:
		return nil
	case e.name == "=":
		constants = e.args[1:]
	}
	for _, c := range constants {
		if c.constant == nil || c.Type.Kind != column.String {
			return nil
		}
		values = append(values, string(c.constant.Bytes(0)))
	}
	return values
}
