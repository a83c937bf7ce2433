package sparkplug

import (
	"bytes"
	"encoding/hex"
	"math"
	"strings"
	"testing"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/internal/column"
	sp "github.com/blinklist/blinklist/internal/sparkplugtest"
)

func packed(digits string) []byte {
	data, _ := hex.DecodeString(digits)
	return sp.Nested(16, data)
}

var dataSet = sp.Nested(17, sp.Number(1, 2), sp.Nested(2, []byte(`a"`)), sp.Nested(2, []byte("b")), sp.Number(3, 1), sp.Number(3, 12),
	sp.Nested(4, sp.Nested(1, sp.Number(1, 255)), sp.Nested(1, sp.Nested(6, []byte("x")))),
	sp.Nested(4, sp.Nested(1, sp.Number(1, 2)), sp.Nested(1)))

var samples = []struct {
	datatype     uint64
	value        []byte
	want, report string
}{
	{1, sp.Int(233), "Int8,-23.0,-23,,,,,,", ""},
	{1, sp.Int(-23), "Int8,-23.0,-23,,,,,,", ""},
	{1, sp.Number(10, math.MaxUint64-22), "Int8,-23.0,-23,,,,,,", ""},
	{1, sp.Int(300), "Int8,,,,,,,,", "300 is out of range"},
	{2, sp.Int(65535), "Int16,-1.0,-1,,,,,,", ""},
	{3, sp.Int(-70000), "Int32,-70000.0,-70000,,,,,,", ""},
	{4, sp.Number(11, math.MaxUint64), "Int64,-1.0,-1,,,,,,", ""},
	{4, sp.Number(11, math.MaxUint32), "Int64,4.294967295E9,4294967295,,,,,,", ""},
	{5, sp.Int(233), "UInt8,233.0,233,,,,,,", ""},
	{5, sp.Int(-1), "UInt8,,,,,,,,", "out of range"},
	{7, sp.Int(-1), "UInt32,4.294967295E9,4294967295,,,,,,", ""},
	{7, sp.Number(11, 7), "UInt32,7.0,7,,,,,,", ""},
	{8, sp.Number(11, math.MaxUint64), "UInt64,1.8446744073709552E19,,,,,,,", "too large for a BIGINT"},
	{9, []byte{12<<3 | 5, 0, 0, 0xc0, 0x3f}, "Float,1.5,,,,,,,", ""},
	{10, sp.Double(2.5), "Double,2.5,,,,,,,", ""},
	{10, sp.Double(math.NaN()), "Double,,,,,,,,", "not a finite number"},
	{10, sp.Int(1), "Double,,,,,,,,", "field of another type"},
	{10, sp.Number(7, 1), "Double,,,,,,,,", ""},
	{11, sp.Number(14, 1), "Boolean,,,TRUE,,,,,", ""},
	{12, sp.Nested(15, []byte("é")), "String,,,,é,,,,", ""},
	{12, sp.Nested(15, []byte{0xff}), "String,,,,,,,,", "not UTF-8"},
	{13, sp.Number(11, 1656107875000), "DateTime,,1656107875000,,,,,,", ""},
	{16, dataSet, `DataSet,,,,{"columns":["a\"","b"],"rows":[[-1,"x"],[2,null]]},,,,`, ""},
	{16, sp.Nested(17, sp.Nested(2), sp.Nested(3, []byte{3}), sp.Nested(4)), "DataSet,,,,,,,,", "one value for each column"},
	{17, packed("00ff"), "Bytes,,,,AP8=,,,,", ""},
	{23, packed("d08a3075"), "Int16Array,,,,,[-30000.0, 30000.0],[-30000, 30000],,", ""},
	{23, packed(""), "Int16Array,,,,,[],[],,", ""},
	{23, packed("d08a30"), "Int16Array,,,,,,,,", "no whole number"},
	{26, packed("17fa"), "UInt8Array,,,,,[23.0, 250.0],[23, 250],,", ""},
	{30, packed("0000c03f0000c07f"), "FloatArray,,,,,[1.5, NULL],,,", "not a finite number"},
	{32, packed("0900000034ff"), "BooleanArray,,,,,,,[FALSE, FALSE, TRUE, TRUE, FALSE, TRUE, FALSE, FALSE, TRUE],", ""},
	{32, packed("0900000034"), "BooleanArray,,,,,,,,", "fewer bits"},
	{33, packed("41424300006800"), "StringArray,,,,,,,,[ABC, , h]", ""},
	{34, packed("c7d0907524010000"), "DateTimeArray,,,,,,[1256102875335],,", ""},
	{99, sp.Int(1), ",,,,,,,,", "datatype 99"},
	{0, sp.Int(1), ",,,,,,,,", "needs a datatype"},
	{0, sp.Double(1), ",1.0,,,,,,,", ""},
}

