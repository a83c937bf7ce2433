package upgrade

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"slices"

	"github.com/blinklist/blinklist/internal/release"
)

const (
	// MaxAttempts bounds the trials of one order that end with no verdict.
	MaxAttempts = 3
	maxOutcomes = 16
)

// ledger is stored as JSON. Losing it is safe: the installed program runs, and the cloud's order stands.
type ledger struct {
	// Installed is the launcher's version when the ledger was written.
	Installed string `json:"installed"`
	// Current has passed its trial. Trial is written before that release starts, so a power cut is found here.
	Current  *Request  `json:"current,omitempty"`
	Trial    *Request  `json:"trial,omitempty"`
	Outcomes []Outcome `json:"outcomes,omitempty"`
	// Left is the newest release that has run and was rolled back.
	Left *Request `json:"left,omitempty"`
}

// Launcher chooses what runs. None of its methods fails: where the disk does, the safe choice holds in memory.
type Launcher struct {
	Folder
	Installed release.Build
	Keys      []release.Key
	Log       *slog.Logger
	// Open reads a binary, which is too large to hold.
	Open func(path string) (io.ReadCloser, error)

	ledger ledger
}

// Choice is what to run: the binary at Path or, with none, the installed program.
type Choice struct {
	Brief
	Path, Version string
}

// Load takes in how the last run ended.
func (l *Launcher) Load() {
	if err := l.load(LedgerFile, &l.ledger); err != nil && !errors.Is(err, fs.ErrNotExist) {
		l.ledger = ledger{}
		l.Log.Warn("the record of upgrades is unreadable, so the installed program runs", "error", err)
	}
	if l.ledger.Trial != nil {
		l.Undecided("the gateway lost power, or was killed, during the trial")
	}
	replaced := l.ledger.Installed != l.Installed.Version
	l.ledger.Installed = l.Installed.Version
	if current := l.ledger.Current; current != nil && replaced {
		if !release.Newer(versionOf(current), l.Installed.Version) {
			l.Log.Info("the installed program takes the place of an older download", "download", versionOf(current))
			l.ledger.Current = nil
		}
		_ = l.store()
	}
}

// Choose checks the signature and the bytes of whatever it returns.
func (l *Launcher) Choose() Choice {
	l.ledger.Trial = nil
	c := Choice{Version: l.Installed.Version, Brief: Brief{Installed: l.Installed.Version}}
	if current := l.ledger.Current; current != nil {
		if r, err := l.verify(current); err != nil {
			l.Reject(err.Error())
		} else {
			c.take(l.Folder, current, r)
		}
	}
	var asked Request
	if l.load(RequestFile, &asked) == nil && asked.Order != c.Order && !l.outcome(&asked).Failed {
		if r, err := l.begin(&asked, c.Version); err != nil {
			l.Reject(err.Error())
		} else {
			c.OnTrial, c.Previous = true, c.Version
			c.take(l.Folder, &asked, r)
		}
	}
	// Should this not last, attempts are still counted.
	_ = l.FS.Remove(l.Path(RequestFile))
	c.Outcomes = slices.DeleteFunc(slices.Clone(l.ledger.Outcomes), func(o Outcome) bool { return o.Reason == "" })
	return c
}

func (c *Choice) take(f Folder, request *Request, r release.Release) {
	c.Path, c.Version, c.Order = f.Path(BinaryFile(r.Manifest)), r.Version, request.Order
	c.Keep = append(c.Keep, BinaryFile(r.Manifest))
}

func (l *Launcher) begin(asked *Request, running string) (release.Release, error) {
	l.ledger.Trial = asked
	r, err := l.verify(asked)
	if err == nil {
		err = r.MayReplace(running)
	}
	if err != nil {
		return r, err
	}
	l.outcome(asked).Attempts++
	if err := l.store(); err != nil {
		return r, fmt.Errorf("its trial could not be recorded, so it was not started: %w", err)
	}
	return r, nil
}

