package upgrade

import (
	"bytes"
	"io"
	"log/slog"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/blinklist/blinklist/internal/disk"
	"github.com/blinklist/blinklist/internal/release"
)

// machine is a gateway's disk, and what its owner has installed and trusts.
type machine struct {
	t         *testing.T
	disk      *disk.Memory
	signer    release.Signer
	keys      []release.Key
	installed string
	orders    uint64
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func buildOf(version string) release.Build {
	return release.Build{Program: "blinklist-edge", Version: version, Platform: "linux-arm64"}
}

func newMachine(t *testing.T) *machine {
	signer, err := release.NewSigner()
	must(t, err)
	return &machine{t: t, disk: disk.NewMemory(), signer: signer, keys: []release.Key{signer.Key()}, installed: "v1.0.0"}
}

// boot follows a power cut.
func (m *machine) boot() *Launcher {
	m.disk = m.disk.CutPower(func(int) int { return 0 })
	l := &Launcher{Folder: In(m.disk, "/data"), Installed: buildOf(m.installed), Keys: m.keys, Log: slog.New(slog.DiscardHandler)}
	l.Open = func(path string) (io.ReadCloser, error) {
		data, err := m.disk.Read(path, 0)
		return io.NopCloser(bytes.NewReader(data)), err
	}
	l.Load()
	return l
}

// ask does what a gateway does once it has fetched a release.
func (m *machine) ask(build release.Build) {
	file, err := m.signer.Sign(build, []byte(build.Version), nil)
	must(m.t, err)
	r, _, err := release.Read(file)
	must(m.t, err)
	folder := In(m.disk, "/data")
	must(m.t, disk.Replace(m.disk, folder.Path(BinaryFile(r.Manifest)), []byte(build.Version)))
	m.orders++
	must(m.t, folder.Ask(Request{m.orders, r.Signed}))
}

func (m *machine) upgradeTo(version string) {
	m.ask(buildOf(version))
	l := m.boot()
	m.expect(l.Choose(), version, "")
	l.Accept()
}

func (m *machine) expect(c Choice, version, failure string) {
	m.t.Helper()
	var last Outcome
	if len(c.Outcomes) > 0 {
		last = c.Outcomes[len(c.Outcomes)-1]
	}
	if c.Version != version || last.Failed != (failure != "") || !strings.Contains(last.Reason, failure) {
		m.t.Fatalf("want %s and the failure %q, got %+v", version, failure, c)
	}
}

func TestLauncherTrustsNoRequest(t *testing.T) {
	for failure, build := range map[string]release.Build{
		"not newer than v1.1.0": buildOf("v1.0.5"),
		"for linux-amd64":       {Program: "blinklist-edge", Version: "v2.0.0", Platform: "linux-amd64"},
		"it is blinklist for":   {Program: "blinklist", Version: "v2.0.0", Platform: "linux-arm64"},
	} {
		m := newMachine(t)
		m.upgradeTo("v1.1.0")
		m.ask(build)
		m.expect(m.boot().Choose(), "v1.1.0", failure)
	}
}

func TestWithdrawnKeyEndsItsRelease(t *testing.T) {
	m := newMachine(t)
	m.upgradeTo("v1.1.0")
	m.keys = newMachine(t).keys
	m.expect(m.boot().Choose(), "v1.0.0", "no --upgrade-key")
}

func TestNewerOfPackageAndDownloadRuns(t *testing.T) {
	for installed, runs := range map[string]string{"v1.0.1": "v1.1.0", "v0.9.0": "v1.1.0", "v1.1.0": "v1.1.0", "v1.10.0": "v1.10.0"} {
		m := newMachine(t)
		m.upgradeTo("v1.1.0")
		m.installed = installed
		c := m.boot().Choose()
		if m.expect(c, runs, ""); (c.Path == "") != (installed == runs) {
			t.Errorf("with %s installed it runs %q", installed, c.Path)
		}
	}
}

func TestFullDiskStartsNoTrialAndStopsNoRollback(t *testing.T) {
	m := newMachine(t)
	m.ask(buildOf("v1.1.0"))
	l := m.boot()
	m.disk.Fail(syscall.ENOSPC, nil)
	m.expect(l.Choose(), "v1.0.0", "could not be recorded")

	m.disk.Fail(nil, nil)
	m.ask(buildOf("v1.2.0"))
	l = m.boot()
	m.expect(l.Choose(), "v1.2.0", "")
	m.disk.Fail(syscall.ENOSPC, nil)
	l.Reject("it crashed")
	m.expect(l.Choose(), "v1.0.0", "it crashed")
}

// The request's removal isn't synced, so each power cut brings it back.
func TestReleaseThatTakesTheMachineDownIsGivenUp(t *testing.T) {
	m := newMachine(t)
	m.ask(buildOf("v1.1.0"))
	for range MaxAttempts {
		m.expect(m.boot().Choose(), "v1.1.0", "")
	}
	m.expect(m.boot().Choose(), "v1.0.0", "lost power")
}

func TestOrderlyStopsUseNoAttempt(t *testing.T) {
	m := newMachine(t)
	for range 2 * MaxAttempts {
		m.orders = 0
		m.ask(buildOf("v1.1.0"))
		l := m.boot()
		m.expect(l.Choose(), "v1.1.0", "")
		l.Interrupt()
	}
}

func TestDamagedLedgerRunsTheInstalledProgram(t *testing.T) {
	m := newMachine(t)
	m.upgradeTo("v1.1.0")
	m.disk.Flip("/data/upgrade/ledger", 200)
	m.expect(m.boot().Choose(), "v1.0.0", "")
}

func TestRolledBackReleaseIsTheLastResort(t *testing.T) {
	m := newMachine(t)
	if m.boot().Revive() {
		t.Fatal("there is nothing to revive")
	}
	m.ask(buildOf("v1.1.0"))
	l := m.boot()
	l.Choose()
	l.Reject("it crashed")
	if l = m.boot(); !l.Revive() {
		t.Fatal("it was not revived")
	}
	m.expect(l.Choose(), "v1.1.0", "it crashed")
}

// testdata/first is a folder as the first release left it: v1.1.0 has passed, and v1.2.0 is asked for.
func TestOpensTheFirstReleasesFolder(t *testing.T) {
	m := newMachine(t)
	files, err := os.ReadDir("testdata/first")
	must(t, err)
	for _, file := range files {
		data, err := os.ReadFile("testdata/first/" + file.Name())
		must(t, err)
		must(t, disk.Replace(m.disk, "/data/upgrade/"+file.Name(), data))
	}
	text, err := os.ReadFile("testdata/first.key")
	must(t, err)
	m.keys[0], err = release.ParseKey(string(text))
	must(t, err)
	c := m.boot().Choose()
	if m.expect(c, "v1.2.0", ""); !c.OnTrial || c.Previous != "v1.1.0" {
		t.Fatalf("%+v", c)
	}
}
