package live

import (
	"bytes"
	"fmt"
	"net/http"
	"slices"

	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/output"
)

var changeField = column.Field{Name: "_op", Type: column.Type{Kind: column.String}}

// Events writes a subscription as server-sent events, which docs/api.md describes. Each has one line of JSON.
type Events struct {
	to     http.ResponseWriter
	format string
	begun  bool

	// For a format other than "json", printer writes rows to text.
	printer *output.Writer
	fields  []column.Field
	text    bytes.Buffer
}

// NewEvents takes "json", or a format of package output. It writes nothing until there is a result.
func NewEvents(to http.ResponseWriter, format string) *Events { return &Events{to: to, format: format} }

// Begun reports whether it is too late for an HTTP status.
func (e *Events) Begun() bool { return e.begun }

// End sends the last event.
func (e *Events) End(status int, cause error) {
	_ = e.event("error", appendMember(fmt.Appendf(nil, `"status":%d`, status), "error", cause.Error())) // the client may have gone
}

func (e *Events) heartbeat() error { return e.write([]byte(":\n\n")) }

// update takes the subscriber from one version, or nil, to another.
func (e *Events) update(old, newest *version) (err error) {
	name, members := "change", []byte(nil)
	if old == nil || old.columns != newest.columns {
		if e.printer != nil { // whoever reads only the text must lose the old rows too
			if err := e.print(old, &version{}); err != nil {
				return err
			}
		}
		name, members, old = "result", fmt.Appendf(nil, `"columns":%s,`, newest.columns), nil
	}
	switch {
	case e.format != "json":
		err = e.print(old, newest)
		members, e.text = column.AppendJSONString(append(members, `"text":`...), e.text.Bytes()), bytes.Buffer{}
	case old == nil:
		members = appendList(append(members, `"rows":`...), newest.rows, func(dst []byte, row string) []byte { return append(dst, row...) })
	default:
		edits := newest.since(old)
		members = appendEdits(append(members, `"removed":`...), old, edits.removed)
		members = appendEdits(append(members, `,"added":`...), newest, edits.added)
	}
	if err != nil {
		return err
	}
	return e.event(name, appendMember(appendMember(members, "warning", newest.Warning), "problem", newest.problem))
}

func (e *Events) print(old, newest *version) (err error) {
	if old == nil {
		e.fields, old = slices.Concat([]column.Field{changeField}, newest.Columns), &version{number: newest.number}
		if e.printer, err = output.NewWriter(&e.text, e.format, e.fields); err != nil {
			return err
		}
	}
	rows, edits := column.NewBatch(e.fields), newest.since(old)
	old.pick(rows, "-", edits.removed)
	newest.pick(rows, "+", edits.added)
	if err := e.printer.Write(rows); err != nil {
		return err
	}
	return e.printer.Close() // only for the header of an empty result
}

func (e *Events) event(name string, members []byte) error {
	return e.write(fmt.Appendf(nil, "event: %s\ndata: {%s}\n\n", name, members))
}

func (e *Events) write(data []byte) error {
	if !e.begun {
		e.begun = true
		e.to.Header().Set("Content-Type", "text/event-stream")
		e.to.Header().Set("X-Accel-Buffering", "no") // or nginx holds events back
	}
	if _, err := e.to.Write(data); err != nil {
		return err
	}
	return http.NewResponseController(e.to).Flush()
}

// appendMember leaves out an empty text.
func appendMember(dst []byte, name, text string) []byte {
	if text == "" {
		return dst
	}
	return column.AppendJSONString(fmt.Appendf(dst, `,"%s":`, name), []byte(text))
}

func appendEdits(dst []byte, of *version, places []int) []byte {
	return appendList(dst, places, func(dst []byte, place int) []byte {
		return fmt.Appendf(dst, `{"at":%d,"row":%s}`, place, of.rows[place])
	})
}

func appendList[T any](dst []byte, items []T, appendItem func([]byte, T) []byte) []byte {
	dst = append(dst, '[')
	for i, item := range items {
		dst = appendItem(append(dst, ","[:min(i, 1)]...), item)
	}
	return append(dst, ']')
}
