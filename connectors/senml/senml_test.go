package senml

import (
	"strings"
	"testing"

	"github.com/blinklist/blinklist/connectors/internal/formattest"
	"github.com/blinklist/blinklist/internal/column"
)

const (
	columns = "n STRING, u STRING, t TIMESTAMP(3), v DOUBLE"
	others  = "bn STRING, v BIGINT, vs STRING, vb BOOLEAN, vd STRING, s DOUBLE, ut INT"
	inJSON  = `[{"bn":"d:","bt":1.276020076001e+09,"bu":"A","bver":5,"n":"volts","u":"V","v":120.1},{"n":"amps","t":-5,"v":1.5}]`
	inCBOR  = "\x82\xa7\x21\x62d:\x22\xfb\x41\xd3\x03\xa1\x5b\x00\x10\x62\x23\x61A\x20\x05\x00\x65volts\x01\x61V\x02\xfb\x40\x5e\x06\x66\x66\x66\x66\x66" +
		"\xa3\x00\x64amps\x06\x24\x02\xf9\x3e\x00"
	resolved = `["d:volts","V","2010-06-08T18:01:16.001Z",120.1] ["d:amps","A","2010-06-08T18:01:11.001Z",1.5]`
)

func TestBasesAndTimes(t *testing.T) {
	table := formattest.New(t, Format(), columns, nil)
	table.Expect(map[string]string{
		inJSON: resolved,
		`[{"bn":"a","bv":10},{"v":1},{"bn":"","n":"b","t":-1.5}]`: `["a",null,"2026-03-01T10:00:00.000Z",11.0] ["b",null,"2026-03-01T09:59:58.500Z",10.0]`,
		`[{"t":268435455},{"t":268435456}]`:                       `[null,null,"2034-09-02T07:24:15.000Z",null] [null,null,"1978-07-04T21:24:16.000Z",null]`,
		`[{"n":"a","v":NaN,"x_y":{"z_":1}}]`:                      `["a",null,"2026-03-01T10:00:00.000Z",null] bad: column v: v is null, not finite`,
		`[{"bt":"noon","v":1}]`:                                   `[null,null,null,1.0] bad: column t: bt is "noon", which is not a number`,
		`[{"t":1700000000000,"v":1}]`:                             `[null,null,null,1.0] bad: column t: 1700000000000 is too far`,
		`[{"t":9e11,"v":1}]`:                                      `[null,null,null,1.0] bad: column t: 900000000000 seconds from 1970 are outside`,
		`[]`:                                                      "",
		`[{"v":"x"},{"bver":11}]`:                                 `error: the SenML version "11" is unknown`,
		`[{"v":1},{"scale_":2}]`:                                  `error: record 2 has the unknown field "scale_"`,
		` {"v":1}`:                                                "error: expected a SenML pack",
		`[{"v":1}`:                                                "error: invalid JSON at byte 8",
		`[{"bn":"` + strings.Repeat("x", 1<<16) + `"}` + strings.Repeat(`,{"v":1}`, 64) + "]": "error: the records' base names and units add up",
	})
	table.ExpectNoAllocation(inJSON)
}

func TestOtherValues(t *testing.T) {
	formattest.New(t, Format(), others, nil).Expect(map[string]string{
		`[{"bn":"d","v":9007199254740993,"s":2,"ut":60},{"vs":"é"}]`: `["d",9007199254740993,null,null,null,2.0,60] ["d",null,"é",null,null,null,null]`,
		`[{"bv":1,"bs":10,"vb":false},{"vd":"aGk","s":1},{"v":2}]`: `[null,null,null,false,null,10.0,null] [null,null,null,null,"aGk",11.0,null] ` +
			`[null,3,null,null,null,10.0,null]`,
	})
	formattest.New(t, Format(), "n STRING, v INT", nil, "v").Expect(map[string]string{`[{"v":NaN}]`: "[null,null]"})
}

func TestCBOR(t *testing.T) {
	table := formattest.New(t, CBORFormat(), columns, nil)
	table.Expect(map[string]string{inCBOR: resolved, "\x81\x01": "error: expected a CBOR array of maps", inJSON: "error: the payload looks like JSON"})
	table.ExpectNoAllocation(inCBOR)
	formattest.New(t, CBORFormat(), "vd STRING", nil).Expect(map[string]string{"\x81\xa1\x08\x42hi": `["aGk"]`})
}

func TestAPackHasALimitOnItsRecords(t *testing.T) {
	last := func(records int) string { return "[" + strings.Repeat("{},", records-1) + `{"v":1}]` }
	const tooMany = "error: the pack has 20001 records, and the limit is 20000"
	formattest.New(t, Format(), "v INT", nil).Expect(map[string]string{
		last(maxRecords):     "[1]",
		last(maxRecords + 1): tooMany,
		`[{"v":1,"x":"` + strings.Repeat("{", 2*maxRecords) + `"}]`: "[1]",
		"[" + strings.Repeat("{},", 2*maxRecords):                   "error: invalid JSON",
	})
	formattest.New(t, CBORFormat(), "v INT", nil).Expect(map[string]string{"\x9f" + strings.Repeat("\xa0", maxRecords+1) + "\xff": tooMany})
}

func TestARelativeTimeNeedsAnArrival(t *testing.T) {
	fields := formattest.Fields(t, "t TIMESTAMP(3)")
	d, _ := newDecoder(fields, nil)
	var reason string
	rows, err := d.Decode([]byte(`[{"v":1}]`), column.NewBatch(fields).Columns, func(r string) { reason = r })
	if rows != 1 || err != nil || !strings.Contains(reason, "counts from the arrival") {
		t.Errorf("%d rows, %v, %q", rows, err, reason)
	}
}

func TestRefusals(t *testing.T) {
	for columns, want := range map[string]string{"name STRING": "n, u, t, v", "bt DOUBLE": "no field bt", "t DOUBLE": "TIMESTAMP(3)", "v ARRAY<INT>": "row of its own"} {
		if _, err := newDecoder(formattest.Fields(t, columns), nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", columns, err)
		}
	}
}

func FuzzJSON(f *testing.F) {
	f.Add([]byte(inJSON))
	formattest.Fuzz(f, Format(), others+", n STRING, u STRING, t TIMESTAMP(3)")
}

func FuzzCBOR(f *testing.F) {
	f.Add([]byte(inCBOR))
	formattest.Fuzz(f, CBORFormat(), columns)
}
