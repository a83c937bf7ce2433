package reference

import (
	"math"

	"github.com/blinklist/blinklist/internal/lookup/driver"
)

// isLookedUp reports whether the table is no source on a fleet. A lookup is a plain join with its rows.
func (t *Table) isLookedUp() bool {
	connector := t.Options["connector"]
	return connector == "filesystem" || connector == "jdbc" || connector == "http"
}

// Fill gives a lookup table the records of each of its versions, before any view is evaluated. Caches and links let a
// lookup see an old version, so only the rows that are in all of them are sure to be found.
func (t *Table) Fill(versions ...[]driver.Record) error {
	// twin tells apart the rows of a version that are alike.
	type twin struct {
		key string
		n   int
	}
	var twins []twin
	versionsWith := map[twin]int{}
	for _, records := range versions {
		rows, err := t.decodeAll(records)
		if err != nil {
			return err
		}
		counts := map[string]int{}
		for _, row := range rows {
			key := canonical(row.values)
			counts[key]++
			c := twin{key, counts[key]}
			if versionsWith[c]++; versionsWith[c] == 1 {
				twins, t.fixed = append(twins, c), append(t.fixed, input{values: row.values, until: math.MinInt64, needs: math.MinInt64})
			}
		}
	}
	for i, c := range twins {
		t.fixed[i].optional = versionsWith[c] < len(versions)
	}
	return nil
}

// decodeAll gives no row for a record that can't be read.
func (t *Table) decodeAll(records []driver.Record) (all []Row, err error) {
	r, err := t.NewReader(Origin{})
	if err != nil {
		return nil, err
	}
	for i, record := range records {
		if i > 0 && record.File != records[i-1].File {
			r.forget()
		}
		if !record.Cut {
			rows, _ := r.decode("", record.Payload, instant(0))
			all = append(all, rows...)
		}
	}
	return all, nil
}

// rowsOf returns a table's rows, which must not be changed.
func (w *world) rowsOf(t *Table) []input {
	if t.isLookedUp() {
		return t.fixed
	}
	return w.tables[t]
}
