//go:build linux

package main

import "testing"

func TestQuickRunOfTwins(t *testing.T) {
	b := &bench{results: newResults(), ctx: t.Context(), options: options{quick: true}}
	if measureTwins(b); b.failures != nil {
		t.Fatal(b.failures)
	}
	for _, r := range []*row{twinMemory, twinUpdate, twinUpdateFew, twinUpdateDeep, latestUpdate, twinCommit, twinQuery} {
		if figure, measured := b.median(cell{r, blinklist}); !measured || figure <= 0 {
			t.Errorf("no figure for %q in:\n%s", r.title, b.table())
		}
	}
}
