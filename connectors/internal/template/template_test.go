package template

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/blinklist/blinklist/connectors"
)

var columns = []connectors.Column{
	{Name: "device", Type: "STRING"}, {Name: "ts", Type: "TIMESTAMP"}, {Name: "n", Type: "BIGINT"},
	{Name: "tags", Type: "ARRAY", Fields: []connectors.Column{{Type: "STRING"}}},
}

func TestValuesStayText(t *testing.T) {
	values := []any{"a.b *>\n%ü{n}", time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC), nil, nil}
	for text, want := range map[string]string{
		"plain":                      "plain",
		"in.{device}.{n}":            "in.a%2eb%20%2a%3e%0a%25ü{n}.null",
		"${ROOT}/{ts|yyyy.MM/dd1HH}": "${ROOT}/2026.01/02103",
		"{ts}":                       "2026-01-02T03:04:05Z",
	} {
		if parsed, err := Parse(text, columns); err != nil || parsed.Expand(values, Percent(".*>")) != want {
			t.Errorf("%s gave %q (%v), want %q", text, parsed.Expand(values, Percent(".*>")), err, want)
		}
	}
}

func TestMistakesAreNamed(t *testing.T) {
	keyed := append([]connectors.Column{{Name: "id", Type: "STRING", Key: true}}, columns...)
	if _, err := Parse("{id}{device}", keyed); !strings.Contains(fmt.Sprint(err), "{device} is not part of the PRIMARY KEY") {
		t.Error(err)
	}
	for text, want := range map[string]string{"{Device}": "no column", "{tags}": "ARRAY", "{n|yyyy}": "only a TIMESTAMP", "{ts|YYYY}": "no other letters"} {
		if _, err := Parse(text, columns); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: %v", text, err)
		}
	}
}
