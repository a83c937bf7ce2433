// Package browsertest drives a headless Chromium, for tests.
package browsertest

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/chromedp/cdproto/browser"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
)

const patience = time.Minute

// Browser has one tab.
type Browser struct {
	tab context.Context

	mutex      sync.Mutex
	complaints []string
}

// Start runs Chromium until the test ends.
func Start(t testing.TB) *Browser {
	t.Helper()
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(Chromium(t)), chromedp.WindowSize(1440, 900),
		chromedp.DisableGPU, chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.StartTimeout(patience))
	if os.Geteuid() == 0 {
		options = append(options, chromedp.NoSandbox) // it won't start as root otherwise
	}
	program, end := chromedp.NewExecAllocator(context.WithoutCancel(t.Context()), options...)
	t.Cleanup(end)
	tab, closeTab := chromedp.NewContext(program)
	t.Cleanup(closeTab)
	if err := chromedp.Do(tab); err != nil {
		t.Fatal(err)
	}
	b, messages := &Browser{tab: tab}, chromedp.Console(tab)
	go func() {
		for message, err := range messages {
			if err != nil {
				return
			}
			if message.Type == chromedp.ConsoleError || message.Type == chromedp.ConsoleWarning || message.IsException() {
				b.mutex.Lock()
				b.complaints = append(b.complaints, message.Text)
				b.mutex.Unlock()
			}
		}
	}()
	return b
}

// Chromium returns the program's path. Without one it skips the test, unless CI is set.
func Chromium(t testing.TB) string {
	t.Helper()
	for _, name := range []string{"chromium", "chromium-browser"} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	const advice = "chromium is missing: install it, and put it on the PATH"
	if os.Getenv("CI") != "" {
		t.Fatal(advice)
	}
	t.Skip(advice)
	return ""
}

// Page is the tab, as one test uses it.
type Page struct {
	t       testing.TB
	browser *Browser
}

// Open loads a page anew. The test fails if the console shows an error or a warning, as it does for a breach of the
// page's security policy, unless that has one of the expected texts.
func (b *Browser) Open(t testing.TB, url string, expected ...string) Page {
	t.Helper()
	p := Page{t, b}
	t.Cleanup(func() {
		p.Do(chromedp.Navigate("about:blank"))
		b.mutex.Lock()
		defer b.mutex.Unlock()
	complaints:
		for _, complaint := range b.complaints {
			for _, text := range expected {
				if strings.Contains(complaint, text) {
					continue complaints
				}
			}
			t.Errorf("the console says: %s", complaint)
		}
		b.complaints = nil
	})
	p.Do(chromedp.Navigate(url))
	return p
}

// Do fails with the page's text.
func (p Page) Do(steps ...chromedp.Action[chromedp.Void]) {
	p.t.Helper()
	ctx, cancel := context.WithTimeout(p.browser.tab, patience)
	defer cancel()
	if err := chromedp.Do(ctx, steps...); err != nil {
		p.t.Fatalf("%v; the page says:\n%s", err, Eval[string](p, "document.body.innerText"))
	}
}

// Eval returns the value of some JavaScript, or of its promise.
func Eval[T any](p Page, script string) T {
	p.t.Helper()
	ctx, cancel := context.WithTimeout(p.browser.tab, patience)
	defer cancel()
	value, err := chromedp.Run(ctx, chromedp.Evaluate[T](script, chromedp.EvalAwaitPromise))
	if err != nil {
		p.t.Fatalf("%s: %v", script, err)
	}
	return value
}

// Until waits for some JavaScript to be true.
func (p Page) Until(condition string) {
	p.t.Helper()
	for began := time.Now(); !Eval[bool](p, "Boolean("+condition+")"); time.Sleep(25 * time.Millisecond) {
		if time.Since(began) > patience {
			p.t.Fatalf("never true: %s; the page says:\n%s", condition, Eval[string](p, "document.body.innerText"))
		}
	}
}

// Sees waits for an element that has all the texts.
func (p Page) Sees(selector string, texts ...string) {
	p.t.Helper()
	p.Until(find(selector, texts))
}

// Click waits for an element that has all the texts, and clicks it with the mouse.
func (p Page) Click(selector string, texts ...string) {
	p.t.Helper()
	p.Sees(selector, texts...)
	at := Eval[[2]float64](p, `(e => {
		e.scrollIntoView({block: "nearest"});
		const box = e.getBoundingClientRect();
		return [box.x + box.width / 2, box.y + box.height / 2];
	})(`+find(selector, texts)+")")
	p.Do(chromedp.MouseClickXY(at[0], at[1]))
}

// Type replaces a field's text. The last key is pressed, and what comes before it is pasted, which is faster.
func (p Page) Type(selector, text string) {
	p.t.Helper()
	p.Click(selector)
	Eval[bool](p, find(selector, nil)+".select(), true")
	_, last := utf8.DecodeLastRuneInString(text)
	pasted := text[:len(text)-last]
	if _, err := chromedp.Call(p.browser.tab, input.InsertText, input.InsertTextParams{Text: pasted}); err != nil {
		p.t.Fatal(err)
	}
	p.Do(chromedp.KeyEvent(text[len(pasted):]))
}

// Go follows a link within the page.
func (p Page) Go(fragment string) {
	p.t.Helper()
	Eval[bool](p, fmt.Sprintf(`new Promise(done => { addEventListener("hashchange", () => done(true)); location.hash = %q })`, fragment))
}

// SaveDownloads has them go to a folder.
func (p Page) SaveDownloads(dir string) {
	p.t.Helper()
	params := browser.SetDownloadBehaviorParams{Behavior: "allow", DownloadPath: dir}
	if _, err := chromedp.CallBrowser(p.browser.tab, browser.SetDownloadBehavior, params); err != nil {
		p.t.Fatal(err)
	}
}

func find(selector string, texts []string) string {
	tests := []string{"true"}
	for _, text := range texts {
		tests = append(tests, fmt.Sprintf("e.textContent.includes(%q)", text))
	}
	return fmt.Sprintf("[...document.querySelectorAll(%q)].find(e => %s)", selector, strings.Join(tests, " && "))
}
