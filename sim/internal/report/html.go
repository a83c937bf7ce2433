package report

import (
	"html/template"
	"io"
	"strings"
)

var page = template.Must(template.New("page").Parse(`<!doctype html><meta charset="utf-8"><pre>{{.}}</pre>`))

// WriteHTML writes the summary of one run as a web page.
func WriteHTML(w io.Writer, r *Result) error {
	var text strings.Builder
	if err := WriteText(&text, r); err != nil {
		return err
	}
	return page.Execute(w, text.String())
}
