package cloud

import "testing"

func TestJSONHasTypesAndRoundsNoNumber(t *testing.T) {
	simulateAPI(t, func(t *testing.T, r *rig) {
		const sql = "SELECT 9007199254740993 AS n, ARRAY[1.50, NULL] AS a, 7 AS i, CAST('NaN' AS DOUBLE) AS d FROM _nodes"
		const want = `{"columns":[{"name":"n","type":"BIGINT"},{"name":"a","type":"ARRAY<DECIMAL(3, 2)>"},{"name":"i","type":"INT"},{"name":"d","type":"DOUBLE"}],` +
			`"rows":[["9007199254740993",["1.50",null],7,"NaN"]]}` + "\n"
		if got := r.expect(200, rootToken, "POST", "query", object{"sql": sql, "format": "json"}); got != want {
			t.Errorf("got  %swant %s", got, want)
		}
		for _, wrong := range []object{{"sql": sql, "interval": "1ms"}, {"sql": sql, "format": "xml"}, {"sql": "SELECT * FROM nothing"}} {
			r.expect(400, rootToken, "POST", "subscribe", wrong)
		}
	})
}
