package json

import (
	"strings"
	"testing"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/connectors/internal/formattest"
	"github.com/blinklist/blinklist/internal/column"
)

func TestDefaults(t *testing.T) {
	formattest.New(t, Format(), "n INT DEFAULT -1, r ROW<ok BOOLEAN DEFAULT FALSE>, a ARRAY<ROW<s STRING DEFAULT 'x'>>", nil).Expect(map[string]string{
		`{}`:                           `[-1,null,null]`,
		`{"n":null,"r":{},"a":[{}]}`:   `[null,{"ok":false},[{"s":"x"}]]`,
		`{"n":"N","r":{"ok":"ON"}}`:    `[null,{"ok":true},null] bad: column n: "N" is not a valid INT`,
		`[{"n":1},{"r":{"ok":"off"}}]`: `[1,null,null] [-1,{"ok":false},null]`,
	})
}

func TestJSONColumns(t *testing.T) {
	formattest.New(t, Format(), "j JSON, a ARRAY<JSON>", nil).Expect(map[string]string{
		`{"j": {"a b": [1, "x y", {}]}}`:   `["{\"a b\":[1,\"x y\",{}]}",null]`,
		`{"j":"1","a":[1,"\n",null,true]}`: `["\"1\"",["1","\"\\n\"",null,"true"]]`,
		`{"j":{"t":nan,"h":2}}`:            `["{\"t\":null,\"h\":2}",null] bad: column j: "nan" is not a finite number`,
		`{"j":{"t":1,}}`:                   `error: invalid JSON at byte 12`,
	})
}

const withParts = "n INT, doc JSON METADATA FROM 'payload', rest JSON METADATA FROM 'payload.undeclared'"

func TestWholeObjectsAndUndeclaredKeys(t *testing.T) {
	formattest.New(t, Format(), withParts, nil).Expect(map[string]string{
		`{"n": 1}`:                 `[1,"{\"n\":1}","{}"]`,
		`{"doc":2,"\u006e":1}`:     `[1,"{\"doc\":2,\"\\u006e\":1}","{\"doc\":2}"]`,
		`[{"a":{"n":1},"b":2},{}]`: `[null,"{\"a\":{\"n\":1},\"b\":2}","{\"a\":{\"n\":1},\"b\":2}"] [null,"{}","{}"]`,
	})
	formattest.New(t, Format(), withParts, nil, "n", "doc").Expect(map[string]string{`{"n":1,"doc":2}`: `[null,null,"{\"doc\":2}"]`})
}

func TestPayloadsThatAreAlikeGetWhatIsDeclared(t *testing.T) {
	fields := formattest.Fields(t, "j JSON, n INT DEFAULT 7")
	d, _ := newDecoder(fields, nil)
	b, message := column.NewBatch(fields), connectors.Message{Payload: []byte(`{"j":"x"}`)}
	if _, err := d.Decode(message.Payload, b.Columns, nil); err != nil {
		t.Fatal(err)
	}
	if taken := d.(*decoder).DecodeAlike([]connectors.Message{message}, b.Columns); taken != 1 {
		t.Fatal("the payload was not taken as alike")
	}
	if got := string(column.AppendJSONObject(nil, fields, b.Columns, 1)); got != `{"j":"\"x\"","n":7}` {
		t.Error(got)
	}
}

func FuzzDeclared(f *testing.F) {
	f.Add([]byte(`[{"n":1,"j":{"a":[nan,"\u00e9"]}},{"x":[]}]`))
	f.Add([]byte(`{"j":` + strings.Repeat("[", 70)))
	formattest.Fuzz(f, Format(), withParts+", j JSON DEFAULT '{}'")
}
