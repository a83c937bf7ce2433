package main

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/blinklist/blinklist/edge"
	"github.com/blinklist/blinklist/internal/disk"
	"github.com/blinklist/blinklist/internal/release"
	"github.com/blinklist/blinklist/internal/upgrade"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// afterTrial returns a gateway on which a shell script has passed as a release. Its installed program ends at once,
// as it has not joined.
func afterTrial(t *testing.T, script string) *runner {
	signer, err := release.NewSigner()
	must(t, err)
	r := &runner{config: edge.Config{Dir: t.TempDir(), Cloud: []string{"127.0.0.1:1"}}, keys: []release.Key{signer.Key()}, trial: time.Minute}
	build, program := release.Own(), []byte("#!/bin/sh\nulimit -c 0\n"+script+"\n")
	build.Version = "v99.0.0"
	file, err := signer.Sign(build, program, nil)
	must(t, err)
	signed, _, err := release.Read(file)
	must(t, err)
	l := &upgrade.Launcher{
		Folder: upgrade.In(disk.OS{}, r.config.Dir), Installed: release.Own(), Keys: r.keys, Log: slog.Default(),
		Open: func(path string) (io.ReadCloser, error) { return os.Open(path) },
	}
	must(t, l.FS.MkdirAll(l.Dir))
	must(t, disk.Replace(l.FS, l.Path(upgrade.BinaryFile(signed.Manifest)), program))
	must(t, l.Ask(upgrade.Request{Order: 1, Release: signed.Signed}))
	if l.Load(); !l.Choose().OnTrial {
		t.Fatal("the script is not tried")
	}
	l.Accept()
	return r
}

func shorten(t *testing.T, limit *time.Duration, to time.Duration) {
	was := *limit
	*limit = to
	t.Cleanup(func() { *limit = was })
}

// launchUntilInstalled returns once the launcher has given the release up.
func launchUntilInstalled(t *testing.T, r *runner) {
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
	defer cancel()
	if err := r.launch(ctx); !strings.Contains(fmt.Sprint(err), "has not joined") {
		t.Fatalf("the installed program never ran: %v", err)
	}
}

func TestReleaseThatHangsAtEveryStartIsGivenUp(t *testing.T) {
	const minute = 10 * time.Millisecond
	shorten(t, &startTimeout, startTimeout/time.Minute*minute)
	shorten(t, &steadyTime, steadyTime/time.Minute*minute)
	shorten(t, &crashPause, 0)
	launchUntilInstalled(t, afterTrial(t, "exec sleep 600"))
}

func TestSteadyWorkForgivesEarlierCrashes(t *testing.T) {
	shorten(t, &steadyTime, 0)
	shorten(t, &crashPause, 0)
	// Its fourth run works before it crashes, and stays until the launcher has read that.
	starts := t.TempDir() + "/starts"
	launchUntilInstalled(t, afterTrial(t, fmt.Sprintf(`echo >>%s
		if [ "$(wc -l <%[1]s)" -eq 4 ]; then { echo READY=1; yes WATCHDOG=1 | head -n 20000; } >&3; fi; exit 1`, starts)))
	text, err := os.ReadFile(starts)
	if must(t, err); len(text) != 3+maxCrashes {
		t.Fatalf("it was started %d times", len(text))
	}
}
