//go:build linux

package main

import "golang.org/x/sync/errgroup"

func measureLive(b *bench) {
	b.note("The Mosquitto bridge is the broker itself, forwarding at QoS 1, so its CPU and memory include the broker's. The others run beside a broker.")
	b.note("eKuiper and Telegraf keep nothing on disk. Telegraf's windows go by the wall clock, so only each device's totals are checked.")
	b.note("Blinklist syncs once in each window, and its cut is pinned so that no work moves to the cloud.")
	w := b.size.live
	// The contenders take turns, so that a slow spell of the machine doesn't fall on one alone.
	for range b.runs {
		for _, c := range []struct {
			who   contender
			start starter
		}{
			{blinklist, startBlinklist("--offload", "partials")}, {ekuiper, startEKuiper}, {telegraf, startTelegraf}, {mosquitto, startBridge},
		} {
			b.try(c.who, []*row{liveCPU, liveMemory}, func(t *trial) error {
				u, err := t.startAndDrive(c.start, w)
				if err != nil {
					return err
				}
				t.record(liveCPU, microsEach(u.cpu, w.count()))
				t.record(liveMemory, u.peakMiB)
				if c.who != mosquitto {
					t.record(liveRatio, float64(u.cpu)/float64(u.brokerCPU))
				}
				return nil
			})
		}
	}
}

// sideBySide repeats each body for every run, three at a time: more would not fit two cores.
func (b *bench) sideBySide(bodies ...func()) {
	var running errgroup.Group
	running.SetLimit(3)
	for _, body := range bodies {
		for range b.runs {
			running.Go(func() error {
				body()
				return nil
			})
		}
	}
	_ = running.Wait()
}

func measureIdle(b *bench) {
	b.sideBySide(func() {
		b.try(blinklist, []*row{idleMemory}, func(t *trial) error {
			s, err := t.startSite(fleetJob(b.size.live), "")
			if err != nil {
				return err
			}
			peakMiB := s.gateway.watchMemory()
			if err := t.sleep(b.size.idle); err != nil {
				return err
			}
			if err := t.awaitOK(s.gatewayHTTP, "/readyz"); err != nil {
				return err
			}
			t.record(idleMemory, peakMiB())
			return nil
		})
	})
}

func measureLink(b *bench) {
	b.note("Link bytes are both directions, with IP and UDP headers, counted by a relay after the join. The bridge's have IP and TCP headers, and no TLS.")
	b.note("Disk bytes are the gateway's write_bytes in /proc, which leaves out the file system's own journal.")
	trial := func(who contender, start starter, w workload, rows ...*row) func() {
		return func() {
			b.try(who, rows, func(t *trial) error {
				u, err := t.startAndDrive(start, w)
				if err != nil {
					return err
				}
				for _, r := range rows {
					bytes := u.linkBytes
					if r == diskPerMessage {
						bytes = u.diskBytes
					}
					t.record(r, bytes/float64(w.count()))
				}
				return nil
			})
		}
	}
	long := b.size.link
	long.length = b.size.linkWithDisk
	b.sideBySide(
		trial(blinklist, startBlinklist("--offload", "partials"), long, linkPartials, diskPerMessage),
		trial(blinklist, startBlinklist("--offload", "rows"), b.size.link, linkRows),
		trial(blinklist, startBlinklist("--offload", "raw"), b.size.link, linkRaw),
		trial(mosquitto, startBridge, b.size.link, linkPartials, linkRows, linkRaw),
	)
}
