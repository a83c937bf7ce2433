package protobuf

import (
	"bytes"
	_ "embed"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/internal/codec"
	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/sql"
)

//go:embed testdata/kinds.desc
var descriptors []byte

const (
	reading = "plant.Reading"
	scalars = "f64 DOUBLE, f32 FLOAT, i32 INT, i64 BIGINT, u32 BIGINT, u64 DECIMAL(20), s32 INT, s64 BIGINT, " +
		"x32 BIGINT, x64 BIGINT, sx32 INT, sx64 BIGINT, flag BOOLEAN, text STRING, blob STRING, state STRING"
	part   = "ROW<name STRING, marks ARRAY<INT>, `inner` ROW<name STRING>>"
	others = "maybe INT, part " + part + ", parts ARRAY<" + part + ">, samples ARRAY<DOUBLE>, counts ARRAY<ROW<`key` STRING, `value` INT>>, " +
		"code INT, piece ROW<name STRING>, `at` TIMESTAMP(3), level DOUBLE, labels ARRAY<STRING>"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// encode has the library encode each text, and joins them.
func encode(message string, texts ...string) (payload []byte) {
	var set descriptorpb.FileDescriptorSet
	must(0, proto.Unmarshal(descriptors, &set))
	found := must(must(protodesc.NewFiles(&set)).FindDescriptorByName(protoreflect.FullName(message)))
	for _, text := range texts {
		m := dynamicpb.NewMessage(found.(protoreflect.MessageDescriptor))
		must(0, prototext.Unmarshal([]byte(text), m))
		payload = append(payload, must(proto.MarshalOptions{Deterministic: true}.Marshal(m))...)
	}
	return payload
}

func fieldsOf(columns string) (fields []column.Field) {
	for _, c := range must(sql.Parse(sql.NewSource("t.sql", "CREATE TABLE t ("+columns+") WITH ('a' = 'b')")))[0].(*sql.CreateTable).Columns {
		fields = append(fields, column.Field{Name: c.Name.Text, Type: c.Type})
	}
	return fields
}

func optionsOf(set []byte, message string) connectors.Options {
	return connectors.Options{setOption: base64.StdEncoding.EncodeToString(set), messageOption: message}
}

// decode returns the row and the reports. It reads the payload twice, as nothing may stay from one to the next.
func decode(t *testing.T, d codec.Decoder, fields []column.Field, payload []byte) string {
	vectors, rows := column.NewBatch(fields).Columns, 0
	var outcomes [2]string
	for i := range outcomes {
		var cells, reports []string
		added, err := d.Decode(payload, vectors, func(reason string) { reports = append(reports, " ! "+reason) })
		if rows += added; err != nil {
			reports = append(reports, "refused: "+err.Error())
		}
		for _, v := range vectors {
			if expectLength(t, v, rows); added > 0 {
				cells = append(cells, string(v.AppendJSON(nil, rows-1)))
			}
		}
		outcomes[i] = strings.Join(cells, " ") + strings.Join(reports, "")
	}
	if outcomes[0] != outcomes[1] {
		t.Fatalf("first %s, then %s", outcomes[0], outcomes[1])
	}
	return outcomes[0]
}

func expectLength(t *testing.T, v *column.Vector, want int) {
	if v.Len() != want {
		t.Fatalf("a %s has %d values, want %d", v.Type, v.Len(), want)
	}
	if v.Type.Kind == column.Array && want > 0 {
		_, want = v.Span(want - 1)
	}
	for _, child := range v.Children {
		expectLength(t, child, want)
	}
}

var cases = []struct {
	columns string
	payload []byte
	want    string
}{
	{scalars, encode(reading, `f64: 1.5 f32: 0.1 i32: -3 i64: -4 u32: 4294967295 u64: 18446744073709551615 s32: -2147483648 s64: -8
		x32: 4294967295 x64: 10 sx32: -11 sx64: -12 flag: true text: " é" blob: "\000\377" state: FAULT`),
		`1.5 0.1 -3 -4 4294967295 18446744073709551615 -2147483648 -8 4294967295 10 -11 -12 true " é" "AP8=" "FAULT"`},
	{scalars, nil, `0.0 0.0 0 0 0 0 0 0 0 0 0 0 false "" "" "OFF"`},
	{others, nil, "null null null null null null null null null null"},
	{others, encode(reading, `maybe: 0 part {inner {name: "i"}} parts {name: "a" marks: [-1, 2]} parts {} samples: [1, 2.5]
		counts {key: "k" value: 7} code: 0 at {seconds: -1 nanos: 123456789} level {} labels {value: "l"} labels {}`),
		`0 {"name":"","marks":null,"inner":{"name":"i"}} [{"name":"a","marks":[-1,2],"inner":null},{"name":"","marks":null,"inner":null}] ` +
			`[1.0,2.5] [{"key":"k","value":7}] 0 null "1969-12-31T23:59:59.123Z" 0.0 ["l",""]`},
	{"i32 INT, part " + part, encode(reading, `i32: 1 part {name: "a" marks: 1}`, `i32: 2 part {marks: 2}`, `part {name: "b"}`),
		`2 {"name":"b","marks":[1,2],"inner":null}`},
	{"code INT, piece ROW<name STRING>", encode(reading, `code: 1`, `word: "unread"`), "null null"},
	{"code INT, piece ROW<name STRING>", encode(reading, `piece {name: "a"}`, `code: 1`, `piece {}`), `null {"name":""}`},
	{"part ROW<marks ARRAY<INT>>", []byte{0x92, 1, 7, 0x10, 1, 0x12, 1, 4, 0x10, 6}, `{"marks":[-1,2,3]}`},
	{"state STRING", encode(reading, "state: 9"), `"9"`},
	{"state TINYINT, u64 DOUBLE, `at` ROW<seconds BIGINT>", encode(reading, "state: ON u64: 3 at {seconds: 5}"), `1 3.0 {"seconds":5}`},
	{"i64 TIMESTAMP(3), text TIMESTAMP(0)", encode(reading, `i64: 1700000000123 text: "2024-01-31 13:04:05"`),
		`"2023-11-14T22:13:20.123Z" "2024-01-31T13:04:05Z"`},
	{"u32 INT, flag BOOLEAN", encode(reading, "u32: 4294967295 flag: true"), "null true ! column u32: "},
	{"u64 BIGINT", encode(reading, "u64: 18446744073709551615"), "null ! column u64: "},
	{"samples ARRAY<DOUBLE>", encode(reading, "samples: [nan, 1]"), `[null,1.0] ! column samples: "NaN" is not a finite`},
	{"`at` TIMESTAMP(3)", encode(reading, "at {seconds: 1700000000123}"), "null ! column at: 1700000000123 seconds"},
	{"text STRING", []byte{0x72, 1, 0xff}, "null ! column text: "},
	{"f64 DOUBLE", []byte{8, 1}, "null ! column f64: it was sent as another type"},
	{"samples ARRAY<DOUBLE>", append(encode(reading, "samples: 1"), 0xa0, 1, 1), "null ! column samples: it was sent as another type"},
	{others, append(encode(reading, `samples: nan parts {marks: 1}`), 0x9a, 1, 3, 0x10, 1, 0x10), "refused: the payload can't be read as plant.Reading: it is cut short"},
	{scalars, []byte(`{"f64": 1}`), "refused: "},
	{others, bytes.Repeat([]byte{0x9a, 1, 0}, 200_000), "refused: the payload can't be read as plant.Reading: its row would take more"},
}

func TestMessagesBecomeRows(t *testing.T) {
	for _, c := range cases {
		fields := fieldsOf(c.columns)
		got := decode(t, must(newDecoder(fields, optionsOf(descriptors, reading))), fields, c.payload)
		if strings.Contains(c.want, " ! ") || strings.HasPrefix(c.want, "refused") { // only a report's start is given
			got = got[:min(len(got), len(c.want))]
		}
		if got != c.want {
			t.Errorf("%s\n got: %.500s\nwant: %s", c.columns, got, c.want)
		}
	}
}

func TestDefaultsAreReadOnRequest(t *testing.T) {
	fields := fieldsOf("`offset` INT, gain FLOAT, mark STRING, `first` STRING, chosen INT, list ARRAY<INT>, `next` ROW<gain DOUBLE>")
	for asked, want := range map[string]string{"false": "null null null null null null null", "true": `-5 1.5 "ASdc" "LOW" 4 [] {"gain":1.5}`} {
		options := optionsOf(descriptors, "Legacy")
		options[defaultsOption] = asked
		if got := decode(t, must(newDecoder(fields, options)), fields, encode("Legacy", "Old {x: 1}")); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestEditionsSayWhichFieldsCanBeAbsent(t *testing.T) {
	var set descriptorpb.FileDescriptorSet
	must(0, prototext.Unmarshal([]byte(`file {syntax: "editions" edition: EDITION_2023 options {features {field_presence: IMPLICIT}} message_type {name: "M"
		field {name: "a" number: 1 type: TYPE_INT32} field {name: "b" number: 2 type: TYPE_INT32 options {features {field_presence: EXPLICIT}}}}}`), &set))
	fields := fieldsOf("a INT, b INT")
	if got := decode(t, must(newDecoder(fields, optionsOf(must(proto.Marshal(&set)), "M"))), fields, nil); got != "0 null" {
		t.Error(got)
	}
}

func TestAColumnThatIsNotReadGivesNoBadValue(t *testing.T) {
	d := must(newDecoder([]column.Field{{Name: "samples"}}, optionsOf(descriptors, reading)))
	if got := decode(t, d, fieldsOf("samples ARRAY<DOUBLE>"), encode(reading, "samples: nan")); got != "null" {
		t.Error(got)
	}
}

func TestTablesAreCheckedAgainstTheDescriptor(t *testing.T) {
	var bare descriptorpb.FileDescriptorSet
	must(0, proto.Unmarshal(descriptors, &bare))
	bare.File = slices.DeleteFunc(bare.File, func(f *descriptorpb.FileDescriptorProto) bool { return f.GetPackage() == "google.protobuf" })
	whole, noImports := optionsOf(descriptors, reading), optionsOf(must(proto.Marshal(&bare)), reading)
	for _, c := range []struct {
		columns string
		options connectors.Options
		want    string
	}{
		{"part ROW<nam STRING>", whole, "column part.nam: plant.Reading.Part has no such field; it has name, marks, inner"},
		{"f64 INT", whole, "column f64 is double in the descriptor; declare it as DOUBLE"},
		{"samples DOUBLE", whole, "is repeated double in the descriptor; declare it as an ARRAY of DOUBLE"},
		{"i32 ARRAY<INT>", whole, "declare it as INT"},
		{"counts STRING", whole, "is a map in the descriptor; declare it as ARRAY<ROW<`key`"},
		{"`at` BIGINT", whole, "declare it as TIMESTAMP(3)"},
		{"level STRING", whole, "declare it as DOUBLE"},
		{"part " + strings.Repeat("ROW<`inner` ", 40) + "ROW<name STRING" + strings.Repeat(">", 41), whole, "nests more than 32 deep"},
		{"`at` TIMESTAMP(3), level DOUBLE", noImports, "<nil>"},
		{"`at` ROW<seconds BIGINT>", noImports, "lacks its type google.protobuf.Timestamp; make one with `protoc --include_imports"},
		{"`old` ROW<x INT>", optionsOf(descriptors, "Legacy"), "groups"},
		{"marks ARRAY<INT>", optionsOf(descriptors, "com.example.plant.Kinds$Reading$Part"), "<nil>"},
		{"f64 DOUBLE", optionsOf(descriptors, "com.example.plant.Reading"), "<nil>"},
		{"f64 DOUBLE", optionsOf(descriptors, "Reading"), "to one of Legacy, Legacy.Old, plant.Reading, plant.Reading.Part"},
		{"f64 DOUBLE", optionsOf([]byte(`syntax = "proto3";`), reading), "it is no descriptor set"},
		{"f64 DOUBLE", connectors.Options{setOption: "kinds.desc"}, "it is not base64"},
		{"f64 DOUBLE", connectors.Options{}, "add 'protobuf.descriptor-set-file'"},
	} {
		if _, err := newDecoder(fieldsOf(c.columns), c.options); !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("%.60s: got %v, want %s", c.columns, err, c.want)
		}
	}
}

func FuzzDecode(f *testing.F) {
	for _, c := range cases[:len(cases)-1] {
		f.Add(descriptors, c.payload)
	}
	fields := fieldsOf(scalars + ", " + others)
	f.Fuzz(func(t *testing.T, set, payload []byte) {
		for _, set := range [][]byte{descriptors, set} {
			if d, err := newDecoder(fields, optionsOf(set, reading)); err == nil {
				decode(t, d, fields, payload)
			}
		}
	})
}

func BenchmarkDecode(b *testing.B) {
	fields := fieldsOf(scalars)
	d, rows := must(newDecoder(fields, optionsOf(descriptors, reading))), column.NewBatch(fields)
	for b.Loop() {
		must(d.Decode(cases[0].payload, rows.Columns, nil))
		rows.Reset()
	}
}
