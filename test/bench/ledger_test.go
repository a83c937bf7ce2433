//go:build linux

package main

import (
	"os"
	"regexp"
	"testing"
)

func TestQuickLedgerBesidePostgres(t *testing.T) {
	o, err := parseFlags([]string{"--quick", "--runs=1"})
	if err != nil {
		t.Fatal(err)
	}
	b := &bench{options: o, results: newResults(), ctx: t.Context(), dir: t.TempDir()} // it needs no binaries
	measureLedger(b)
	theirs := `\d[\d.]* `
	if *o.programs[postgres] == "" && os.Getenv("CI") == "" {
		theirs = "not measured"
	}
	for _, c := range ledgerCases {
		if table := b.table(); b.failures != nil || !regexp.MustCompile(c.rate.title+` \| \d+ \| `+theirs+`\|?`).MatchString(table) || b.text(cell{c.overSerial, blinklist}) == "" {
			t.Errorf("the failures are %v, and the table:\n%s", b.failures, table)
		}
	}
}
