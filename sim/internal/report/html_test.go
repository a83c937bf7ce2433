package report

import (
	"encoding/json"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"golang.org/x/net/html"
)

// markup closes every context that a page has, and then tries to run or fetch something.
const markup = `"'></title></pre></svg><img src=x onerror=a()><script>` + "\u202e"

// inspect fails if a page has anything that runs or fetches. It returns the page's text and counts its elements.
func inspect(t *testing.T, page string) (text string, elements map[string]int) {
	t.Helper()
	root, err := html.Parse(strings.NewReader(page))
	if err != nil {
		t.Fatal(err)
	}
	allowed := strings.Fields(`html head meta title style body header main section div span p b strong a h1 h2 h3 ol ul li dl dt dd pre
		code details summary table thead tbody tr th td figure svg g text line rect path`)
	fetches := regexp.MustCompile(`(?i)url\(|@import|image-set`)
	var texts strings.Builder
	elements = map[string]int{}
	for node := range root.Descendants() {
		switch node.Type {
		case html.TextNode:
			texts.WriteString(node.Data)
			if node.Parent.Data == "style" && fetches.MatchString(node.Data) {
				t.Error("the style sheet refers to something")
			}
		case html.ElementNode:
			if elements[node.Data]++; !slices.Contains(allowed, node.Data) {
				t.Errorf("the page has a <%s>", node.Data)
			}
		}
		for _, a := range node.Attr {
			target, inPage := strings.CutPrefix(a.Val, "#")
			if strings.HasPrefix(a.Key, "on") || a.Key == "src" || a.Key == "style" ||
				a.Key == "href" && (!inPage || !strings.Contains(page, ` id="`+target+`"`)) {
				t.Errorf("<%s> has %s=%q", node.Data, a.Key, a.Val)
			}
		}
	}
	if bad := regexp.MustCompile(`NaN|Inf\b|ZgotmplZ|\x{202e}`).FindString(page); bad != "" {
		t.Errorf("the page has %q", bad)
	}
	return texts.String(), elements
}

func TestPageAnswers(t *testing.T) {
	r := ship()
	g := &r.Gateways[0]
	g.MedianStaleness, g.PeakStaleness, g.LinkBytes, g.ForwardBytes, g.PeakDayBytes = 3, 7*day, 5e6, 200e6, 2e6
	g.PeakBacklogBytes, g.PeakDiskBytes = 17<<20, 58<<20
	text, elements := inspect(t, written(t, WriteHTML, r))
	expectParts(t, text, "PASSED", "243 rowsfrom 864,000 messages", "3 smedian staleness", "At worst 7 d.", "2.5% of the 200 MB",
		"Peak day 2.0 MB of 5.0 MB.", "17 MiBpeak backlog", "58 MiB of 64 MiB", "partition on aurora at 1 d for 7 d", "81.25",
		"judged by totals: it uses processing time")
	expect(t, "figures of a fleet of one", elements["figure"], 1)

	text, elements = inspect(t, written(t, WriteHTML, breached()))
	expectParts(t, text, "FAILED 2 breaches", "want n=3600", "▼1", "▼2", "blinklist sim failed-42.yaml --seed 42", "3 decode, 12 shed")
	expect(t, "figures of a fleet of three", elements["figure"], 4)
}

func TestPageKeepsTextAsText(t *testing.T) {
	text, _ := inspect(t, written(t, WriteHTML, hostile(markup)))
	expectParts(t, text, strings.ReplaceAll(markup, "\u202e", `\u202e`))
}

func TestPageOfLittleOrNothing(t *testing.T) {
	zeros := &Series{Link: []string{"quic", "quic"}, BacklogBytes: []int64{0, 0}, Staleness: []float64{0, 0}, LinkBytes: []int64{0, 0}}
	early := breached()
	early.Times, early.Breaches = early.Times[:3], []Breach{{At: 40, Guarantee: KeepsRunning}}
	for name, c := range map[string]struct {
		result *Result
		want   string
	}{
		"nothing":      {&Result{}, "no samples"},
		"no series":    {&Result{Duration: 60, Times: []float64{0, 60}, Gateways: make([]Gateway, 20)}, "no samples"},
		"empty series": {&Result{Times: []float64{0, 60}, Gateways: []Gateway{{Series: &Series{}}}}, "not drawn"},
		"zeros":        {&Result{Duration: 60, Times: []float64{0, 60}, Gateways: []Gateway{{Series: zeros}}}, `d="M0,500 2000,500"`},
		"one sample":   {madeUp("one", []string{"a", "b"}, 0, 0, 1, nil), `d="M0,500h0"`},
		"ended early":  {early, `<line class="breach" x1="100%"`},
	} {
		t.Run(name, func(t *testing.T) {
			page := written(t, WriteHTML, c.result)
			inspect(t, page)
			expectParts(t, page, c.want)
			verdict, _ := c.result.verdict()
			expectParts(t, written(t, WriteText, c.result), verdict)
		})
	}
}

func TestPageOfAHugeRunStaysSmall(t *testing.T) {
	r := largeFleet(1000, 5000, 2)
	// Noise is what thins out least.
	random, noise := rand.New(rand.NewPCG(4, 5)), new(Series)
	r.Times = nil
	for i := range 3000 {
		r.Times = append(r.Times, float64(i)*day/3000)
		noise.Link, noise.Cut = append(noise.Link, linkStates.names[random.IntN(4)]), append(noise.Cut, cutStates.names[random.IntN(3)])
		noise.BacklogBytes, noise.Staleness = append(noise.BacklogBytes, random.Int64N(1e6)), append(noise.Staleness, 100*random.Float64())
	}
	noise.DiskBytes, noise.LinkBytes, noise.ForwardBytes = noise.BacklogBytes, noise.BacklogBytes, noise.BacklogBytes
	for i := range r.Gateways {
		r.Gateways[i].Series = noise
		r.Breaches = append(r.Breaches, Breach{float64(i) * minute, Bounded, strings.Repeat("a line of detail\n", 100)})
	}
	page := written(t, WriteHTML, r)
	if t.Logf("%d bytes", len(page)); len(page) > 2e6 {
		t.Error("the page is over 2 MB")
	}
	text, elements := inspect(t, page)
	expect(t, "figures", elements["figure"], 1+pageGateways)
	expectParts(t, text, "And 980 more", "And 4,800 more")
	for _, g := range r.Gateways {
		expectParts(t, page, ">"+g.Name+"<")
	}
}

func TestWritingLeavesTheResultAlone(t *testing.T) {
	r := largeFleet(20, 30, 10)
	r.Views[0].Sample = slices.Repeat([][]string{strings.Fields(strings.Repeat("cell ", 2*pageColumns))}, 2*pageRows)
	before, _ := json.Marshal(r)
	written(t, WriteText, r)
	expect(t, "cells", strings.Count(written(t, WriteHTML, r), "<td>cell"), pageRows*pageColumns)
	after, _ := json.Marshal(r)
	expect(t, "result", string(after), string(before))
}
