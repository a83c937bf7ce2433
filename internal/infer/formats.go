package infer

import (
	"bytes"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/internal/column"
)

const (
	csvFormat       = "csv"
	rawFormat       = "raw"
	sparkplugFormat = "sparkplug-b"
	sparkplugPrefix = "spBv1.0/"
)

var (
	senmlLabels = strings.Fields("bn bt bu bv bs bver n u v vs vb vd s t ut")
	// looksLikeJSON lets a title in brackets pass for CSV.
	looksLikeJSON = regexp.MustCompile(`^(\{\s*("|\}|$)|\[\s*(\{|\]|$))`)

	wholeObject = []field{{Name: "whole", Type: column.Type{Kind: column.String, Declared: &column.Declared{JSON: true, Part: column.WholeObject}}}}
	senmlName   = []field{{Name: "n", Type: column.Type{Kind: column.String}}}
)

func firstOf(payloads [][]byte) [][]byte { return payloads[:min(len(payloads), firstRecords)] }

// feedOf reads some payloads, each on its own.
func feedOf(payloads [][]byte) *feed {
	return &feed{read: func(_ context.Context, _ connectors.Options, _ []field, each func([]byte, bool)) error {
		for _, payload := range payloads {
			each(payload, true)
		}
		return nil
	}}
}

// reads reports whether a format gives rows for at least half of some payloads.
func (r Request) reads(name string, columns []field, payloads [][]byte) bool {
	format, offered := r.format(name)
	var bad flaws
	rows := 0
	return offered && feedOf(payloads).decode(context.Background(), format, nil, columns, &bad, func(*column.Batch, int) { rows++ }) == nil &&
		rows > 0 && 2*bad.payloads <= len(payloads)
}

// formatOf returns the format of a topic's payloads, or "" if they have none that is read.
func (r Request) formatOf(topic string, payloads [][]byte) string {
	payloads = firstOf(payloads)
	every := func(holds func([]byte) bool) bool {
		return !slices.ContainsFunc(payloads, func(payload []byte) bool { return !holds(payload) })
	}
	switch {
	case r.Options["format"] != "":
		return r.Options["format"]
	case strings.HasPrefix(topic, sparkplugPrefix):
		return sparkplugFormat
	case r.isSenML(payloads):
		return "senml"
	case r.reads("json", wholeObject, payloads):
		return "json"
	case r.reads("senml-cbor", senmlName, payloads):
		return "senml-cbor"
	case r.reads("cbor", wholeObject, payloads):
		return "cbor"
	case !every(utf8.Valid):
		return ""
	case r.reads("influx", wholeObject, payloads):
		return "influx"
	case every(func(payload []byte) bool { return !bytes.ContainsAny(payload, "{[") }) && hasFields(payloads):
		return csvFormat
	}
	return rawFormat
}

func (r Request) isSenML(payloads [][]byte) bool {
	keys := r.keysOf("json", payloads)
	named := keys["n"] || keys["bn"]
	for _, label := range senmlLabels {
		delete(keys, label)
	}
	return named && len(keys) == 0 && bytes.HasPrefix(bytes.TrimSpace(payloads[0]), []byte("[")) && r.reads("senml", senmlName, payloads)
}

// hasFields tells CSV from prose with a comma, and from a number with a decimal one.
func hasFields(payloads [][]byte) bool {
	for _, delimiter := range "\t;|," {
		records := split(bytes.Join(payloads, []byte("\n")), delimiter)
		if _, n := usualWidth(records); n == len(records) && slices.ContainsFunc(records, record.hasNumber) {
			return slices.ContainsFunc(payloads, func(payload []byte) bool { return !decimalComma.Match(payload) })
		}
	}
	return false
}

var decimalComma = regexp.MustCompile(`^\s*-?\d+,\d+\s*$`)

// formatOfFile goes by a file's first lines, which may be only parts of a JSON value.
func (r Request) formatOfFile(lines [][]byte) string {
	lines = slices.DeleteFunc(slices.Clone(lines), func(line []byte) bool { return len(line) == 0 })
	switch format := r.formatOf("", lines); {
	case r.Options["format"] != "", format == "senml", format == "json", format == "influx":
		return format
	case looksLikeJSON.Match(bytes.TrimSpace(lines[0])):
		return "json"
	}
	return csvFormat
}

// keysOf returns what topics of one format must share to have one table.
func (r Request) keysOf(name string, payloads [][]byte) map[string]bool {
	payloads = firstOf(payloads)
	keys := map[string]bool{}
	switch format, _ := r.format(name); {
	case format.Keyed:
		root, _, _ := feedOf(payloads).objects(context.Background(), format, nil) // these payloads can't fail to be read
		for _, f := range root.fields {
			keys[f.name] = true
		}
	case name == rawFormat:
		s := &shape{}
		for _, payload := range payloads {
			s.addScalar(payload)
		}
		y := typist{fits: fitsAsReading}
		values := y.values(s)
		keys[fmt.Sprint(y.fitting(values, column.Double) > 0)] = true
	case name == csvFormat:
		options := with(r.Options, connectors.Options{})
		l := guessLayout(payloads, options, true)
		if !l.hasHeader {
			l.cells = make([]string, len(l.cells))
		}
		keys[fmt.Sprintf("%q %s", l.cells, options["csv.field-delimiter"])] = true
	}
	return keys
}
