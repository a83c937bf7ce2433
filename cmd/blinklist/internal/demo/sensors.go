package demo

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/connectors/mqtt"
	"github.com/blinklist/blinklist/internal/host"
	"github.com/blinklist/blinklist/internal/outgoing"
)

const (
	readingInterval = 100 * time.Millisecond
	// As in real plants, a message has more than the job needs.
	reading = `{"sensor":"%s-%d","ts":%d,"celsius":%.1f,"humidity":%d,"rssi":%d,"model":"SHT45","firmware":"2.4.1","status":"ok"}`
	// A site sends one bad message in so many rounds, which stays under the 100 rejects an hour that the cloud is sent.
	roundsPerFault = 400
)

// faults are messages that give no reading.
var faults = []string{"ERR 17: probe open circuit", `{"sensor":"spare","celsius":2`, "<html><h1>502 Bad Gateway</h1></html>"}

type sensors struct {
	// counted is how many readings have a time before countUntil, which is in milliseconds.
	counted, countUntil atomic.Int64
}

// run publishes until ctx ends.
func (s *sensors) run(ctx context.Context, brokerURL string) error {
	group, publishing := errgroup.WithContext(ctx)
	for i, site := range sites {
		group.Go(func() error { return s.publish(publishing, brokerURL, site, uint64(i)) })
	}
	if err := group.Wait(); ctx.Err() == nil {
		return fmt.Errorf("the sensors have failed: %w", err)
	}
	return nil
}

// publish sends a slow swell around the site's temperature, with some noise.
func (s *sensors) publish(ctx context.Context, url string, at site, seed uint64) error {
	sink, err := publisher(url, "plant/"+at.name)
	if err != nil {
		return err
	}
	defer func() { _ = sink.Close() }()
	random, ticker := rand.New(rand.NewPCG(seed, 0)), time.NewTicker(readingInterval)
	defer ticker.Stop()
	for round := 0; ctx.Err() == nil; round++ {
		now, swell := time.Now(), 3*math.Sin(float64(round)/float64(110+25*seed)+float64(2*seed))
		var payloads [][]byte
		for i := range at.sensors {
			celsius := at.celsius + swell + float64(i)/2 + random.NormFloat64()
			payloads = append(payloads, fmt.Appendf(nil, reading, at.name, i+1, now.UnixMilli(), celsius, 40+random.IntN(20), -60-random.IntN(30)))
		}
		if until := s.countUntil.Load(); until == 0 || now.UnixMilli() < until {
			s.counted.Add(int64(len(payloads)))
		}
		if round%roundsPerFault == int(3*seed) {
			payloads = append(payloads, []byte(faults[(int(seed)+round/roundsPerFault)%len(faults)]))
		}
		if _, err := sink.Write(ctx, outgoing.Bare(uint64(now.UnixNano()), payloads)); err != nil {
			return err
		}
		<-ticker.C
	}
	return ctx.Err()
}

func publisher(url, topic string) (connectors.Sink, error) {
	return mqtt.Connector().Sink.New(connectors.Config{Options: connectors.Options{"url": url, "topic": topic}, Dial: host.Real().Dial})
}