func TestValuesAreReadByTheDatatypeOfTheirBirth(t *testing.T) {
	for _, s := range samples {
		tb := newTable(t, "datatype double_value long_value boolean_value string_value double_values long_values boolean_values string_values")
		var reports []string
		if s.report != "" {
			reports = []string{s.report}
		}
		tb.expect("g/NBIRTH/n", sp.Payload(0, 0, sp.Metric(sp.Name("m"), sp.Alias(1), sp.Type(s.datatype), s.value)), s.want, reports...)
		tb.expect("g/NDATA/n", sp.Payload(0, 1, sp.Metric(sp.Alias(1), s.value)), s.want, reports...)
		tb.expect("g/NDATA/n", sp.Payload(0, 2, sp.Metric(sp.Name("m"), s.value)), s.want, reports...)
	}
}

func TestRowsHaveTheirOriginTimeAndFlags(t *testing.T) {
	tb := newTable(t, "group_id edge_node_id device_id message_type metric alias ts quality is_historical is_transient is_null seq")
	properties := sp.Nested(9, sp.Nested(1, []byte("engUnit")), sp.Nested(1, []byte("Quality")),
		sp.Nested(2, sp.Nested(8, []byte("V"))), sp.Nested(2, sp.Number(1, 3), sp.Number(3, 500)))
	tb.expect("g/DBIRTH/n/d", sp.Payload(2000, 7,
		sp.Metric(sp.Name("a"), sp.Alias(0), sp.Number(3, 1001), sp.Number(5, 1), properties),
		sp.Metric(sp.Name("b"), sp.Number(6, 1), sp.Number(7, 1)),
		sp.Metric(sp.Name("c"), sp.Number(3, 1e18))),
		"g,n,d,DBIRTH,a,0,1970-01-01 00:00:01.001,500,TRUE,FALSE,FALSE,7; g,n,d,DBIRTH,b,,1970-01-01 00:00:02.000,,FALSE,TRUE,TRUE,7; "+
			"g,n,d,DBIRTH,c,,,,FALSE,FALSE,FALSE,7", "after the year 9999")
}

func instance(members ...[]byte) []byte { return sp.Nested(18, members...) }

func TestTemplateInstancesAreFlattened(t *testing.T) {
	tb := newTable(t, "metric long_value")
	speed := func(fields ...[]byte) []byte { return sp.Metric(append(fields, sp.Int(-1))...) }
	born := speed(sp.Name("rpm"), sp.Alias(9), sp.Type(3))
	tb.expect("g/NBIRTH/n", sp.Payload(0, 0,
		sp.Metric(sp.Name("Motor"), sp.Type(19), instance(born, sp.Number(5, 1))),
		sp.Metric(sp.Name("M1"), sp.Alias(1), sp.Type(19), instance(born, sp.Metric(sp.Name("fan"), instance(born)))),
		sp.Metric(sp.Name("M2"), sp.Alias(2), sp.Type(19), instance(born))),
		"M1/rpm,-1; M1/fan/rpm,-1; M2/rpm,-1")
	tb.expect("g/NDATA/n", sp.Payload(0, 1,
		sp.Metric(sp.Alias(2), instance(speed(sp.Alias(9)))),
		sp.Metric(sp.Alias(1), instance(sp.Metric(sp.Name("fan"), instance(speed(sp.Name("rpm")))))),
		sp.Metric(sp.Alias(3), instance(speed(sp.Name("rpm"))))),
		"M2/rpm,-1; M1/fan/rpm,-1; ,", "alias 3 is unknown")
}

