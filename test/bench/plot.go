//go:build linux

package main

import (
	"fmt"
	"html"
	"strings"
)

// The colours are mid-tones on no background, as a page's theme need not be the one that an image is told of.
const (
	textColour = "#768390"
	ourColour  = "#2f81f7"
	peerColour = "#8b949e"

	panelWidth, labelWidth, barWidth = 400, 135, 190
	titleHeight, barPitch, panelGap  = 28, 24, 18
)

type bar struct {
	label string
	cell
}

type panel struct {
	title string
	bars  []bar
}

func panels() []panel {
	agents := func(r *row) []bar {
		return []bar{
			{"Blinklist", cell{r, blinklist}}, {"eKuiper", cell{r, ekuiper}},
			{"Telegraf", cell{r, telegraf}}, {"Bridge, with broker", cell{r, mosquitto}},
		}
	}
	return []panel{
		{liveCPU.title, agents(liveCPU)},
		{liveMemory.title, agents(liveMemory)},
		{"Link bytes for a message at 5,000/s", []bar{
			{"Blinklist, partials", cell{linkPartials, blinklist}}, {"Blinklist, rows", cell{linkRows, blinklist}},
			{"Blinklist, raw", cell{linkRaw, blinklist}}, {"Mosquitto bridge", cell{linkRaw, mosquitto}},
		}},
		{fileCPU.title, []bar{{"Blinklist", cell{fileCPU, blinklist}}, {"DuckDB", cell{fileCPU, duckdb}}, {"Flink", cell{fileCPU, flink}}}},
	}
}

// plot draws the panels that have figures, two abreast, each on a linear scale from zero.
func (r *results) plot() string {
	const panelHeight = titleHeight + 5*barPitch + panelGap
	var body strings.Builder
	drawn, doubtful := 0, false
	for _, p := range panels() {
		longest := 0.0
		for _, b := range p.bars {
			value, _ := r.median(b.cell)
			longest = max(longest, value)
		}
		if longest == 0 {
			continue
		}
		fmt.Fprintf(&body, "<g transform=\"translate(%d %d)\">\n", 10+drawn%2*panelWidth, drawn/2*panelHeight)
		fmt.Fprintf(&body, "<text y=\"18\" font-size=\"14\" font-weight=\"600\">%s</text>\n", html.EscapeString(p.title))
		y := titleHeight
		for _, b := range p.bars {
			value, measured := r.median(b.cell)
			if !measured {
				continue
			}
			colour, figure, length := peerColour, number(value), max(1, barWidth*value/longest)
			if b.who == blinklist {
				colour = ourColour
			}
			if len(r.remarks[b.cell]) > 0 {
				figure, doubtful = figure+" *", true
			}
			fmt.Fprintf(&body, "<text y=\"%d\">%s</text><rect x=\"%d\" y=\"%d\" width=\"%.1f\" height=\"16\" fill=\"%s\"/><text x=\"%.1f\" y=\"%[1]d\">%[8]s</text>\n",
				y+13, b.label, labelWidth, y, length, colour, labelWidth+length+6, figure)
			y += barPitch
		}
		body.WriteString("</g>\n")
		drawn++
	}
	footer, height := "Shorter is better.", (drawn+1)/2*panelHeight+12
	if doubtful {
		footer += " * A run fell behind, failed or gave a wrong result."
	}
	return fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" viewBox="0 0 %[1]d %[2]d" role="img" font-family="system-ui, sans-serif" font-size="13" fill="%s">
<title>Blinklist beside its peers</title>
%s<text x="10" y="%d" font-size="12">%s</text>
</svg>
`, 2*panelWidth, height, textColour, body.String(), height-8, footer)
}
