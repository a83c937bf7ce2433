package field

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
)

// deviceExample matches a table with its query, messages, and rows after their header.
var deviceExample = regexp.MustCompile("(?s)```sql\n(CREATE TABLE (\\w+)[^;]*;\n)([^;]*;)\n```\n```text\n(.*?)\n```\n```csv\n[^\n]*\n(.*?)\n```")

func TestTheDocsTablesReadTheirMessages(t *testing.T) {
	for _, page := range []string{"devices.md", "encodings.md"} {
		text, err := os.ReadFile("../../docs/" + page)
		examples := deviceExample.FindAllStringSubmatch(string(text), -1)
		if err != nil || len(examples) != strings.Count(string(text), "```sql") {
			t.Fatalf("%s has SQL with no messages or rows (%v)", page, err)
		}
		for _, example := range examples {
			table, name, query, messages, want := example[1], example[2], example[3], example[4], strings.Split(example[5], "\n")
			t.Run(name, func(t *testing.T) {
				simulate(t, table+"CREATE MATERIALIZED VIEW result AS "+query, func(t *testing.T, f *fleet) {
					g := f.join("north")
					f.pass(dawn.Add(60500 * time.Millisecond).Sub(f.now()))
					g.publishLines(strings.Split(messages, "\n"))
					f.pass(time.Minute)
					got := strings.Split(f.query("SELECT * FROM result"), "; ")
					slices.Sort(got)
					if slices.Sort(want); !slices.Equal(got, want) {
						t.Errorf("got %q, want %q", got, want)
					}
					f.expect("SELECT reason FROM _rejects", "")
				})
			})
		}
	}
}
