package kafka

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/internal/wake"
)

const commitInterval, commitTimeout = 5 * time.Second, 3 * time.Second

// monitor commits acknowledged positions to the user's group, for tools that show its lag. Reading never depends on that.
type monitor struct {
	client *kgo.Client
	config connectors.Config
	// state is the latest that is acknowledged and not yet committed.
	state   atomic.Pointer[[]byte]
	failing bool
	// stop returns after a last commit.
	stop func()
}

func startMonitor(ctx context.Context, client *kgo.Client, config connectors.Config) *monitor {
	m := &monitor{client: client, config: config, stop: func() {}}
	if config.Identity == "" || config.Options[groupOption] == "" {
		return m
	}
	running, cancel := context.WithCancel(context.WithoutCancel(ctx))
	done := make(chan struct{})
	m.stop = func() {
		cancel()
		<-done
	}
	go func() {
		defer close(done)
		for more := true; more; m.commit(context.WithoutCancel(ctx)) {
			more = wake.After(running, commitInterval)
		}
	}()
	return m
}

func (m *monitor) note(state []byte) { m.state.Store(&state) }

func (m *monitor) commit(ctx context.Context) {
	state := m.state.Load()
	if state == nil {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, commitTimeout)
	defer cancel()
	acknowledged, _ := parsePosition(*state) // our own
	err := kadm.NewClient(m.client).CommitAllOffsets(ctx, m.config.Options[groupOption], acknowledged.offsets())
	if err == nil {
		m.state.CompareAndSwap(state, nil)
	} else if !m.failing {
		m.config.Log.Warn("offsets can't be committed, so the group's lag will look larger than it is", "group", m.config.Options[groupOption], "error", advise(err))
	}
	m.failing = err != nil
}