func (l *Launcher) verify(request *Request) (release.Release, error) {
	r, err := request.Release.OpenFor(l.Installed, l.Keys)
	if err != nil {
		return r, err
	}
	binary, err := l.Open(l.Path(BinaryFile(r.Manifest)))
	if err != nil {
		return r, err
	}
	defer func() { _ = binary.Close() }()
	return r, r.Binary.Check(binary)
}

// Accept ends the trial: that release runs from now on.
func (l *Launcher) Accept() {
	before, trial := l.ledger.Current, l.ledger.Trial
	l.ledger.Current, l.ledger.Trial, l.ledger.Left = trial, nil, nil
	*l.outcome(trial) = Outcome{Order: trial.Order, Version: versionOf(trial)}
	if l.store() == nil && before != nil && binaryOf(before) != binaryOf(trial) {
		_ = l.FS.Remove(l.Path(binaryOf(before))) // or else the gateway does, after its next start
	}
}

// Interrupt ends a trial that was stopped on purpose, which says nothing about the release.
func (l *Launcher) Interrupt() {
	l.outcome(l.ledger.Trial).Attempts--
	l.leave()
}

// Undecided ends a trial whose failure may not be the release's, as when the link is down.
func (l *Launcher) Undecided(reason string) {
	if o := l.outcome(l.ledger.Trial); o.Attempts < MaxAttempts {
		o.Reason = reason
		l.Log.Warn("a trial has ended with no verdict; going back for now", "release", o.Version, "attempt", o.Attempts, "reason", reason)
		l.leave()
		return
	}
	l.Reject(fmt.Sprintf("%s, in the last of %d attempts", reason, MaxAttempts))
}

// Reject gives up the release on trial or, with none, the current one.
func (l *Launcher) Reject(reason string) {
	if l.ledger.Trial == nil {
		l.ledger.Trial, l.ledger.Current = l.ledger.Current, nil
	}
	o := l.outcome(l.ledger.Trial)
	o.Reason, o.Failed = reason, true
	l.Log.Error("a release has failed; going back", "release", o.Version, "reason", reason)
	l.leave()
}

func (l *Launcher) leave() {
	if l.ledger.Left == nil || !release.Newer(versionOf(l.ledger.Left), versionOf(l.ledger.Trial)) {
		l.ledger.Left = l.ledger.Trial
	}
	l.ledger.Trial = nil
	_ = l.store()
}

// Revive is for data that the installed program can't read, which only a release that broke the rule in Brief leaves.
// Even a faulty gateway is better than none, as it can be sent a cure. It reports whether there is one.
func (l *Launcher) Revive() bool {
	left := l.ledger.Left
	if left == nil {
		return false
	}
	if _, err := l.verify(left); err != nil {
		return false
	}
	l.Log.Error("only a release that was rolled back can read the stored data, so it runs again", "release", versionOf(left))
	l.ledger.Current = left
	_ = l.store()
	return true
}

func (l *Launcher) store() error {
	err := l.save(LedgerFile, l.ledger)
	if err != nil {
		l.Log.Warn("the record of upgrades could not be written", "error", err)
	}
	return err
}

func (l *Launcher) outcome(request *Request) *Outcome {
	all := &l.ledger.Outcomes
	if i := slices.IndexFunc(*all, func(o Outcome) bool { return o.Order == request.Order }); i >= 0 {
		return &(*all)[i]
	}
	*all = append((*all)[max(0, len(*all)+1-maxOutcomes):], Outcome{Order: request.Order, Version: versionOf(request)})
	return &(*all)[len(*all)-1]
}

func versionOf(request *Request) string {
	r, _ := request.Release.Open()
	return r.Version
}

// binaryOf is for a request that has been verified.
func binaryOf(request *Request) string {
	r, _ := request.Release.Open()
	return BinaryFile(r.Manifest)
}
