package report

import (
	"bufio"
	"embed"
	"html/template"
	"io"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// These keep a page small. Only the table of gateways grows with the run.
const (
	pageBreaches    = 20
	pageDetailLines = 20
	pageNotes       = 30
	pageGateways    = 12
	pageFaults      = 200
	pageViews       = 50
	pageRows        = 10
	pageColumns     = 30
	pageNameCells   = 64
	// Up to so many gateways' plots are open from the start.
	pageOpenGateways = 3
)

//go:embed page
var pageFiles embed.FS

// pageTemplate is parsed when it is first needed, as most commands never do.
var pageTemplate = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("page.html").Funcs(template.FuncMap{
		"name":      func(text string) string { return clip(text, pageNameCells) },
		"text":      func(text string) string { return clip(text, 10*screenWidth) },
		"lines":     func(text string) string { return strings.Join(clipLines(text, pageDetailLines, 3*screenWidth), "\n") },
		"visible":   visible,
		"number":    number[int],
		"counted":   counted[int],
		"heading":   (*Breach).heading,
		"judgement": (*View).judgement,
		"when":      (*Fault).when,
	}).ParseFS(pageFiles, "page/*"))
})

// some is the start of a list, and how many items follow it.
type some[T any] struct {
	Items []T
	More  int
}

func someOf[T any](items []T, most int) some[T] {
	kept, more := first(items, most)
	return some[T]{kept, more}
}

// page is what the template shows.
type page struct {
	Result                           *Result
	Verdict, Reason, Outline, Method string
	Breaches                         some[Breach]
	Answers                          []answer
	Notes                            some[string]
	Fleet                            figure
	Faults                           some[Fault]
	Gateways                         gatewayTable
	Own                              []ownFigure
	Views                            some[View]
}

// WriteHTML writes a report as one web page, which has no scripts and needs no other file.
func WriteHTML(w io.Writer, r *Result) error {
	all := total(r.Gateways)
	p := page{
		Result: r, Outline: r.outline(), Method: r.method(), Answers: answers(r, &all),
		Breaches: someOf(r.Breaches, pageBreaches), Notes: someOf(append(losses(&all), r.Notes...), pageNotes),
		Faults: someOf(r.Faults, pageFaults), Views: someOf(slices.Clone(r.Views), pageViews),
	}
	p.Verdict, p.Reason = r.verdict()
	axis := newTimeAxis(r, p.Breaches.Items)
	p.Fleet = newFigure(axis, r, r.Gateways)
	if len(r.Gateways) > 1 {
		p.Own = ownFigures(axis, r)
	}
	p.Gateways = newGatewayTable(r, &all, p.Own)
	for i := range p.Views.Items {
		trimSample(&p.Views.Items[i])
	}
	buffered := bufio.NewWriter(w)
	if err := pageTemplate().Execute(buffered, p); err != nil {
		return err
	}
	return buffered.Flush()
}

// trimSample changes v, but not what its slices hold.
func trimSample(v *View) {
	trim := func(cells []string) []string {
		if len(cells) <= pageColumns {
			return cells
		}
		return append(cells[:pageColumns:pageColumns], "...")
	}
	rows := v.Sample[max(len(v.Sample)-pageRows, 0):]
	v.Columns, v.Sample = trim(v.Columns), nil
	for _, row := range rows {
		v.Sample = append(v.Sample, trim(row))
	}
}

// ownFigure is the plots of one gateway of several.
type ownFigure struct {
	// ID is ours, as a name may hold anything.
	ID, Name, Reason string
	Open             bool
	Figure           figure
}

func ownFigures(axis *timeAxis, r *Result) (figures []ownFigure) {
	for i, p := range worst(r, pageGateways) {
		if f := newFigure(axis, r, []Gateway{*p.Gateway}); len(f.Plots) > 0 {
			figures = append(figures, ownFigure{"gateway-" + strconv.Itoa(i+1), p.Name, p.reason, i < pageOpenGateways, f})
		}
	}
	return figures
}

// gatewayTable has the total and the gateways with plots of their own. The rest are folded away.
type gatewayTable struct {
	Main, Rest gatewayRows
	Explained  string
}

type gatewayRows []gatewayRow

type gatewayRow struct {
	Name, ID string
	Total    bool
	Cells    []string
}

func (gatewayRows) Measures() []measure { return slices.Concat(linkMeasures, waitMeasures) }

func newGatewayTable(r *Result, all *Gateway, own []ownFigure) (t gatewayTable) {
	row := func(g *Gateway) gatewayRow {
		row := gatewayRow{Name: g.Name, Total: g == all}
		for _, m := range t.Main.Measures() {
			row.Cells = append(row.Cells, m.cell(g))
		}
		return row
	}
	if len(r.Gateways) > 1 {
		t.Main, t.Explained = gatewayRows{row(all)}, totalExplained
	}
	for i := range r.Gateways {
		next := row(&r.Gateways[i])
		if j := slices.IndexFunc(own, func(f ownFigure) bool { return f.Name == next.Name }); j >= 0 {
			next.ID = own[j].ID
		}
		if next.ID != "" || len(r.Gateways) <= pageGateways {
			t.Main = append(t.Main, next)
		} else {
			t.Rest = append(t.Rest, next)
		}
	}
	return t
}
