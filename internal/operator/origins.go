package operator

import "github.com/blinklist/blinklist/internal/column"

// AppendTo adds the outputs of the rows that pass to a batch, with their Origins, which the input must have.
func (t *Transform) AppendTo(to, in *column.Batch, report Report) {
	t.apply(in, report, func(out *column.Batch, kept []bool) {
		appendKept(to, out, kept)
		for row, origin := range out.Origins {
			if kept[row] {
				to.Origins = append(to.Origins, origin)
			}
		}
	})
}
