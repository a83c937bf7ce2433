package edge

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/blinklist/blinklist/internal/rejects"
	"github.com/blinklist/blinklist/internal/release"
	"github.com/blinklist/blinklist/internal/upgrade"
	"github.com/blinklist/blinklist/internal/wake"
	"github.com/blinklist/blinklist/offload"
)

const (
	// upgradeRetryInterval follows a failure of the disk or of the cloud's store.
	upgradeRetryInterval = time.Minute
	// downloadLife is how long a download outlasts its order, which a node that lags may not know of.
	downloadLife = time.Hour
	// readyPatience is how long a trial waits for the gateway to be ready. After that the release may be the cure.
	readyPatience = time.Hour
)

// upgrader follows the cloud's order: it fetches the release, and hands it to the launcher. On trial, it shows that
// the release works. A gateway whose owner has given no key has one with no Agent, which does nothing.
type upgrader struct {
	*Gateway
	*upgrade.Agent
	files upgrade.Folder
	// order is the latest that the cloud has sent, and request the range of it that is on its way.
	order   atomic.Pointer[order]
	request atomic.Pointer[rangeRequest]
	// ordered is raised for a new order, and when a download is crowdedOut.
	ordered  wake.Signal
	progress atomic.Pointer[offload.UpgradeProgress]
	// reserved is the share of the disk budget that releases have, and stored what is on the disk of it.
	reserved, stored atomic.Int64
	crowdedOut       atomic.Bool

	download *download
	// kept is the size of the files that the launcher needs.
	kept int64
	// unreadySince and unwantedSince are zero unless that is so.
	unreadySince, unwantedSince time.Time
}

// order lives until its connection ends or another follows it.
type order struct {
	offload.UpgradeOrder
	via  *conversation
	life context.Context
	end  func()
}

func (u *upgrader) consent() *offload.UpgradeConsent {
	if u.Agent == nil {
		return nil
	}
	return &offload.UpgradeConsent{Platform: u.Build.Platform, Obstacle: u.Obstacle}
}

func (u *upgrader) version() string {
	if u.Agent == nil {
		return release.Own().Version
	}
	return u.Build.Version
}

// take has what a message holds for the upgrader. ctx is the connection's.
func (u *upgrader) take(ctx context.Context, via *conversation, message offload.Message) {
	if message.Upgrade != nil {
		next := &order{UpgradeOrder: *message.Upgrade, via: via}
		next.life, next.end = context.WithCancel(ctx)
		if before := u.order.Swap(next); before != nil {
			before.end()
		}
		u.ordered.Raise()
	}
	if request := u.request.Load(); message.ReleasePiece != nil && request != nil {
		select {
		case request.pieces <- *message.ReleasePiece:
		case <-request.ended:
		}
	}
}

// yield gives up any download, as the journal has found the file system full.
func (u *upgrader) yield() {
	u.crowdedOut.Store(true)
	u.ordered.Raise()
}

func (u *upgrader) run(ctx context.Context) {
	if u.Agent == nil || u.Obstacle != "" {
		return
	}
	u.files = upgrade.In(u.host.Disk, u.config.Dir)
	u.measure()
	defer func() { _ = u.download.closePart() }()
	if u.OnTrial && !u.prove(ctx) {
		return
	}
	for ctx.Err() == nil {
		ordered, turned := u.ordered.Wait(), u.turned.Wait()
		o := u.order.Load()
		progress, pause := u.follow(ctx, o)
		u.show(progress, o != nil && o.ID == progress.Order)
		u.rest(ctx, ordered, turned, pause)
	}
}

// untilNews is a pause that ends once the loop has come round, as it does for all that a step may wait for but the time.
const untilNews time.Duration = -1

func (u *upgrader) rest(ctx context.Context, ordered, turned <-chan struct{}, pause time.Duration) {
	wait := func(pause time.Duration, turned <-chan struct{}) {
		select {
		case <-turned:
		case <-ordered:
		case <-time.After(pause):
		case <-ctx.Done():
		}
	}
	if pause != untilNews {
		wait(pause, nil)
		return
	}
	wait(time.Second, nil) // a busy loop comes round thousands of times a second
	wait(downloadLife/4, turned)
}

// follow takes the next step, and returns the pause before the one after it.
func (u *upgrader) follow(ctx context.Context, o *order) (offload.UpgradeProgress, time.Duration) {
	if o == nil || o.ID == 0 {
		return u.idle(o != nil), untilNews
	}
	u.unwantedSince = time.Time{}
	settled := func(state offload.UpgradeState, reason string) (offload.UpgradeProgress, time.Duration) {
		u.discard()
		return offload.UpgradeProgress{Order: o.ID, State: state, Reason: reason}, never
	}
	outcome := u.outcomeOf(o.ID)
	switch {
	case outcome.Failed:
		return settled(offload.UpgradeFailed, outcome.Version+": "+outcome.Reason)
	case o.Release == "" || o.ID == u.Order:
		if !u.Status().Ready {
			return offload.UpgradeProgress{Order: o.ID, State: offload.UpgradeWaiting, Reason: "it runs the release, but is not ready"}, untilNews
		}
		return settled(offload.UpgradeDone, "")
	}
	if u.download == nil || string(u.download.Signed) != o.Release {
		r, err := release.Signed(o.Release).OpenFor(u.Build, u.Keys)
		if err != nil {
			return settled(offload.UpgradeFailed, "the release was refused: "+err.Error())
		}
		if err := r.MayReplace(u.Build.Version); err != nil {
			return settled(offload.UpgradeSkipped, err.Error())
		}
		u.adopt(r)
	}
	progress := offload.UpgradeProgress{Order: o.ID, State: offload.UpgradeDownloading}
	pause, err := u.advance(ctx, o, outcome)
	if progress.Percent = u.download.percent(); err != nil {
		progress.State, progress.Reason = offload.UpgradeWaiting, err.Error()
	}
	if errors.Is(err, release.ErrDamaged) && u.download.damaged >= upgrade.MaxAttempts {
		u.Outcomes = append(u.Outcomes, upgrade.Outcome{Order: o.ID, Version: u.download.Version, Reason: err.Error(), Failed: true})
	}
	return progress, pause
}

