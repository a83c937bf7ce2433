package demo

import (
	"context"
	"fmt"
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
	sensorsPerSite  = 10
	readingInterval = 100 * time.Millisecond
)

type sensors struct {
	group     errgroup.Group
	stopping  atomic.Bool
	published atomic.Int64
}

func (f *fleet) startSensors(ctx context.Context) *sensors {
	s := &sensors{}
	for seed, site := range sites {
		s.group.Go(func() error { return s.publish(ctx, f.brokerURL, site, rand.New(rand.NewPCG(uint64(seed), 0))) })
	}
	return s
}

// publish sends random walks until stop.
func (s *sensors) publish(ctx context.Context, url, site string, random *rand.Rand) error {
	sink, err := mqtt.Connector().Sink.New(connectors.Config{Options: connectors.Options{"url": url, "topic": "plant/" + site}, Dial: host.Real().Dial})
	if err != nil {
		return err
	}
	defer func() { _ = sink.Close() }()
	ticker := time.NewTicker(readingInterval)
	defer ticker.Stop()
	var drift [sensorsPerSite]float64
	for ; !s.stopping.Load(); <-ticker.C {
		payloads := make([][]byte, sensorsPerSite)
		for i := range payloads {
			drift[i] += random.NormFloat64() / 5
			payloads[i] = fmt.Appendf(nil, `{"sensor":"%s-%d","ts":%d,"celsius":%.1f}`, site, i, time.Now().UnixMilli(), 21+drift[i])
		}
		if _, err := sink.Write(ctx, outgoing.Bare(uint64(time.Now().UnixNano()), payloads)); err != nil {
			return err
		}
		s.published.Add(sensorsPerSite)
	}
	return nil
}

// stop returns how many readings the broker has taken.
func (s *sensors) stop() (int, error) {
	s.stopping.Store(true)
	err := s.group.Wait()
	return int(s.published.Load()), err
}
