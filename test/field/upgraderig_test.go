package field

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"time"

	"github.com/blinklist/blinklist/cloud"
	"github.com/blinklist/blinklist/edge"
	"github.com/blinklist/blinklist/internal/release"
	"github.com/blinklist/blinklist/internal/upgrade"
)

const trialTime = 2 * time.Minute

func buildOf(version string) release.Build {
	return release.Build{Program: "blinklist-edge", Version: version, Platform: "linux-armv7"}
}

func (f *fleet) signer() release.Signer {
	signer, err := release.NewSigner()
	f.must(err)
	return signer
}

// publishRelease uploads a binary that compresses to about its size.
func (f *fleet) publishRelease(signer release.Signer, version string, size int, downgradeFrom ...string) (file []byte) {
	f.t.Helper()
	file, err := signer.Sign(buildOf(version), noise(f.random, size), downgradeFrom)
	f.must(err)
	_, err = f.cloud.UploadRelease(f.t.Context(), file)
	f.must(err)
	return file
}

func (f *fleet) upgrade(version string, stages ...string) uint64 {
	f.t.Helper()
	u := cloud.Upgrade{Version: version, Stages: stages}
	if stages != nil {
		u.Soak = "30s"
	}
	started, err := f.cloud.StartUpgrade(f.t.Context(), u)
	f.must(err)
	return started.Number
}

// upgradable is a gateway under the production launcher's choices. Only the processes are left out: whatever
// release is chosen, this code runs under its version.
type upgradable struct {
	*gateway
	installed string
	keys      []release.Key
	// crashes is a version that ends as soon as it starts.
	crashes string

	launcher          *upgrade.Launcher
	choice            upgrade.Choice
	began             time.Time
	restarts, proving chan struct{}
	trials            int
}

func (f *fleet) upgradable(name string, signer release.Signer, labels ...string) *upgradable {
	return &upgradable{gateway: f.prepare(name, labels...), installed: "v1.0.0", keys: []release.Key{signer.Key()}}
}

// powerOn starts the installed program.
func (u *upgradable) powerOn() *upgradable {
	u.launcher = &upgrade.Launcher{Folder: upgrade.In(u.disk, "/data"), Installed: buildOf(u.installed), Keys: u.keys, Log: u.logger(u.name)}
	u.launcher.Open = func(path string) (io.ReadCloser, error) {
		data, err := u.disk.Read(path, 0)
		return io.NopCloser(bytes.NewReader(data)), err
	}
	u.launcher.Load()
	u.launch()
	return u
}

func (u *upgradable) launch() {
	u.t.Helper()
	if u.choice = u.launcher.Choose(); u.choice.OnTrial {
		u.trials++
	}
	if u.choice.Version == u.crashes {
		u.launcher.Reject("it ended with exit status 2")
		u.choice = u.launcher.Choose()
	}
	config, restarts, proving := u.config(), make(chan struct{}, 1), make(chan struct{}, 1)
	config.Upgrades = &upgrade.Agent{
		Brief: u.choice.Brief, Build: buildOf(u.choice.Version), Keys: u.keys, Probation: trialTime / 10,
		Proven: func() { proving <- struct{}{} }, Restart: func() { restarts <- struct{}{} },
	}
	opened, err := edge.Open(config)
	u.must(err)
	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan error, 1)
	u.edge, u.cancel, u.ended, u.restarts, u.proving, u.began = opened, cancel, ended, restarts, proving, time.Now()
	go func() { ended <- opened.Run(ctx) }()
}

// supervise does what is due.
func (u *upgradable) supervise() {
	select {
	case <-u.proving:
		u.launcher.Accept()
		u.choice.OnTrial = false
	case <-u.restarts:
		if u.stop(); u.choice.OnTrial {
			u.launcher.Undecided("the upgrade was called off")
		}
		u.launch()
	default:
		if u.choice.OnTrial && time.Since(u.began) > trialTime {
			u.stop()
			u.launcher.Undecided("it had not proven itself in time")
			u.launch()
		}
	}
}

// superviseUntil lets up to a simulated time pass, in steps.
func (f *fleet) superviseUntil(most time.Duration, problem func() string, gateways ...*upgradable) {
	f.t.Helper()
	for began := time.Now(); problem() != ""; f.pass(max(most/1000, 200*time.Millisecond)) {
		if time.Since(began) > most {
			f.t.Fatal(problem())
		}
		for _, u := range gateways {
			u.supervise()
		}
	}
}

const agents = "SELECT version, state FROM _agents"

func (f *fleet) awaitAgents(want string, gateways ...*upgradable) {
	f.t.Helper()
	f.superviseUntil(10*time.Minute, func() string { return f.differs(agents, want) }, gateways...)
}

func (u *upgradable) runUntil(what string, holds func() bool) {
	u.t.Helper()
	u.superviseUntil(10*time.Minute, func() string {
		if !holds() {
			return fmt.Sprintf("%s is not %s: %s", u.name, what, u.query("SELECT * FROM _agents"))
		}
		return ""
	}, u)
}

// awaitRow waits for the first part in the gateway's row of _agents, and then expects the others.
func (u *upgradable) awaitRow(parts ...string) {
	u.t.Helper()
	sql := fmt.Sprintf("SELECT version, state, reason FROM _agents WHERE gateway = '%s'", u.name)
	u.runUntil(parts[0], func() bool { return strings.Contains(u.query(sql), parts[0]) })
	u.contains("its row", u.query(sql), parts...)
}

func (u *upgradable) runFor(d time.Duration) {
	end := time.Now().Add(d)
	u.runUntil("done waiting", func() bool { return time.Now().After(end) })
}

// downloaded is what upgrade/ holds, but for the launcher's own file.
func (u *upgradable) downloaded() (bytes int) {
	for path, size := range u.disk.Sizes() {
		if filepath.Dir(path) == "/data/upgrade" && filepath.Base(path) != upgrade.LedgerFile {
			bytes += int(size)
		}
	}
	return bytes
}
