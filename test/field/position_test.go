package field

import (
	"bytes"
	"context"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/edge"
	"github.com/blinklist/blinklist/internal/wake"
)

// meter is a log that gets the values 1 to 200, a second apart, and that is read from a position:
// the length of the State. It has no probe, and reports a gap before the value 5.
type meter struct{ position int }

const (
	meterTotals = "200,20100"
	metered     = `
CREATE TABLE readings (device STRING, ts TIMESTAMP(3), v BIGINT, WATERMARK FOR ts AS ts - INTERVAL '1' SECOND)
WITH ('connector' = 'meter');` + minutes
)

func meterConnector() connectors.Connector {
	return connectors.Connector{Name: "meter", Source: &connectors.SourceSpec{
		Format: "json", OnGateway: true, New: func(config connectors.Config) (connectors.Source, error) { return &meter{len(config.State)}, nil },
	}}
}

func (m *meter) Forget(context.Context) error { return nil }

func (m *meter) Run(ctx context.Context, handle func(connectors.Event)) {
	bubbleStart := time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)
	handle(connectors.Event{Kind: connectors.Subscribed})
	for v := m.position + 1; v <= 200; v++ {
		after := time.Duration(v) * time.Second
		if !wake.After(ctx, time.Until(bubbleStart.Add(after))) {
			return
		}
		payload := reading("d", dawn.Add(after), v).Payload
		e := connectors.Event{Kind: connectors.Received, Messages: []connectors.Message{{Payload: payload, Size: len(payload)}}, State: []byte{1}, Appends: true}
		if v%7 == 0 {
			e.State, e.Appends = bytes.Repeat(e.State, v), false
		}
		if v == 5 {
			e.Gap = "the meter was reset"
		}
		handle(e)
	}
	<-ctx.Done()
}

func TestPositionIsStoredWithItsMessages(t *testing.T) {
	for name, c := range map[string]struct {
		file   string
		change func([]byte) []byte
	}{
		"power cuts":            {"journal", func(d []byte) []byte { return d }},
		"torn writes":           {"journal", func(d []byte) []byte { return d[:len(d)-7] }},
		"a ruined checkpoint":   {"checkpoint.db", zeros},
		"a ruined journal file": {"journal", zeros},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, metered, func(t *testing.T, f *fleet) {
				g := f.join("north")
				for _, wait := range []time.Duration{17, 3, 70, 9, 31} {
					f.pass(wait*time.Second + time.Duration(f.random.IntN(1000))*time.Millisecond)
					g.cutPower()
					g.damage(c.file, c.change)
					g.start()
				}
				f.pass(2 * time.Minute)
				f.settle(totals, meterTotals)
			})
		})
	}
}

func TestSourceWithNoSessionOrProbeReportsOnlyItsOwnGapsAndBecomesIdle(t *testing.T) {
	simulate(t, metered, func(t *testing.T, f *fleet) {
		g := f.join("north")
		f.pass(30 * time.Second)
		g.stop()
		g.start()
		f.pass(2 * time.Minute)
		f.await(byMinute, "0,59,true,[]; 1,60,true,[]; 2,60,true,[]; 3,21,true,[]")
		f.expect("SELECT kind, reason FROM _rejects", "gap,the meter was reset")
	})
}

func TestStandbyGoesOnFromThePosition(t *testing.T) {
	simulate(t, metered+sink+"INSERT INTO alerts SELECT device, v FROM readings WHERE v % 20 = 0;", func(t *testing.T, f *fleet) {
		g := f.join("north")
		f.pass(30 * time.Second)
		g.disk.Fail(syscall.ENOSPC, nil)
		f.pass(40 * time.Second)
		g.expectAlerts("20; 40; 60", 3)
		g.disk.Fail(nil, nil)
		g.awaitStatus("well", func(s edge.Status) bool { return len(s.Problems) == 0 })
		f.pass(time.Minute)
		f.settle(totals, meterTotals)
		if values, ids := g.alerts(); ids != 10 || strings.Count("; "+values, "; 20;") != 1 {
			t.Errorf("got the alerts %s, with %d ids", values, ids)
		}
	})
}

func TestTableWithAnotherConnectorStartsAfreshAndLeavesNoSession(t *testing.T) {
	simulate(t, countAndSum, func(t *testing.T, f *fleet) {
		g := f.join("north")
		f.apply(metered)
		f.pass(4 * time.Minute)
		f.settle(totals, meterTotals)
		g.measure(1)
		g.awaitAcks()
	})
}