// idle deletes what no order has wanted for a while, and returns the last failure, unless a later release has overtaken it.
func (u *upgrader) idle(heard bool) (last offload.UpgradeProgress) {
	if heard && u.unwantedSince.IsZero() {
		u.unwantedSince = time.Now()
	}
	if spare := u.stored.Load() - u.kept; spare > 0 && (heard && time.Since(u.unwantedSince) >= downloadLife || u.fits(spare) != nil) {
		u.discard()
	}
	if n := len(u.Outcomes); n > 0 && u.Outcomes[n-1].Failed && release.Newer(u.Outcomes[n-1].Version, u.Build.Version) {
		o := u.Outcomes[n-1]
		return offload.UpgradeProgress{Order: o.Order, State: offload.UpgradeFailed, Reason: o.Version + ": " + o.Reason}
	}
	return last
}

func (u *upgrader) outcomeOf(order uint64) (outcome upgrade.Outcome) {
	for _, o := range slices.Backward(u.Outcomes) {
		if o.Order == order {
			return o
		}
	}
	return outcome
}

// advance fetches, unpacks or starts the release. Its error says what that waits for.
func (u *upgrader) advance(ctx context.Context, o *order, before upgrade.Outcome) (pause time.Duration, err error) {
	d := u.download
	if err := u.reserve(); err != nil {
		return untilNews, err
	}
	switch {
	case !d.unpacked && d.have == d.Packed.Bytes:
		if err = u.unpack(); err == nil {
			return 0, nil
		}
	case o.life.Err() != nil:
		return untilNews, nil
	case !d.unpacked:
		return u.fetch(ctx, o)
	default:
		if err := u.fitForTrial(before); err != nil {
			return untilNews, err
		}
		if err = u.files.Ask(upgrade.Request{Order: o.ID, Release: d.Signed}); err == nil {
			u.log.Info("stopping, to try a release", "release", d.Version)
			u.Restart()
			<-ctx.Done()
		}
	}
	return upgradeRetryInterval, err
}

// fitForTrial sees to it that a trial begins only where the running release does all that is asked of the new one.
func (u *upgrader) fitForTrial(before upgrade.Outcome) error {
	ready := u.Status().Ready
	if ready {
		u.unreadySince = time.Time{}
	} else if u.unreadySince.IsZero() {
		u.unreadySince = time.Now()
	}
	var awaited string
	switch {
	case u.held():
		awaited = "the link budget"
	case u.priorityWaits():
		awaited = "priority results to be delivered"
	case !ready && before.Attempts >= upgrade.MaxAttempts-1: // or an outage of the broker would fail the release
		awaited = "the gateway to be ready"
	case !ready && time.Since(u.unreadySince) < readyPatience:
		awaited = "the gateway to be ready, for up to an hour"
	default:
		return nil
	}
	if before.Reason != "" {
		awaited += fmt.Sprintf("; attempt %d ended as %s", before.Attempts, before.Reason)
	}
	return errors.New("the trial waits for " + awaited)
}

// prove reports true once the gateway has worked at both ends of the probation. The launcher keeps the time limit.
func (u *upgrader) prove(ctx context.Context) bool {
	u.show(offload.UpgradeProgress{Order: u.Order, State: offload.UpgradeOnTrial}, true)
	var since time.Time
	for ctx.Err() == nil {
		ordered, turned := u.ordered.Wait(), u.turned.Wait()
		o, status, pause := u.order.Load(), u.Status(), untilNews
		switch {
		case o == nil || o.life.Err() != nil:
		case o.ID != u.Order:
			u.log.Warn("the cloud has called the upgrade off; going back")
			u.Restart()
			return false
		case !status.Ready || status.BacklogSegments > 0 && !o.via.delivered.Load():
		case since.IsZero():
			since, pause = time.Now(), u.Probation
		case time.Since(since) < u.Probation:
			pause = u.Probation - time.Since(since)
		default:
			u.log.Info("this release has passed its trial")
			u.Proven()
			return true
		}
		u.rest(ctx, ordered, turned, pause)
	}
	return false
}

// show reports progress. A failure is a problem for as long as its order stands.
func (u *upgrader) show(progress offload.UpgradeProgress, stands bool) {
	progress.Reason = rejects.Text(progress.Reason)
	if progress != u.reported() {
		u.progress.Store(&progress)
		if u.reports.Raise(); stands && progress.Order != 0 {
			u.log.Info("upgrade", "state", progress.State, "percent", progress.Percent, "reason", progress.Reason)
		}
	}
	var problem error
	if stands && progress.State == offload.UpgradeFailed {
		problem = errors.New(progress.Reason)
	}
	u.setProblem("upgrade", problem)
}

func (u *upgrader) reported() (progress offload.UpgradeProgress) {
	if latest := u.progress.Load(); latest != nil {
		return *latest
	}
	return progress
}
