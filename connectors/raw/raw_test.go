package raw

import (
	"strings"
	"testing"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/connectors/internal/formattest"
)

func TestDecode(t *testing.T) {
	for columns, outcomes := range map[string]map[string]string{
		"v DOUBLE":       {"21.5": "[21.5]", " -3\r\n": "[-3.0]", "unavailable": `[null] bad: column v: "unavailable"`, "": "error: the payload is empty"},
		"v BOOLEAN":      {"ON": "[true]", "off": "[false]", "1": "[true]", "TOGGLE": "[null] bad: column v"},
		"v STRING":       {" a\nb": `[" a\nb"]`, "\xff": "[null] bad: column v"},
		"v TIMESTAMP(0)": {"2024-01-31 13:00:00": `["2024-01-31T12:00:00Z"]`},
	} {
		formattest.New(t, Format(), columns, connectors.Options{"raw.time-zone": "+01:00"}).Expect(outcomes)
	}
	formattest.New(t, Format(), "v INT", nil, "v").Expect(map[string]string{"unread": "[null]"})
	formattest.New(t, Format(), "v DOUBLE", nil).ExpectNoAllocation("21.5")
}

func TestRefusals(t *testing.T) {
	for columns, want := range map[string]string{"a INT, b INT": "one physical column", "a ARRAY<INT>": "can't fill", "a INT": "never as binary"} {
		options := connectors.Options{}
		if columns == "a INT" {
			options["raw.endianness"] = "big-endian"
		}
		if _, err := newDecoder(formattest.Fields(t, columns), options); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", columns, err)
		}
	}
}

func FuzzDecode(f *testing.F) {
	f.Add([]byte("21.5"))
	formattest.Fuzz(f, Format(), "v DECIMAL(9, 2)")
}
