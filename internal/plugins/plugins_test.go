package plugins_test

import (
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/blinklist/blinklist/connectors/standard"
	"github.com/blinklist/blinklist/internal/local"
	"github.com/blinklist/blinklist/internal/plugins"
	"github.com/blinklist/blinklist/internal/plugintest"
)

const (
	fromGuest = " LANGUAGE WASM WITH ('wasm.module' = 'guest.wasm');\n"
	scale     = "CREATE FUNCTION scale(v BIGINT) RETURNS BIGINT AS 'scale@1'" + fromGuest
	mean      = "CREATE FUNCTION mean(v BIGINT) RETURNS DOUBLE STATE ROW<n BIGINT, `sum` BIGINT> AS 'mean@1'" + fromGuest
)

// run returns a job's rows as CSV, apart by "; ", and its warnings. The job's table t reads the lines.
func run(t *testing.T, cut, columns, format, lines, statements string) (rows, warnings string, err error) {
	t.Helper()
	dir := t.TempDir()
	for name, data := range map[string][]byte{"guest.wasm": plugintest.Guest(t, 2), "in": []byte(lines)} {
		if err := os.WriteFile(filepath.Join(dir, name), data, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	text := fmt.Sprintf("CREATE TABLE t (%s) WITH ('connector' = 'filesystem', 'path' = '%s/in', 'format' = %s);\n%s", columns, dir, format, statements)
	job, lookups, err := local.Compile(standard.Connectors(), filepath.Join(dir, "job.sql"), text)
	if err != nil {
		return "", "", err
	}
	var out, stderr strings.Builder
	err = local.Run(t.Context(), job, lookups, "csv", cut, &out, &stderr)
	return strings.Join(strings.Split(strings.TrimSpace(strings.ReplaceAll(out.String(), "\r", "")), "\n")[1:], "; "), stderr.String(), err
}

func expect(t *testing.T, what string, rows, warnings string, err error, wantRows string, wantWarnings ...string) {
	t.Helper()
	if err != nil || rows != wantRows || len(wantWarnings) == 0 && warnings != "" {
		t.Errorf("%s: %v\n got: %s\nwant: %s\n%s", what, err, rows, wantRows, warnings)
	}
	for _, want := range wantWarnings {
		if !strings.Contains(warnings, want) {
			t.Errorf("%s: the warnings lack %q:\n%s", what, want, warnings)
		}
	}
}

func values(all ...any) (lines string) {
	for _, v := range all {
		lines += fmt.Sprintf("{\"v\":%v}\n", v)
	}
	return lines
}

// The guest multiplies by the number of calls that it remembers, so any trace of an earlier one would show.
func TestAFailureCostsOnlyItsRow(t *testing.T) {
	rows, warnings, err := run(t, "auto", "v BIGINT", "'json'", values(1, -1, 2, -2, -3, 3, -4, -5, -6, "null", 4), scale+"SELECT v, scale(v) FROM t;")
	expect(t, "scale", rows, warnings, err, "1,2; -1,; 2,4; -2,; -3,; 3,6; -4,; -5,; -6,; ,; 4,8",
		"in:2: scale@1(v): panic at main.go:", ": unlucky\n", "in:4: scale@1(v): it ran for more than 10000000 steps", "in:5: scale@1(v): it needs more than its 8.0 MiB of memory",
		"in:7: scale@1(v): it", "in:8: scale@1(v): no such ? reading", "in:9: scale@1(v): it exited with status 3", "value 6\n")
	rows, warnings, err = run(t, "auto", "v BIGINT", "'json'", values(1), "CREATE FUNCTION f() RETURNS INT AS 'bare@1'"+fromGuest+"SELECT v, f() FROM t;")
	expect(t, "bare", rows, warnings, err, "1,", "after: panic: with no net\n")
}

func TestAGuestSeesNothingOfTheMachine(t *testing.T) {
	rows, warnings, err := run(t, "auto", "v BIGINT", "'json'", values(1, 2, 3),
		"CREATE FUNCTION outside(v BIGINT) RETURNS ROW<file BOOLEAN, variables INT, `now` TIMESTAMP(6), random BIGINT> AS 'outside@1'"+fromGuest+
			"SELECT file, variables, YEAR(`now`), COUNT(*) FROM t, LATERAL TABLE(outside(v)) GROUP BY file, variables, `now`, random;")
	expect(t, "outside", rows, warnings, err, "false,0,1970,3")
}

func TestEveryTypeComesBack(t *testing.T) {
	for _, c := range [][3]string{
		{"BOOLEAN", "true", "true"}, {"TINYINT", "-128", "-128"}, {"BIGINT", "-9223372036854775808", "-9223372036854775808"},
		{"FLOAT", "0.1", "0.1"}, {"DOUBLE", "-1e300", "-1e+300"}, {"DECIMAL(38, 2)", "123456789012345678901234567890.12", "123456789012345678901234567890.12"},
		{"STRING", `"` + strings.Repeat("é", 5000) + `"`, strings.Repeat("é", 5000)}, {"DATE", `"1969-12-31"`, "1969-12-31"}, {"TIME(3)", `"23:59:59.999"`, "23:59:59.999"},
		{"TIMESTAMP(6)", `"2026-03-01 10:00:00.000001"`, "2026-03-01T10:00:00.000001Z"},
		{"ARRAY<ROW<a INT, b ARRAY<STRING>>>", `[{"a":1,"b":["x",null]},null,{"b":[]}]`, `"[{""a"":1,""b"":[""x"",null]},null,{""a"":null,""b"":[]}]"`},
	} {
		rows, warnings, err := run(t, "auto", "v "+c[0], "'json'", values(c[1]), fmt.Sprintf("CREATE FUNCTION f(v %s) RETURNS %[1]s AS 'echo@1'%sSELECT f(v) FROM t;", c[0], fromGuest))
		expect(t, c[0], rows, warnings, err, c[2])
	}
	rows, warnings, err := run(t, "auto", "v STRING", "'json'", values(`"A+/8Ag=="`, `"A-_8Ag"`, `"a b"`), "CREATE FUNCTION f(v BYTES) RETURNS BYTES AS 'echo@1'"+fromGuest+"SELECT 1, f(v) FROM t;")
	expect(t, "BYTES", rows, warnings, err, "1,A+/8Ag==; 1,A+/8Ag==; 1,", `v is BYTES, and "a b" is not base64`)
}

func text(s string) string { return string(plugins.AppendSized(nil, plugins.Text, s)) }

const one, array, row, end = "\x03\x01\x00\x00\x00\x00\x00\x00\x00", "\x08", "\x09", "\x0a"

func TestOutputThatDoesNotFit(t *testing.T) {
	const malformed = "what it wrote is not one whole value"
	for _, c := range [][3]string{
		{"INT", one + one, malformed}, {"INT", one[:8], malformed}, {"INT", "\x0b", malformed}, {"INT", end, malformed},
		{"STRING", "\x05\xff\xff\xff\xffx", malformed}, {"ARRAY<INT>", array + one, malformed}, {"ROW<a INT>", row + one + one + end, malformed},
		{"ROW<a INT>", row + text("b") + strings.Repeat(array, 100_000), malformed},
		{"INT", "", "its result is larger than 1 MiB"},
		{"INT", text("1"), "it gave text where INT is declared"},
		{"INT", "\x04" + one[1:], "it gave a float where INT is declared"},
		{"TINYINT", "\x03\x00\x01" + one[3:], `"256" is not a valid TINYINT`},
		{"STRING", text("\xff"), "expected text in UTF-8"},
		{"TIMESTAMP(3)", "\x07" + strings.Repeat("\x7f", 8), "outside the years 0001 to 9999"},
		{"ROW<a INT>", row + text("a") + one + text("a") + one + end, "it gave the field a twice"},
		{"ARRAY<ROW<a INT, b INT, c INT, d INT, e INT, f INT>>", array + strings.Repeat("\x00", 150_000) + end, "more than 1048576 values"},
	} {
		rows, warnings, err := run(t, "auto", "v STRING", "'json'", values(`"`+base64.StdEncoding.EncodeToString([]byte(c[1]))+`"`, `"AA=="`),
			fmt.Sprintf("CREATE FUNCTION f(v BYTES) RETURNS %s AS 'verbatim@1'%sSELECT 1, f(v) FROM t;", c[0], fromGuest))
		expect(t, c[2], rows, warnings, err, "1,; 1,", c[2], "value 1\n")
	}
}

func TestAggregatesAtEachCut(t *testing.T) {
	const joined = "CREATE FUNCTION joined(v BYTES) RETURNS INT STATE BYTES AS 'joined@1'" + fromGuest
	lines := `{"k":"a","v":1,"b":"/w=="}` + "\n" + `{"k":"a","v":-1,"b":"AAA="}` + "\n" + `{"k":"a","v":4}` + "\n" + `{"k":"b"}` + "\n" +
		strings.Repeat(`{"k":"c","v":400000000000}`+"\n", 2)
	for _, cut := range []string{"auto", "partials", "rows", "raw"} {
		rows, warnings, err := run(t, cut, "k STRING, v BIGINT, b STRING", "'json'", lines, mean+joined+
			"CREATE MATERIALIZED VIEW m AS SELECT k, mean(v) AS a, mean(v) FILTER (WHERE v BETWEEN 2 AND 9) AS b, joined(b) AS c FROM t GROUP BY k; SELECT * FROM m ORDER BY k;")
		expect(t, cut, rows, warnings, err, "a,5.0,8.0,3; b,,,; c,,,", "unlucky", "merging two states: too much")
	}
	// The inner sums change, so the aggregate must take rows back.
	rows, warnings, err := run(t, "auto", "v BIGINT", "'json'", values(1, 2, 1, 2, 1), mean+"SELECT mean(n) FROM (SELECT v, COUNT(*) AS n FROM t GROUP BY v);")
	expect(t, "of an aggregate", rows, warnings, err, "5.0")
}

func TestDecoders(t *testing.T) {
	const format = "'wasm', 'wasm.module' = 'guest.wasm', 'wasm.function' = "
	rows, warnings, err := run(t, "auto", "v INT, absent INT DEFAULT 7, `from` STRING", format+"'decode@1'", "1\n-1\nx\n2000000000\n3\n", "SELECT v, absent, `from` LIKE '%/in' FROM t;")
	expect(t, "decode", rows, warnings, err, "2,7,true; ,7,true; 6,7,true", "in:2: decode@1: panic at", "in:3: decode@1: strconv", "in:4: column v", "payload 2, value 1")
}

func TestDeclarationsThatAreRefused(t *testing.T) {
	const f = "CREATE FUNCTION f(v INT) RETURNS INT AS "
	with := func(options string) string { return f + "'scale@1' LANGUAGE WASM WITH (" + options + ");" }
	for declaration, want := range map[string]string{
		f + "'scael@1'" + fromGuest:                                            "did you mean scale",
		f + "'scale'" + fromGuest:                                              "as in 'decode@1'",
		"CREATE FUNCTION f AS 'scale@1'" + fromGuest:                           "parameters and result must be declared",
		strings.Replace(mean, "mean@", "scale@", 1):                            "it exports no function scale_merge",
		f + "'scale@1' LANGUAGE WASM;":                                         "option 'wasm.module' is missing",
		with("'wasm.module' = 'gone.wasm'"):                                    "the module can't be read",
		with("'wasm.module' = 'in'"):                                           "it is not a WebAssembly module",
		with("'wasm.module' = '${FILE}'"):                                      "with no ${NAME}",
		with("'wasm.module' = 'guest.wasm', 'wasm.time' = '1 s'"):              `a plug-in has no option "wasm.time"`,
		with("'wasm.module' = 'guest.wasm', 'wasm.steps' = '1'"):               "from 1000 to 1000000000",
		with("'wasm.module' = 'guest.wasm', 'wasm.memory' = '1 GiB'"):          "from 64 KiB to 256 MiB",
		with("'wasm.module' = 'guest.wasm', 'wasm.memory' = '1 MiB'"):          "raise 'wasm.memory'",
		scale + with("'wasm.module' = 'guest.wasm', 'wasm.steps' = '5000'"):    "scale@1 is already declared with another module or other limits",
		with("'wasm.module' = 'in@sha256:" + strings.Repeat("0", 64) + "'"):    "no such file with that hash",
		scale + "CREATE VIEW w AS SELECT scale(1.5) AS a, scale(1, 2) FROM t;": "SCALE(v BIGINT)",
	} {
		if _, _, err := run(t, "auto", "v INT", "'json'", values(1), declaration+" SELECT v FROM t;"); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s\n got: %v\nwant: %s", declaration, err, want)
		}
	}
}

func TestALargeFunctionCountsInAGatewaysMemory(t *testing.T) {
	sized := func(data string) string { return string(binary.AppendUvarint(nil, uint64(len(data)))) + data }
	for instructions, want := range map[int]int64{1: 17 << 20, 20 << 10: 29 << 20, 400 << 10: 110 << 20} {
		wasm := "\x00asm\x01\x00\x00\x00\x01\x04\x01\x60\x00\x00\x03\x02\x01\x00\x0a" + sized("\x01"+sized("\x00"+strings.Repeat("\x01", instructions)+"\x0b"))
		if got := plugins.LeastBudget([]*plugins.Plugin{plugintest.Decoder(t, []byte(wasm), "f@1")}); got != want {
			t.Errorf("a function of %d bytes needs %d MiB, want %d", instructions, got>>20, want>>20)
		}
	}
}
