package report

import (
	"bytes"
	"context"
	"image/color"
	"image/png"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/blinklist/blinklist/internal/browsertest"
)

func TestPageInABrowser(t *testing.T) {
	chromium, dir := browsertest.Chromium(t), t.TempDir()
	page, picture := filepath.Join(dir, "report.html"), filepath.Join(dir, "report.png")
	r := ship()
	r.About, r.Views[0].Sample[0][1] = markup, markup
	if err := os.WriteFile(page, []byte(written(t, WriteHTML, r)), 0o600); err != nil {
		t.Fatal(err)
	}
	flags := []string{
		"--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
		"--disable-component-update", "--disable-sync", "--user-data-dir=" + filepath.Join(dir, "profile"),
		"--blink-settings=preferredColorScheme=1", "--window-size=1000,1600", "--screenshot=" + picture, "--dump-dom",
	}
	if os.Geteuid() == 0 {
		flags = append(flags, "--no-sandbox") // it won't start as root otherwise
	}
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	var log bytes.Buffer
	browser := exec.CommandContext(ctx, chromium, append(flags, "file://"+page)...)
	browser.Stderr, browser.WaitDelay = &log, 10*time.Second
	dom, err := browser.Output()
	if err != nil {
		t.Fatalf("%v\n%s", err, &log)
	}
	text, _ := inspect(t, string(dom))
	expectParts(t, text, "PASSED", "<script>", "forwarding every message")

	// The ship is offline for seven days of ten. Its bar is that long only if the styles and both nested scales work.
	const plotPixels = 1000 - 2*32 - 106 - 48
	offline := longestRun(t, picture, color.RGBA{0xc4, 0x6a, 0x00, 0xff})
	if share := float64(offline) / plotPixels; share < 0.66 || share > 0.72 {
		t.Errorf("the outage is %d pixels long, or %.2f of the plot", offline, share)
	}
}

// longestRun returns the most pixels of one colour that lie side by side.
func longestRun(t *testing.T, path string, want color.RGBA) (longest int) {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	picture, err := png.Decode(bytes.NewReader(data))
	if err != nil {
		t.Fatal(err)
	}
	for y := range picture.Bounds().Dy() {
		run := 0
		for x := range picture.Bounds().Dx() {
			if run++; color.RGBAModel.Convert(picture.At(x, y)) != want {
				run = 0
			}
			longest = max(longest, run)
		}
	}
	return longest
}
