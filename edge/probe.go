package edge

import (
	"context"
	"time"

	"github.com/blinklist/blinklist/internal/wake"
	"github.com/blinklist/blinklist/offload"
)

const (
	// On TCP, the pause between two tries of QUIC doubles within these bounds. A try takes about
	// probeBytes if nothing answers, and otherwise trialBytes. Tries get probePercent of a link budget.
	minProbeInterval, maxProbeInterval = 30 * time.Second, 30 * time.Minute
	probeBytes, probePercent           = 3_000, 1
	trialBytes                         = offload.TrialBytes + 10_000
)

// notePath records whether TCP seems to be the only way.
func (u *uplink) notePath(onlyTCP bool) {
	if onlyTCP && !u.preferTCP {
		// The pause starts small again only once QUIC has worked for a while.
		if time.Since(u.probeAt) > maxProbeInterval {
			u.probeInterval = 0
		}
		u.postponeProbe(probeBytes)
	}
	u.preferTCP = onlyTCP
}

func (u *uplink) postponeProbe(bytes int64) {
	u.probeInterval = min(max(2*u.probeInterval, minProbeInterval), maxProbeInterval)
	pause := u.probeInterval/2 + u.upTo(u.probeInterval/2)
	if at := time.Now().Add(max(pause, u.link.allowance.Spacing(bytes, probePercent))); at.After(u.probeAt) {
		u.probeAt = at
	}
}

// returnToQUIC tries QUIC now and then, and ends the connection in use once it has a successor
// that has carried data.
func (u *uplink) returnToQUIC(ctx context.Context) error {
	for wake.After(ctx, time.Until(u.probeAt)) {
		next, bytes := u.probe(ctx)
		if u.postponeProbe(bytes); next != nil {
			u.handOver(next)
			return errRedial
		}
	}
	return context.Cause(ctx)
}

// probe returns a QUIC connection that has passed a trial, if any, and about what the try cost.
func (u *uplink) probe(ctx context.Context) (_ *connection, bytes int64) {
	d, err := u.newDialing()
	if err != nil || u.held() {
		return nil, probeBytes
	}
	d.Frugal = true
	c, err := race(ctx, minHeadStart, d.routes(offload.QUIC))
	if err != nil {
		return nil, probeBytes
	}
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	if _, err := c.Try(ctx); err != nil {
		c.Close(nil)
		return nil, trialBytes
	}
	return c, trialBytes
}
