package plugin

import (
	"errors"
	"fmt"
	"strings"
	"testing"
)

// These bytes are the interface of docs/plugins.md, which modules that are already built rely on.
func TestValuesHaveTheDocumentedBytes(t *testing.T) {
	got := fmt.Sprintf("% x", ValueOf([]any{nil, false, true, int8(-2), 1.5, "a", []byte{0xff}, Time(1), Row{{"b", []string{}}}}).encoded)
	want := "08 00 01 02 03 fe ff ff ff ff ff ff ff 04 00 00 00 00 00 00 f8 3f 05 01 00 00 00 61 06 01 00 00 00 ff " +
		"07 01 00 00 00 00 00 00 00 09 05 01 00 00 00 62 08 0a 0a 0a"
	if got != want {
		t.Errorf("\n got: %s\nwant: %s", got, want)
	}
}

func TestValuesAreReadBack(t *testing.T) {
	v := ValueOf(Row{{"list", []Row{{{"t", Time(-5)}}, {}}}, {"f", float32(0.5)}, {"on", true}, {"s", "text"}, {"n", uint64(7)}})
	list, absent := v.Field("list").Elements(), v.Field("absent")
	got := fmt.Sprintln(len(list), list[0].Field("t").Time(), v.Field("f").Float(), v.Field("on").Bool(), v.Field("s").Text(), v.Field("n").Int(),
		absent.IsNull(), absent.Bool(), absent.Int(), len(absent.Bytes()), absent.Elements())
	if want := "2 -5 0.5 true text 7 true false 0 0 []\n"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestMistakesBecomeReasons(t *testing.T) {
	for want, f := range map[string]Func{
		"the value is not a FLOAT or DOUBLE":  func(args []Value) (any, error) { return args[0].Float(), nil },
		"index out of range [1]":              func(args []Value) (any, error) { return args[1], nil },
		"a type that plugin.Func doesn't lis": func([]Value) (any, error) { return map[string]int{}, nil },
		"too large for a BIGINT":              func([]Value) (any, error) { return uint64(1 << 63), nil },
		"no reason was given":                 func([]Value) (any, error) { return 1, errors.New("") },
	} {
		if output, reason := call(f, ValueOf(1).encoded); output != nil || !strings.Contains(reason, want) {
			t.Errorf("%x and %q, want %q", output, reason, want)
		}
	}
}
