package reference

import (
	"fmt"
	"math"
	"time"
)

// Claim is a row that was called complete when no watermark could be past Mark.
type Claim struct {
	Result
	Mark time.Time
}

// JudgeClaims returns what is wrong with some claims, or "". Each must be a row of the answer, and rest on no
// source row, window's end or timer beyond its mark. One that does may well have the right values, but only by luck.
func (a *Answer) JudgeClaims(claims []Claim) string {
	needOf := a.finder()
	for _, claim := range claims {
		switch needs := needOf(claim.cells, claim.Mark.UnixMicro()); {
		case needs == absent:
			return fmt.Sprintf("the row %s was complete, and lacked rows that came in time", a.view.show(claim.cells))
		case needs > claim.Mark.UnixMicro():
			return fmt.Sprintf("the row %s was complete too soon: it needs the watermark at %s, and that could not be past %s",
				a.view.show(claim.cells), time.UnixMicro(needs).UTC().Format(time.RFC3339Nano), claim.Mark.UTC().Format(time.RFC3339Nano))
		}
	}
	return ""
}

// absent is what a finder gives for cells that no row allows.
const absent = math.MaxInt64

// finder returns a search among the rows that allow some cells, for the least of their needs. The search ends at
// one that is early enough. With no answer, or no budget left, it objects to nothing.
func (a *Answer) finder() func(cells []any, enough int64) int64 {
	plain := map[string]int64{}
	var doubtful []wanted
	for _, row := range a.rows {
		if inDoubt(row.cells) {
			doubtful = append(doubtful, row)
			continue
		}
		key := canonical(row.cells)
		if other, seen := plain[key]; !seen || row.needs < other {
			plain[key] = row.needs
		}
	}
	return func(cells []any, enough int64) int64 {
		if a.Undecided != "" || a.Steps > a.budget {
			return math.MinInt64
		}
		least, found := plain[canonical(cells)]
		if !found {
			least = absent
		}
		if least > enough {
			a.Steps += 1 + len(doubtful)/skimmedPerStep
		}
		for i := 0; i < len(doubtful) && least > enough; i++ {
			if doubtful[i].needs < least && allows(doubtful[i].cells, cells) {
				least = doubtful[i].needs
			}
		}
		return least
	}
}
