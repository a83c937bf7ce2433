package influx

import (
	"strings"
	"testing"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/connectors/internal/formattest"
)

const (
	columns = "_measurement STRING, host STRING, v DOUBLE, n BIGINT DEFAULT 0, _time TIMESTAMP(3)"
	full    = "cpu,host=a v=1.5,n=9007199254740993i,s=\"x\",ok=t 1700000000123456789\n"
)

func TestDecode(t *testing.T) {
	table := formattest.New(t, Format(), columns, nil)
	table.Expect(map[string]string{
		full: `["cpu","a",1.5,9007199254740993,"2023-11-14T22:13:20.123Z"]`,
		"# note\n\n m v=1 1700000000\r\nm  n=2u \r\n": `["m",null,1.0,0,"2023-11-14T22:13:20.000Z"] ["m",null,null,2,"2026-03-01T10:00:00.000Z"]`,
		"m v=nan,n=3": `["m",null,null,3,"2026-03-01T10:00:00.000Z"] bad: column v: "NaN"`,
		"m n=1.5 -1":  `["m",null,null,null,"1969-12-31T23:59:59.000Z"] bad: column n`,
		"# only":      "",
		"":            "error: the payload is empty",
		"m v=1\nm":    "error: invalid line protocol in line 2: expected a field, found the end of the line",
		"m,host v=1":  `error: invalid line protocol in line 1: expected a tag as key=value, found "host v=1"`,
		"m,host= v=1": "error: invalid line protocol in line 1: expected a tag's value",
		"m v=on":      `error: invalid line protocol in line 1: expected a number, a boolean or a string in double quotes, found "on"`,
		"m v=0x1p2":   "error: invalid line protocol in line 1: expected a number",
		"m v=1.5i":    "error: invalid line protocol in line 1: expected a number",
		`m v="x`:      "error: invalid line protocol in line 1: expected a closing quote",
		`m v="x"1`:    "error: invalid line protocol in line 1: expected a timestamp",
		"m v=1 12:00": `error: invalid line protocol in line 1: expected a timestamp in digits, or the end of the line, found "12:00"`,
		"m v=1,":      "error: invalid line protocol in line 1: expected a field",
	})
	table.ExpectNoAllocation(full + "m v=2")
}

func TestEscapesAndUndeclaredKeys(t *testing.T) {
	formattest.New(t, Format(), "_measurement STRING, `a,b=c d` STRING, s STRING, rest JSON METADATA FROM 'payload.undeclared'", nil).Expect(map[string]string{
		`my\ m\,1,a\,b\=c\ d=x\ y\z s="a \"b\", \\ c` + "\n" + `d",e=-.5e1,ok=F 1`: `["my m,1","x y\\z","a \"b\", \\ c\nd","{\"e\":-5.0,\"ok\":false}"]`,
		"m,s=tag s=\"field\"": `["m",null,"field","{}"]`,
	})
}

func TestPrecision(t *testing.T) {
	formattest.New(t, Format(), "_time TIMESTAMP(3)", connectors.Options{precisionOption: "ms"}).Expect(map[string]string{
		"m v=1 1500":       `["1970-01-01T00:00:01.500Z"]`,
		"m v=1 1700000000": `[null] bad: column _time: "1700000000" is not a plausible time in the declared unit`,
	})
}

func TestRefusals(t *testing.T) {
	for columns, want := range map[string]string{"_time BIGINT": "TIMESTAMP(3)", "_time TIMESTAMP DEFAULT 0": "no DEFAULT", "tags ROW<a INT>": "each tag"} {
		if _, err := newDecoder(formattest.Fields(t, columns), nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", columns, err)
		}
	}
}

func FuzzDecode(f *testing.F) {
	f.Add([]byte(full + `m\ 1,a\==b s="\"",u=1u`))
	formattest.Fuzz(f, Format(), columns+", doc JSON METADATA FROM 'payload'")
}
