//go:build linux

package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
)

// About a tenth of the readings are above alertCelsius.
const alertCelsius = 25

var alertQuery = fmt.Sprintf(`CREATE TABLE alerts (device STRING, ts TIMESTAMP(3), temperature DOUBLE)
WITH ('connector' = 'mqtt', 'url' = '${MQTT_URL}', 'topic' = 'alerts', 'format' = 'json');
INSERT INTO alerts SELECT device, ts, temperature FROM readings WHERE temperature > %d;
`, alertCelsius)

// noDelay keeps the broker from holding a small packet back for up to 40 ms.
const noDelay = "set_tcp_nodelay true"

func measureAlert(b *bench) {
	b.note("An alert is timed from the publisher, through the broker, the gateway and the broker again, to a subscriber. " +
		"About a tenth of the messages raise one. Mosquitto's figure is one bare hop.")
	w, rows := b.size.alert, []*row{alertMedian, alertP99}
	for range b.runs {
		b.try(blinklist, rows, func(t *trial) error {
			s, err := t.startSite(fleetJob(w)+alertQuery, noDelay)
			if err != nil {
				return err
			}
			return t.timeAlerts(s.broker, "alerts", func(load *traffic) ([]time.Time, error) {
				u, err := t.drive(s.agent("stats"), load)
				return u.sent, err
			})
		})
		b.try(mosquitto, rows, func(t *trial) error {
			broker, err := t.startBroker(noDelay)
			if err != nil {
				return err
			}
			return t.timeAlerts(broker, "site/#", func(load *traffic) ([]time.Time, error) { return t.publish(broker, &load.script) })
		})
	}
}

// arrivals has the time at which each message first came, as an alert may come twice.
type arrivals struct {
	mutex sync.Mutex
	first map[message]time.Time
}

func (t *trial) timeAlerts(b *broker, filter string, publish func(*traffic) ([]time.Time, error)) error {
	got := arrivals{first: map[message]time.Time{}}
	if err := t.subscribe(b, filter, func(payload []byte) {
		now, m := time.Now(), message{}
		// The bare hop passes every message. Whatever a gateway sends is kept, to be judged.
		if err := json.Unmarshal(payload, &m); err == nil && t.who == mosquitto && m.Temperature <= alertCelsius {
			return
		}
		got.mutex.Lock()
		defer got.mutex.Unlock()
		if got.first[m].IsZero() {
			got.first[m] = now
		}
	}); err != nil {
		return err
	}
	load := t.size.alert.traffic()
	sent, err := publish(load)
	if err != nil {
		return err
	}
	raised := map[message]time.Time{}
	for n, r := range slices.Collect(load.readings()) {
		if r.celsius() > alertCelsius {
			raised[message{r.device, millis(r.millis(load.start)), r.celsius()}] = sent[n]
		}
	}
	err = t.await(20*time.Millisecond, patience, func() error {
		got.mutex.Lock()
		defer got.mutex.Unlock()
		return reached(len(got.first), len(raised))
	})
	if err != nil {
		return err
	}
	got.mutex.Lock()
	defer got.mutex.Unlock()
	var delays []float64
	for m, came := range got.first {
		left, due := raised[m]
		if !due {
			return fmt.Errorf("no reading raised the alert %+v", m)
		}
		delays = append(delays, milliseconds(came.Sub(left)))
	}
	t.record(alertMedian, percentile(delays, 50))
	t.record(alertP99, percentile(delays, 99))
	return nil
}

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }

// windowPoll is the most that asking adds to a window's delay, besides the query's own time.
const windowPoll = 5 * time.Millisecond

func measureWindow(b *bench) {
	w := b.size.window
	b.try(blinklist, []*row{windowP50, windowP99}, func(t *trial) error {
		// A sync just before each window closes is the worst case.
		s, err := t.startSite(syncEvery(w.window-100*time.Millisecond)+unsyncedJob(w), noDelay)
		if err != nil {
			return err
		}
		load := w.traffic()
		// The last window is left out, as no steady traffic follows it.
		complete := make([]time.Time, w.length/w.window-1)
		b.note(fmt.Sprintf("The window's delay is from one run of %d windows of %v, so its p99 is the slowest. It counts from the message that "+
			"takes the watermark past the end until a query, asked every %v, shows every row complete. "+
			"Windows of under a second would wait for each other.", len(complete), w.window, windowPoll))
		closesAt := func(window int) time.Duration {
			return time.Duration(window+1)*w.window + watermarkDelay - time.Millisecond
		}

		var watching errgroup.Group
		began := time.Now() // a little before the first message, so the asking starts early
		watching.Go(func() error {
			for i := range complete {
				start := load.start.Add(time.Duration(i) * w.window).UTC().Format(time.DateTime)
				if err := t.sleep(time.Until(began.Add(closesAt(i)))); err != nil {
					return err
				}
				if err := t.await(windowPoll, patience, func() error {
					return s.hasCounted("stats WHERE window_start = TIMESTAMP '"+start+"' AND _complete", w.count()/(len(complete)+1))
				}); err != nil {
					return fmt.Errorf("the window from %s: %w", start, err)
				}
				complete[i] = time.Now()
			}
			return nil
		})
		u, err := t.drive(s.agent("stats"), load)
		if err := errors.Join(err, watching.Wait()); err != nil {
			return err
		}
		delays := make([]float64, len(complete))
		for i := range delays {
			closer, _ := slices.BinarySearch(load.due, closesAt(i))
			if delays[i] = milliseconds(complete[i].Sub(u.sent[closer])); delays[i] < 0 {
				t.judge(fmt.Errorf("window %d was complete before the watermark had passed it", i))
			}
		}
		t.record(windowP50, percentile(delays, 50))
		t.record(windowP99, percentile(delays, 99))
		return nil
	})
}
