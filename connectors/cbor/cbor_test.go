package cbor

import (
	"encoding/hex"
	"strconv"
	"strings"
	"testing"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/connectors/internal/formattest"
)

func unhex(t testing.TB, digits string) string {
	data, err := hex.DecodeString(strings.ReplaceAll(digits, " ", ""))
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

// underV makes each item the value of the key v.
func underV(t *testing.T, items map[string]string) map[string]string {
	outcomes := map[string]string{}
	for digits, want := range items {
		outcomes["\xa1\x61v"+unhex(t, digits)] = want
	}
	return outcomes
}

// Most items are from appendix A of RFC 8949.
func TestItems(t *testing.T) {
	items := map[string]string{
		"00": "0", "1818": "24", "1903e8": "1000", "1bffffffffffffffff": "18446744073709551615", "20": "-1", "3903e7": "-1000",
		"3bffffffffffffffff": "-18446744073709551616", "c249010000000000000000": "18446744073709551616", "c349010000000000000000": "-18446744073709551617",
		"f93e00": "1.5", "f97bff": "65504.0", "f90001": "5.960464477539063e-08", "f9c400": "-4.0", "fa47c35000": "100000.0", "fb3ff199999999999a": "1.1",
		"c48221196ab3": "27315e-2", "c49f21c24101ff": "1e-2", "f4": "false", "f5": "true", "81f7": "[null]", "81f8ff": "[null]",
		"4401020304": `"AQIDBA"`, "5f42010243030405ff": `"AQIDBAU"`, "62225c": `"\"\\"`, "62c3bc": `"ü"`, "7f657374726561646d696e67ff": `"streaming"`,
		"80": "[]", "9f018202039f0405ffff": "[1,[2,3],[4,5]]", "a201022004": `{"1":2,"-1":4}`, "bf6346756ef563416d7421ff": `{"Fun":true,"Amt":-2}`,
		"d9d9f701": "1", "d8643929b3": `"1940-10-09"`,
	}
	for digits, text := range items {
		items[digits] = "[" + strconv.Quote(text) + "]"
	}
	formattest.New(t, Format(), "v JSON", nil).Expect(underV(t, items))
}

func TestTimes(t *testing.T) {
	formattest.New(t, Format(), "v TIMESTAMP(3)", connectors.Options{"cbor.timestamp-unit": "ms"}).Expect(underV(t, map[string]string{
		"c074323031332d30332d32315432303a30343a30305a": `["2013-03-21T20:04:00.000Z"]`,
		"c11a514b67b0":         `["2013-03-21T20:04:00.000Z"]`,
		"c1fb41d452d9ec200000": `["2013-03-21T20:04:00.500Z"]`,
		"c120":                 `["1969-12-31T23:59:59.000Z"]`,
		"1903e8":               `["1970-01-01T00:00:01.000Z"]`,
		"c11b0000018cc251f400": `[null] bad: column v: "1704067200000.0 s"`,
		"c1f97e00":             `[null] bad: column v: "NaN s"`,
	}))
}

const (
	columns = "v DOUBLE DEFAULT 0, `1` ROW<a ARRAY<STRING>>, t TIMESTAMP(0)"
	full    = "a3 6176 f93e00 01 a1 6161 82 6178 4101 6174 c11a514b67b0"
)

func TestRowsAndMistakes(t *testing.T) {
	outcomes := map[string]string{}
	for digits, want := range map[string]string{
		full:                       `[1.5,{"a":["x","AQ"]},"2013-03-21T20:04:00Z"]`,
		"82 a0 a16176f9fc00":       `[0.0,null,null] [null,null,null] bad: column v: "-Infinity" is not a finite number`,
		"a1 01 a1 6161 81 61ff":    `[0.0,{"a":[null]},null] bad: column 1.a[]`,
		"":                         "error: the payload is empty",
		"01":                       "error: expected a CBOR map or an array of maps",
		"7b7d":                     "error: the payload looks like JSON",
		"a000":                     "error: invalid CBOR at byte 1: more follows",
		"9bffffffffffffffff":       "error: invalid CBOR at byte 9: the payload ends",
		"a1 00 5bffffffffffffffff": "error: invalid CBOR at byte 11: the payload ends",
		"bf 00 ff":                 "error: invalid CBOR at byte 2: no item starts with 0xff",
		"a1 00 1c":                 "error: invalid CBOR at byte 2: no item starts with 0x1c",
		"a1 80 00":                 "error: invalid CBOR at byte 2: a key is neither",
		"a1 00 7f 4100 ff":         "error: invalid CBOR at byte 4: a string in chunks",
		"a1 00 c4 82 f4 00":        "error: invalid CBOR at byte 6: a decimal fraction",
		"a1 00 c2 5881" + strings.Repeat("01", 129): "error: invalid CBOR at byte 134: a bignum has more",
		"a1 00" + strings.Repeat("81", 63) + "00":   "[0.0,null,null]",
		"a1 00" + strings.Repeat("81", 64) + "00":   "error: invalid CBOR at byte 66: maps, arrays and tags are nested",
		"9f" + strings.Repeat("a0", 70_000) + "ff":  "error: invalid CBOR at byte 65537: arrays have more than 65536 elements",
		strings.Repeat("c6", 100_000):               "error: invalid CBOR at byte 65: maps, arrays and tags are nested",
	} {
		outcomes[unhex(t, digits)] = want
	}
	table := formattest.New(t, Format(), columns, nil)
	table.Expect(outcomes)
	table.ExpectNoAllocation(unhex(t, full))
}

func FuzzDecode(f *testing.F) {
	f.Add([]byte(unhex(f, full)))
	f.Add([]byte(unhex(f, "9f bf 00 c49f21c24101ff 7f6176ff fa47c35000 ff ff")))
	formattest.Fuzz(f, Format(), columns+", doc JSON METADATA FROM 'payload'")
}