func TestHostStatesAreRows(t *testing.T) {
	tb := newTable(t, "message_type edge_node_id metric boolean_value ts")
	tb.expect("STATE/scada", []byte(`{"online":false,"timestamp":1000}`), "STATE,,scada,FALSE,1970-01-01 00:00:01.000")
	tb.expect("STATE/scada", []byte(`{}`), "", "a STATE message must be like")
	if rows, reports := tb.decode(tb.annotate("STATE/old", []byte("ONLINE"))); rows != "STATE,,old,TRUE," || reports != "" {
		t.Errorf("got %q and %q", rows, reports)
	}
}

func TestBadMessagesGiveNoRows(t *testing.T) {
	good, deep := sp.Metric(sp.Name("m")), sp.Metric(sp.Name("m"))
	for range maxDepth + 1 {
		deep = sp.Metric(sp.Name("m"), instance(deep))
	}
	long := sp.Name(strings.Repeat("n", maxNameBytes))
	tb := newTable(t, "*")
	for report, payload := range map[string][]byte{
		"cut short":               sp.Payload(0, 0, good, good)[:9],
		"binary encoding":         []byte(`{"metrics": []}`),
		"nest more than 8":        deep,
		"more than 20000 metrics": bytes.Repeat(sp.Metric(), maxMetrics+1),
		"more than 512 bytes":     sp.Metric(long, instance(good)),
		"not UTF-8":               sp.Metric(sp.Name("\xff")),
	} {
		tb.expect("g/NDATA/n", payload, "", report)
	}
	for _, topic := range []string{"g/NDATA", "g/NDATA/n/d", "g/DDATA/n", "g/DATA/n", "g/NDATA/", "g/DDATA/n/d/e", "g/NDATA/\xff"} {
		tb.expect(topic, good, "", "the topic is not Sparkplug")
	}
	tb.expect("g/NDATA/"+strings.Repeat("n", maxTopicBytes), good, "", "more than 256 bytes")
}

func TestColumnsAreChecked(t *testing.T) {
	for want, f := range map[string]column.Field{
		"choose from group_id, ":     field("temperature", column.Null),
		"declare it as TIMESTAMP(3)": field("ts", column.BigInt),
	} {
		if _, err := newDecoder([]column.Field{f}, nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

// FuzzDecode relies on table to check that columns stay even, and that the state comes back.
func FuzzDecode(f *testing.F) {
	for _, s := range samples {
		born := sp.Metric(sp.Name("m"), sp.Alias(1), sp.Type(s.datatype), s.value)
		f.Add(sp.Payload(1, 0, sp.BdSeq(1), born, sp.Metric(sp.Name("t"), instance(born))), sp.Payload(2, 2, sp.Metric(sp.Alias(1), s.value)), []byte{1, 0, 1, 3, 1, 'x'})
	}
	f.Fuzz(func(t *testing.T, birth, data, note []byte) {
		tb := newTable(t, "*")
		tb.decode(tb.annotate("spBv1.0/g/NBIRTH/n", birth))
		tb.restart()
		for _, topic := range []string{"g/NDATA/n", "g/NCMD/n", "g/NDEATH/n", "STATE/h"} {
			m := tb.annotate("spBv1.0/"+topic, data)
			if _, reports := tb.decode(m); strings.Contains(reports, "its note") && !bytes.Contains(append(birth, data...), []byte("its note")) {
				t.Fatal(reports)
			}
			tb.decode(connectors.Message{Topic: m.Topic, Payload: data, Note: note})
		}
	})
}
