package json

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/internal/codec"
	"github.com/blinklist/blinklist/internal/column"
)

var notFiniteWord = regexp.MustCompile(`(?i)nan|inf|ovf`)

func unmarshal(t *testing.T, payload string) (value any) {
	d := json.NewDecoder(strings.NewReader(payload))
	d.UseNumber()
	if err := d.Decode(&value); err != nil {
		t.Fatalf("%q: %v", payload, err)
	}
	return value
}

// FuzzAlike holds the quick way to the general one, for payloads that follow any other.
func FuzzAlike(f *testing.F) {
	const usual = `{"s":"a","x":1.5,"d":2.25,"a very long key, and more":"b","r":{"a":[1]}}`
	for old, changed := range map[string]string{
		`"a"`: `"\u00e9"`, "1.5": "01", "2.25": "2e1", `"b"`: "true", "long": "lung", "[1]": `["x"]`, "]}}": "]}} \n", `"x"`: `"d"`, `:2`: `: 2`, "5,": "5 ,",
	} {
		f.Add(usual, strings.Replace(usual, old, changed, 1))
		f.Add(strings.Replace(usual, old, changed, 1), usual[:len(usual)-1])
	}
	fields := []column.Field{field("s", text), field("d", double), field("r", rowOf(field("a", column.ArrayOf(double)))), field("t", timestamp)}
	f.Fuzz(func(t *testing.T, first, second string) {
		d, _ := codec.Of(Format()).NewDecoder(fields, nil)
		_, _ = d.Decode([]byte(first), column.NewBatch(fields).Columns, func(string) {})
		payloads, b := []string{first, first, second, first}, column.NewBatch(fields)
		var messages []connectors.Message
		for _, payload := range payloads {
			messages = append(messages, connectors.Message{Payload: []byte(payload)})
		}
		b.Len = d.(codec.BatchDecoder).DecodeAlike(messages, b.Columns)
		if first == usual && b.Len < 2 || slices.ContainsFunc(b.Columns, func(v *column.Vector) bool { return v.Len() != b.Len }) {
			t.Fatalf("%d of %q are taken, or their columns differ in length", b.Len, payloads)
		}
		encoder, _ := codec.Of(Format()).NewEncoder(fields, nil)
		for row, payload := range payloads[:b.Len] {
			got := string(encoder.Append(nil, b, row))
			if want, bad, err := decode(t, fields, nil, payload); err != nil || len(bad) > 0 || !slices.Equal(want, []string{got}) {
				t.Fatalf("%q gives %s; alone it gives %q, %q, %v", payload, got, want, bad, err)
			}
		}
	})
}

// FuzzDecode holds the decoder to encoding/json: in what it accepts, and in the values it reads.
func FuzzDecode(f *testing.F) {
	for _, seed := range []string{
		`{"s":"a\u00e9\ud83d\ude00\n","d":-1.5e3,"r":{"a":[1,null,2.5]}}`, `[{"s":{"k": [true]},"s":1},{"d":"2"}]`, `{"x":nan}`, `{"d":1`,
	} {
		f.Add(seed)
	}
	row := rowOf(field("s", text), field("d", double), field("r", rowOf(field("a", column.ArrayOf(double)))))
	f.Fuzz(func(t *testing.T, payload string) {
		rows, _, err := decode(t, row.Fields, nil, payload)
		payload = strings.TrimPrefix(payload, "\ufeff")
		if !json.Valid([]byte(payload)) {
			if err == nil && !notFiniteWord.MatchString(payload) {
				t.Fatalf("%q is accepted", payload)
			}
			return
		}
		if strings.Count(payload, "[")+strings.Count(payload, "{") > maxDepth {
			return
		}
		value := unmarshal(t, payload)
		objects, isArray := value.([]any)
		if !isArray {
			objects = []any{value}
		}
		usable := true
		for _, object := range objects {
			_, isObject := object.(map[string]any)
			usable = usable && isObject
		}
		if usable != (err == nil) || usable && len(rows) != len(objects) {
			t.Fatalf("%q: %d rows, %v", payload, len(rows), err)
		}
		if utf8.ValidString(payload) { // encoding/json replaces what we refuse
			for i, got := range rows {
				compare(t, row, unmarshal(t, got), objects[i])
			}
		}
	})
}

func compare(t *testing.T, typ column.Type, got, source any) {
	want := source
	switch typ.Kind {
	case column.Row:
		if members, ok := source.(map[string]any); ok {
			for _, f := range typ.Fields {
				compare(t, f.Type, got.(map[string]any)[f.Name], members[f.Name])
			}
			return
		}
		want = nil
	case column.Array:
		if items, ok := source.([]any); ok && len(items) == len(got.([]any)) {
			for i, item := range items {
				compare(t, typ.Fields[0].Type, got.([]any)[i], item)
			}
			return
		}
		want = nil
	case column.String:
		if _, isString := source.(string); !isString && source != nil {
			got = unmarshal(t, got.(string))
		}
	default:
		if _, isString := source.(string); isString {
			return // encoding/json has no view on numbers in strings
		}
		got, want = asDouble(got), asDouble(source)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatal(diff)
	}
}

func asDouble(value any) any {
	number, _ := value.(json.Number)
	if f, err := number.Float64(); err == nil {
		return f
	}
	return nil
}
