package reference_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/blinklist/blinklist/sim/internal/reference"
)

func TestTheReferenceMatchesAsFlinkDoes(t *testing.T) {
	text, err := os.ReadFile("testdata/flink-patterns.txt")
	if err != nil {
		t.Fatal(err)
	}
	lines := slices.DeleteFunc(strings.Split(string(text), "\n"), func(line string) bool { return line == "" || line[0] == '#' })
	var payloads []string
	for i, row := range strings.Fields(lines[0]) {
		second, v, _ := strings.Cut(row, ",")
		payloads = append(payloads, fmt.Sprintf(`{"id":%d,"s":%s,"v":%s}`, i+1, second, v))
	}
	for c := range slices.Chunk(lines[1:], 2) {
		job, err := reference.Compile("job.sql", `CREATE TABLE t (id INT, s INT, v INT, ts AS TO_TIMESTAMP_LTZ(s, 0), WATERMARK FOR ts AS ts)`+connection+
			`CREATE MATERIALIZED VIEW result AS SELECT * FROM t MATCH_RECOGNIZE (ORDER BY ts, id MEASURES FIRST(id) AS f, LAST(id) AS l,
			COUNT(A.id) AS a, COUNT(B.id) AS b, 60 * MINUTE(MATCH_ROWTIME()) + SECOND(MATCH_ROWTIME()) AS settled `+c[0]+")", offered.Formats, nil)
		if err != nil {
			t.Fatal(err)
		}
		v := job.Views[0]
		answer := v.Evaluate(ended(of(v, trial{TB: t}.rows(v.Table, messagesOf(payloads...))), nil))
		if wrong := answer.Judge(written(t, v, c[1])); wrong != "" || v.Unjudged != "" || answer.Undecided != "" || answer.Doubtful > 0 {
			t.Errorf("%s: %q, %+v", c[0], wrong, answer)
		}
	}
}
