package reference_test

import (
	"strings"
	"testing"

	"github.com/blinklist/blinklist/sim/internal/reference"
)

func TestOnlyTheViewsThatCallAUsersGoCodeAreUnjudged(t *testing.T) {
	for query, unjudged := range map[string]bool{
		"SELECT v FROM t":       false,
		"SELECT mine(v) FROM t": true,
		"SELECT v FROM u":       false,
		"SELECT w FROM u":       true,
		"SELECT COUNT(*) FROM (SELECT mine(v) AS m FROM t)":                                                                    true,
		"SELECT k FROM t, LATERAL TABLE(mine(v)) AS x (e)":                                                                     true,
		"SELECT COUNT(*) FROM TABLE(mine(TABLE t PARTITION BY k, DESCRIPTOR(ts), v))":                                          true,
		"SELECT k FROM TUMBLE((SELECT * FROM TABLE(mine(TABLE t, DESCRIPTOR(ts)))), DESCRIPTOR(rowtime), INTERVAL '1' SECOND)": true,
	} {
		job, err := reference.Compile("job.sql", sample+"CREATE FUNCTION mine AS 'own@1' LANGUAGE GO; CREATE TABLE u (v INT, w AS mine(v))"+connection+
			"CREATE MATERIALIZED VIEW result AS "+query, offered.Formats, nil)
		if err != nil {
			t.Fatal(err)
		}
		if why := job.Views[0].Unjudged; strings.Contains(why, "own@1") != unjudged || (why != "") != unjudged {
			t.Errorf("%s: the reason is %q", query, why)
		}
	}
}
