//go:build linux

package main

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"
)

// noiseJob ships every message's text, which hardly compresses, so a backlog grows fast. An aggregate
// would not do, as the gateway would fold its backlog away.
const noiseJob = `SET 'sync.interval' = '1 s';
CREATE TABLE noise (serial BIGINT, text STRING) WITH (` + mqttSource + `);
CREATE MATERIALIZED VIEW texts AS SELECT serial, text FROM noise;
`

const noiseBytes = 16 << 10

// A backlog is a site whose link is cut, and what was published to it.
type backlog struct {
	*site
	random   *rand.ChaCha8
	sent     int
	greatest string
}

type gatewayStatus struct {
	BacklogBytes    int64 `json:"backlog_bytes"`
	BacklogSegments int   `json:"backlog_segments"`
	Tables          []struct{ Messages int }
}

func (s *site) status() (status gatewayStatus, err error) {
	answer, err := s.call(s.gatewayHTTP, "/status", "", nil)
	if err == nil {
		err = json.Unmarshal(answer, &status)
	}
	return status, err
}

// startBacklog fills a gateway whose memory is far smaller than the backlog.
func (t *trial) startBacklog(bytes int64) (*backlog, error) {
	s, err := t.startSite(noiseJob, "", "--memory", "24MiB", "--disk", "4GiB")
	if err != nil {
		return nil, err
	}
	s.link.cut.Store(true)
	b := &backlog{site: s, random: rand.NewChaCha8([32]byte{})}
	for left := int(bytes / noiseBytes); left > 0; left -= 500 {
		if err := b.add(min(left, 500)); err != nil {
			return nil, err
		}
	}
	// The last messages join the backlog at the next sync.
	return b, t.await(50*time.Millisecond, patience, func() error {
		status, err := s.status()
		if err != nil {
			return err
		}
		return reached(int(status.BacklogBytes), b.sent*noiseBytes)
	})
}

// add returns when the gateway has taken the messages, so that the broker never holds many.
func (b *backlog) add(messages int) error {
	var s script
	noise := make([]byte, noiseBytes)
	for i := range messages {
		_, _ = b.random.Read(noise)
		text := base64.StdEncoding.EncodeToString(noise)
		b.greatest = max(b.greatest, text)
		s.add("site/noise", fmt.Appendf(nil, `{"serial":%d,"text":%q}`, b.sent+i, text), 0)
	}
	if _, err := b.publish(b.broker, &s); err != nil {
		return err
	}
	b.sent += messages
	return b.await(10*time.Millisecond, patience, func() error {
		status, err := b.status()
		if err != nil || len(status.Tables) == 0 {
			return cmp.Or(err, errUnfinished)
		}
		return reached(status.Tables[0].Messages, b.sent)
	})
}

type drained struct {
	time, cpu time.Duration
	peakMiB   float64
}

// drain starts the gateway anew with a direct link, as the relay would be the slowest part. It
// counts from that start, since the draining begins before the gateway is ready, to the cloud's last confirmation.
func (b *backlog) drain() (drained, error) {
	b.gateway.kill()
	began := time.Now()
	if err := b.launchGateway(b.cloudAddress); err != nil {
		return drained{}, err
	}
	peakMiB := b.gateway.watchMemory()
	if err := b.awaitOK(b.gatewayHTTP, "/readyz"); err != nil {
		return drained{}, err
	}
	if err := b.await(20*time.Millisecond, 10*patience, func() error {
		status, err := b.status()
		if err == nil && status.BacklogSegments > 0 {
			return fmt.Errorf("%d segments are left", status.BacklogSegments)
		}
		return err
	}); err != nil {
		return drained{}, err
	}
	d := drained{time.Since(began), b.gateway.cpu(), peakMiB()}
	type summary struct {
		N, Serials int
		Greatest   string `json:"greatest_text"`
	}
	var rows []summary
	err := b.await(time.Second, 10*patience, func() (err error) {
		if rows, err = query[summary](b.site, "SELECT COUNT(*) AS n, COUNT(DISTINCT serial) AS serials, MAX(text) AS greatest_text FROM texts"); err != nil {
			return err
		}
		return reached(rows[0].N, b.sent)
	})
	if err == nil && !slices.Equal(rows, []summary{{b.sent, b.sent, b.greatest}}) {
		b.judge(fmt.Errorf("got %.20v, want %d rows, all different, and the text %.20s", rows, b.sent, b.greatest))
	}
	return d, err
}

func measureRestart(b *bench) {
	b.note("The backlog is made once, of messages with 16 KiB of noise. Each restart is timed from a kill -9, with the link down and the files in the page cache.")
	b.try(blinklist, []*row{restartReady, restartSlowest, drainTime, drainMemory}, func(t *trial) error {
		full, err := t.startBacklog(b.size.backlog)
		if err != nil {
			return err
		}
		var slowest time.Duration
		for range b.runs {
			// So every kill leaves work that no checkpoint has.
			if err := full.add(100); err != nil {
				return err
			}
			began := time.Now()
			full.gateway.kill()
			if err := full.startGateway(full.link.address); err != nil {
				return err
			}
			took := time.Since(began)
			slowest = max(slowest, took)
			t.record(restartReady, took.Seconds())
		}
		t.record(restartSlowest, slowest.Seconds())
		d, err := full.drain()
		if err == nil {
			t.record(drainTime, d.time.Seconds())
			t.record(drainMemory, d.peakMiB)
		}
		return err
	})
}
