package schema

import (
	"strings"
	"testing"

	"github.com/blinklist/blinklist/internal/plan"
)

func schemaOf(t *testing.T, columns string) Schema {
	job, err := plan.Compile("job.sql", "CREATE TABLE t ("+columns+") WITH ('connector' = 'mqtt');")
	if err != nil {
		t.Fatal(err)
	}
	return Of(job.Tables[0])
}

func TestChanges(t *testing.T) {
	const timed = "a TIMESTAMP(3), b TIMESTAMP(3)"
	for _, c := range []struct {
		from, to, breaks string
		written          bool
	}{
		{from: "a INT", to: "b STRING, a BIGINT"},
		{from: "a INT", to: "a DOUBLE"},
		{from: "a INT", to: "a DECIMAL(12, 2)"},
		{from: "a FLOAT", to: "a DOUBLE"},
		{from: "a TIMESTAMP(3)", to: "a TIMESTAMP(6)"},
		{from: "a ROW<x INT>", to: "a ROW<y STRING, x BIGINT>"},
		{from: "a ARRAY<INT>", to: "a ARRAY<BIGINT>"},
		{from: "a INT, b INT", to: "a INT"},
		{from: timed, to: timed + ", WATERMARK FOR a AS a"},
		{from: "a INT", to: "a INT, b INT", written: true},

		{from: "a BIGINT", to: "a INT", breaks: "can't hold"},
		{from: "a BIGINT", to: "a DOUBLE", breaks: "can't hold"},
		{from: "a DOUBLE", to: "a STRING", breaks: "can't hold"},
		{from: "a INT", to: "a DECIMAL(10, 2)", breaks: "can't hold"},
		{from: "a DECIMAL(10, 2)", to: "a DECIMAL(10, 3)", breaks: "can't hold"},
		{from: "a ROW<x INT, y INT>", to: "a ROW<x INT>", breaks: "can't hold"},
		{from: "a INT, b INT", to: "b INT", breaks: "queries read it"},
		{from: "a INT", to: "a INT PRIMARY KEY NOT ENFORCED", breaks: "from none to a"},
		{from: timed + ", WATERMARK FOR a AS a", to: timed + ", WATERMARK FOR b AS b", breaks: "event time"},
		{from: "a INT, b INT", to: "a INT", written: true, breaks: "readers may need"},
		{from: "a INT", to: "a BIGINT", written: true, breaks: "don't expect"},
	} {
		got := Compare([]Schema{schemaOf(t, c.from)}, schemaOf(t, c.to), Use{Written: c.written, Read: map[string]bool{"a": true}})
		if breaking := strings.Join(got.Breaking, "\n"); (breaking == "") != (c.breaks == "") || !strings.Contains(breaking, c.breaks) || breaking == "" && got.Compatible == nil {
			t.Errorf("%s to %s: got %+v, want %q", c.from, c.to, got, c.breaks)
		}
	}
}
