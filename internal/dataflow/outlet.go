package dataflow

import "github.com/blinklist/blinklist/internal/column"

const (
	batchRows  = 1024
	batchBytes = 1 << 20
)

// outlet gathers an operator's output into batches.
type outlet struct {
	*column.Batch
	next  func(*column.Batch)
	bytes int
}

func newOutlet(fields []column.Field, next func(*column.Batch)) *outlet {
	return &outlet{Batch: column.NewBatch(fields), next: next}
}

// end completes the row whose values have been appended, and which took so many bytes when packed.
func (o *outlet) end(retract bool, bytes int) {
	if retract || len(o.Retracts) > 0 {
		o.Retracts = append(append(o.Retracts, make([]bool, o.Len-len(o.Retracts))...), retract)
	}
	if o.Len, o.bytes = o.Len+1, o.bytes+bytes; o.Len == batchRows || o.bytes >= batchBytes {
		o.flush()
	}
}

// add gives a row that is packed in two parts, of which the first has so many columns.
func (o *outlet) add(first string, columns int, rest string, retract bool) {
	column.UnpackOrNulls(first, o.Columns[:columns])
	column.UnpackOrNulls(rest, o.Columns[columns:])
	o.end(retract, len(first)+len(rest))
}

// replace gives the changes from some packed rows to others. All start with the same columns, packed in first.
func (o *outlet) replace(first string, columns int, old, current []string) {
	for len(old) > 0 && len(current) > 0 && old[0] == current[0] {
		old, current = old[1:], current[1:]
	}
	var surplus map[string]int
	if len(old) > 0 && len(current) > 0 {
		surplus = make(map[string]int, len(old))
		for _, row := range current {
			surplus[row]++
		}
	}
	for _, row := range old {
		if surplus[row] > 0 {
			surplus[row]--
		} else {
			o.add(first, columns, row, true)
		}
	}
	for _, row := range current {
		if surplus == nil {
			o.add(first, columns, row, false)
		} else if surplus[row] > 0 {
			surplus[row]--
			o.add(first, columns, row, false)
		}
	}
}

func (o *outlet) flush() {
	if o.Len > 0 {
		o.next(o.Batch)
	}
	o.Reset()
	o.bytes = 0
}
