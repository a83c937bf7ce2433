package demo

import (
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/blinklist/blinklist/connectors/all"
	"github.com/blinklist/blinklist/internal/browsertest"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// scene is the demo with no story, and a browser.
type scene struct {
	*fleet
	*browsertest.Browser
}

func TestDashboard(t *testing.T) {
	t.Parallel()
	browser := browsertest.Start(t)
	f, err := start(t.Context(), Config{Connectors: all.Connectors(), HTTP: "127.0.0.1:0"})
	t.Cleanup(f.Stop)
	must(t, err)
	failure := make(chan error)
	go func() { failure <- f.sensors.run(t.Context(), f.BrokerURL) }()
	t.Cleanup(func() { must(t, <-failure) })

	s := scene{f, browser}
	t.Run("signing in and out", s.signingIn)
	t.Run("a revoked token", s.revokedToken)
	t.Run("a cloud with nothing in it", s.emptyCloud)
	t.Run("the console", s.console)
	t.Run("a cut link", s.cutLink)
	t.Run("the fleet", s.fleetPage)
	t.Run("the job", s.jobPage)
	t.Run("a cloud that is down", s.cloudDown)
	t.Run("users' text and numbers", s.usersValues)
}

func (s scene) cutLink(t *testing.T) {
	p := s.Open(t, s.signedInURL())
	p.Click("nav a", "Results")
	p.Sees("h1", "temperature")
	p.Sees(".grid tr", "Complete")

	p.Click("[role=switch][aria-checked=true]", "harbour")
	p.Sees("[role=switch][aria-checked=false]", "harbour")
	const lacking = `[...document.querySelectorAll("tr.incomplete")].filter(row => row.cells[5].textContent == "Incomplete: lacks harbour")`
	p.Until(lacking + ".length >= 2")
	p.Sees(".lacks a", "harbour", "windows")
	p.Sees(".chart .band-label", "lacks harbour")
	p.Sees(".chart .band")
	// The newest of them began after the cut, so it has nothing of harbour's.
	window, early := browsertest.Eval[string](p, lacking+"[0].cells[1].textContent"), browsertest.Eval[int](p, "+"+lacking+"[0].cells[2].textContent")

	p.Click("[role=switch][aria-checked=false]", "harbour")
	p.Sees(".grid tr:not(.incomplete)", window, "Complete")
	p.Until(`!document.querySelector(".lacks").textContent.match(/harbour \d+ windows/)`)
	healed := browsertest.Eval[int](p, fmt.Sprintf(`+[...document.querySelectorAll("tr")].find(row => row.cells[1]?.textContent == %q).cells[2].textContent`, window))
	var stored strings.Builder
	must(t, s.Cloud.Query(t.Context(), "SELECT readings FROM temperature WHERE window_start = TIMESTAMP '"+window+"'", "csv", &stored))
	if healed <= early || stored.String() != fmt.Sprintf("readings\n%d\n", healed) {
		t.Errorf("the window of %s went from %d to %d, and the cloud has %q", window, early, healed, &stored)
	}

	p.Do(chromedp.Focus(chromedp.CSS(".chart")), chromedp.KeyEvent(kb.ArrowLeft))
	p.Sees(".readout", "UTC", "readings")
}

func (s scene) fleetPage(t *testing.T) {
	p := s.Open(t, s.signedInURL())
	names := func(want string) {
		t.Helper()
		p.Until(fmt.Sprintf(`[...document.querySelectorAll(".grid td a")].map(a => a.textContent).join(" ") == %q`, want))
	}
	names("dairy foundry harbour mill orchard quarry")
	p.Sees(".tile", "Connected", "6 of 6")
	p.Sees(".grid tr", "foundry", "Connected", "rows", "--offload rows", "plant@1", "MiB", "days")
	p.Sees(".grid tr", "dairy", "partials", "plant@2")
	p.Click("th button", "Gateway")
	p.Click("th[aria-sort=ascending] button", "Gateway")
	p.Type("[type=search]", "link=CELL")
	names("quarry orchard mill")

	p.Click(".grid a", "mill")
	p.Sees(".facts", "plant, version 2", "ring=canary")
	p.Sees(".card", "Progress", "temperature_by_site")
	browsertest.Eval[bool](p, "history.back(), true")
	names("quarry orchard mill")
	p.Type("[type=search]", kb.Backspace)
	p.Click(".choice button", "Offloaded")
	names("foundry")
}

func (s scene) jobPage(t *testing.T) {
	p := s.Open(t, s.signedInURL())
	p.Click("nav a", "Jobs")
	p.Sees(".step", "too_hot", "on the gateways")
	p.Sees(".step", "temperature_by_site", "in the cloud", "rows/s", "lag", "state")
	p.Sees(".crossing", "partials 5", "rows 1")
	p.Sees(".crossing", "partials 2") // only the canaries run the view that is on trial
	p.Sees(".card", "Rolling out version 2", "ring=canary", "2 gateways reached")
	p.Sees(".source", "CREATE MATERIALIZED VIEW temperature")
	p.Click(".step", "archive", "Sink")
	p.Sees("dialog[open]", "filesystem", "In the cloud")
	p.Go("#/cloud")
	p.Sees(".card", "Nodes", "demo", "alive")
	p.Sees(".card", "Sinks", "archive", "running")
}

func (s scene) console(t *testing.T) {
	p := s.Open(t, s.signedInURL(), "status of 400")
	p.Click("nav a", "SQL")
	p.Type("textarea", "SELECT name,\n  'é', nickname FROM _gateways")
	p.Click("button", "Run")
	p.Sees("[role=alert]", "Line 2, column 8", "nickname")
	p.Until(`document.querySelector(".editor mark")?.textContent == "nickname"`)

	p.Type("textarea", "SELECT name FROM _gateways WHERE name < 'g' ORDER BY 1")
	p.Do(chromedp.KeyEvent("\r", chromedp.KeyModifiers(kb.ModifierCtrl)))
	p.Sees(".card", "2 rows", "dairy", "foundry")
	dir := t.TempDir()
	p.SaveDownloads(dir)
	p.Click("button", "Download CSV")
	for began := time.Now(); ; time.Sleep(25 * time.Millisecond) {
		if saved, err := os.ReadFile(filepath.Join(dir, "blinklist.csv")); string(saved) == "name\ndairy\nfoundry\n" {
			break
		} else if time.Since(began) > time.Minute {
			t.Fatalf("the download is %q: %v", saved, err)
		}
	}

	p.Go("#/sql?q=" + url.QueryEscape("SELECT a.name FROM _columns a, _columns b LIMIT 20000"))
	p.Sees("h2", "20,000 rows")
	browsertest.Eval[bool](p, `document.querySelector(".grid").scrollTop = 1e9, true`)
	p.Sees(".grid button.number", "20000")
	if rows := browsertest.Eval[int](p, `document.querySelectorAll("tr").length`); rows > 100 {
		t.Errorf("the page holds %d rows", rows)
	}

	p.Click(".history button", "name < 'g'")
	p.Sees("h2", "2 rows")
	p.Type("textarea", "SELECT SUM(readings) FROM temperature")
	p.Click("[role=switch]", "Follow live")
	const total = `+document.querySelector(".grid td.numeric")?.textContent`
	p.Until(total + " > 0")
	p.Until(fmt.Sprint(total, " > ", browsertest.Eval[int](p, total)))
}
