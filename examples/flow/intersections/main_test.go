package main

import (
	"fmt"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/blinklist/blinklist/internal/browsertest"
)

func startTown(t *testing.T) (*story, *strings.Builder) {
	out := &strings.Builder{}
	s := &story{out: out}
	t.Cleanup(s.Stop)
	if err := s.start(t.Context()); err != nil {
		t.Fatal(err)
	}
	return s, out
}

func TestNeighboursImproveAForecastWhileTheyAreHeard(t *testing.T) {
	t.Parallel()
	s, out := startTown(t)
	if err := s.tell(t.Context()); err != nil {
		t.Fatal(err, out)
	}
	var helped []bool
	for _, row := range regexp.MustCompile(`Elm & 3rd +middle +\S+ +(\S+) +(\S+)`).FindAllStringSubmatch(out.String(), -1) {
		miss, _ := strconv.ParseFloat(row[1], 64)
		alone, _ := strconv.ParseFloat(row[2], 64)
		helped = append(helped, miss < alone/3)
	}
	if fmt.Sprint(helped) != "[true false true]" || !strings.Contains(out.String(), `west/forecasts  {"gateway":"west"`) {
		t.Errorf("the story is:\n%s", out)
	}
}

func TestTheDashboardShowsTheGraph(t *testing.T) {
	t.Parallel()
	browser := browsertest.Start(t)
	s, _ := startTown(t)
	p := browser.Open(t, s.dashboard)
	p.Click("nav a", "Results")
	p.Sees("h2", "28 twins")
	p.Sees(".twin-legend button", "near", "38")
	p.Sees(".twin-legend button", "child", "27")
	p.Sees(".twin-legend button", "correlated")
	const box = `(name => [...document.querySelectorAll(".twin")].find(e => e.textContent.includes(name)).querySelector(".dot").getBoundingClientRect())`
	p.Until(box + `("Ash & 1st").x < ` + box + `("Ash & 2nd").x && ` + box + `("Ash & 1st").y > ` + box + `("Elm & 1st").y`)
	p.Click(".twin-legend button", "child")
	p.Until(`!document.querySelector(".twins .child")`)

	p.Go("#/results/intersections?stale=3")
	p.Click(".twin", "Elm & 3rd")
	p.Sees(".twin-details", "middle", "miss_alone", "Elm & 2nd", "304 m")
	s.links[0].Set(false)
	p.Until(`document.querySelectorAll(".twin.stale").length == 8`)
	p.Sees(".twin-line:has(.stale)", "Elm & 2nd")

	const markup = `Z <img src=x onerror="alert(1)"> o'Brien`
	var suburb []string
	for i := range 400 {
		name := fmt.Sprintf("Suburb %03d", i)
		if i == 210 {
			name = markup
		}
		suburb = append(suburb, fmt.Sprintf(`{"intersection":%q,"ts":%d,"latitude":%.4f,"longitude":%.4f,"vehicles":1}`,
			name, time.Now().UnixMilli(), 0.003*float64(i/20), 179.97+0.003*float64(i%20)))
	}
	if err := wait(s.client.Publish("east/counts", 1, false, "["+strings.Join(suburb, ",")+"]")); err != nil {
		t.Fatal(err)
	}
	p.Sees("h2", "The first 150 twins")
	p.Type("[type=search]", "O'brien")
	p.Sees("h2", "1 twin by that name")
	p.Click(".twin-line", markup)
	p.Sees("h2", "13 twins within two links")
	p.Sees("h2", markup)
	p.Until(`!document.querySelector(".page img")`)

	p.Go("#/results/intersections?twin=" + url.QueryEscape("nobody"))
	p.Sees(".card", "There is no such twin")
	p.Click("a.button", "Rows")
	p.Sees(".grid tr", "Ash & 6th") // the newest come first, and those in the west are cut off
}
