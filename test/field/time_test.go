package field

import (
	"fmt"
	"testing"
	"time"

	"github.com/blinklist/blinklist/edge"
	"github.com/blinklist/blinklist/internal/mqtttest"
)

func TestRowFromTheFutureCompletesNothingEarly(t *testing.T) {
	const both = "SELECT EXTRACT(DAY FROM window_start), n, _complete FROM minutes ORDER BY window_start"
	for _, timeKnown := range []bool{true, false} {
		t.Run(fmt.Sprint("time known ", timeKnown), func(t *testing.T) {
			simulate(t, countAndSum, func(t *testing.T, f *fleet) {
				g := f.join("north")
				if !timeKnown {
					g.stop()
					g.link(0, 0)
					g.start()
				}
				g.broker.Publish(reading("wrong", f.now().Add(24*time.Hour), 1))
				for range 10 {
					f.pass(time.Second)
					g.measure(1)
				}
				g.link(1, 1)
				f.await(both, "1,10,false; 2,1,false")
				f.pass(dawn.Add(time.Minute).Sub(f.now()))
				f.expect(both, "1,10,false; 2,1,false")
				f.settle(both, "1,10,true; 2,1,false")
				g.awaitStatus("counting the row", func(s edge.Status) bool { return s.Tables[0].FutureRows == 1 })
			})
		})
	}
}

func TestSlightlyFastDeviceCompletesNothingEarly(t *testing.T) {
	simulate(t, countAndSum, func(t *testing.T, f *fleet) {
		g := f.join("north")
		g.measure(1)
		g.broker.Publish(reading("fast", f.now().Add(5*time.Minute), 1))
		f.pass(30 * time.Second)
		f.expect(byMinute, "0,1,false,[north]; 5,1,false,[north]")
	})
}

func TestSilenceCompletesAWindowAfterTheIdleTimeout(t *testing.T) {
	simulate(t, countAndSum, func(t *testing.T, f *fleet) {
		g := f.join("north")
		f.pass(dawn.Add(58 * time.Second).Sub(f.now()))
		g.measure(1, 2, 3)
		f.pass(idleTimeout - time.Second)
		f.expect(byMinute, "0,3,false,[north]")
		f.pass(2 * time.Second)
		f.expect(byMinute, "0,3,true,[]")
	})
}

func TestGatewayWithoutItsBrokerIsNotIdle(t *testing.T) {
	simulate(t, countAndSum, func(t *testing.T, f *fleet) {
		g := f.join("north")
		g.measure(1)
		g.awaitAcks()
		g.broker.SetDown(true)
		g.measure(1)
		f.settle(byMinute, "0,1,false,[north]")
		g.broker.SetDown(false)
		f.await(byMinute, "0,2,true,[]")
	})
}

func TestGatewayThatIsCutOffIsNamedUntilItReturns(t *testing.T) {
	simulate(t, countAndSum, func(t *testing.T, f *fleet) {
		north, south := f.join("north"), f.join("south")
		south.link(0, 0)
		north.measure(1, 1)
		south.measure(1, 1, 1)
		f.pass(10 * idleTimeout)
		f.expect(byMinute, "0,2,false,[south]")
		f.expect("SELECT name, state FROM _gateways", "north,connected; south,offline")
		south.link(1, 1)
		f.settle(byMinute, "0,5,true,[]")
	})
}

func TestQuietGatewayIsAskedForItsWatermark(t *testing.T) {
	simulate(t, countAndSum, func(t *testing.T, f *fleet) {
		north, south, _ := f.join("north"), f.join("south"), f.join("unused")
		south.measure(1)
		f.pass(dawn.Add(2 * time.Minute).Sub(f.now()))
		north.measure(1)
		f.pass(65 * time.Second) // well before south's next heartbeat
		f.expect(byMinute, "0,1,true,[]; 2,1,true,[]")
	})
}

func TestClockStepsChangeNothing(t *testing.T) {
	for _, online := range []bool{true, false} {
		t.Run(fmt.Sprint("online ", online), func(t *testing.T) {
			simulate(t, countAndSum, func(t *testing.T, f *fleet) {
				g := f.join("north")
				if !online {
					g.stop()
					g.link(0, 0)
					g.start()
				}
				for minute, skew := range []time.Duration{0, 8 * time.Hour, 0} {
					g.skew.Store(int64(skew))
					for range 6 {
						g.measure(1)
						f.pass(10*time.Second - 500*time.Millisecond)
					}
					if online {
						f.expect(totals, fmt.Sprintf("%d,%[1]d", 6*(minute+1)))
					}
					f.pass(dawn.Add(time.Duration(minute+1) * time.Minute).Sub(f.now()))
				}
				g.link(1, 1)
				f.settle(byMinute, "0,6,true,[]; 1,6,true,[]; 2,6,true,[]")
			})
		})
	}
}

func TestGatewayWorksWhateverYearItBootsIn(t *testing.T) {
	for _, year := range []int{1970, 2150} {
		t.Run(fmt.Sprint(year), func(t *testing.T) {
			simulate(t, countAndSum, func(t *testing.T, f *fleet) {
				g := f.prepare("north")
				g.skew.Store(int64(time.Date(year, 1, 1, 0, 0, 0, 0, time.UTC).Sub(dawn)))
				g.start()
				g.cutPower()
				g.link(0, 0)
				g.start()
				g.measure(1, 2)
				g.awaitAcks()
				if status := g.edge.Status(); status.Name != "north" || status.TimeKnown {
					t.Fatalf("status: %+v", status)
				}
				g.link(1, 1)
				f.settle(byMinute, "0,2,true,[]")

				// The checks are still on: another cloud at the same address is refused.
				f.replaceCloud()
				g.awaitProblem("certificate authority is not the one")
			})
		})
	}
}

func TestLateRowRevisesACompleteWindow(t *testing.T) {
	simulate(t, countAndSum, func(t *testing.T, f *fleet) {
		g := f.join("north")
		g.measure(1)
		f.settle(byMinute, "0,1,true,[]")
		f.stopCloud(false)
		f.startCloud()
		g.broker.Publish(reading("slow", dawn.Add(30*time.Second), 2))
		f.settle("SELECT n, total, _complete FROM minutes", "2,3,true")
	})
}

func TestOldRowsFallIntoTheirOwnWindows(t *testing.T) {
	simulate(t, countAndSum, func(t *testing.T, f *fleet) {
		g := f.join("north")
		ten := time.Date(2015, 6, 1, 10, 0, 0, 0, time.UTC)
		for _, offset := range []time.Duration{5 * time.Second, time.Minute - time.Millisecond, time.Minute} {
			g.broker.Publish(reading("d", ten.Add(offset), 1))
		}
		f.settle("SELECT window_start, n FROM minutes ORDER BY window_start", "2015-06-01T10:00:00.000Z,2; 2015-06-01T10:01:00.000Z,1")
	})
}

func TestStalledDiskIsNotIdleness(t *testing.T) {
	simulate(t, countAndSum, func(t *testing.T, f *fleet) {
		g, truth := f.join("north"), ledger{}
		for i := range 9000 {
			if i%600 == 470+i/600*4 {
				g.stall.Store(int64(15 * time.Second))
			}
			truth.publish(g, f.now(), 1)
			f.pass(100 * time.Millisecond)
			if i%600 < 200 {
				truth.checkSafety(f)
			}
		}
	})
}

func TestSilentlyDeadBrokerIsNotIdleness(t *testing.T) {
	simulate(t, countAndSum, func(t *testing.T, f *fleet) {
		g, truth := f.join("north"), ledger{}
		for second := range 100 {
			g.deaf.Store(second >= 30)
			truth.publish(g, f.now(), 1)
			f.pass(time.Second)
			truth.checkSafety(f)
		}
		g.deaf.Store(false)
		f.settle(completeMinutes, truth.String())
	})
}

func TestWatermarkCatchesUpAfterAPowerOff(t *testing.T) {
	simulate(t, countAndSum, func(t *testing.T, f *fleet) {
		north, south := f.join("north"), f.join("south")
		north.measure(1)
		f.await(totals, "1,1")
		north.cutPower()
		north.measure(1)
		f.pass(30 * time.Minute)
		south.measure(1)
		north.start()
		f.await(byMinute, "0,2,true,[]; 30,1,true,[]")
	})
}

func TestWatermarkFollowsACloudClockThatIsSetBack(t *testing.T) {
	simulate(t, countAndSum, func(t *testing.T, f *fleet) {
		g := f.join("north")
		for _, skew := range []time.Duration{0, 5 * time.Minute, 0} {
			f.cloudSkew.Store(int64(skew))
			for range 4 {
				g.measure(1)
				f.pass(30 * time.Second)
			}
		}
		if mark := g.edge.Status().Tables[0].Watermark; mark.After(f.now()) {
			t.Fatalf("at %s the watermark is %s", f.now(), mark)
		}
	})
}

func TestMessagesWithNoTimeDoNotKeepATableFromIdling(t *testing.T) {
	simulate(t, countAndSum, func(t *testing.T, f *fleet) {
		g := f.join("north")
		g.measure(1)
		for range 7000 { // one comes during every fsync
			g.stall.Store(int64(15 * time.Millisecond))
			g.broker.Publish(mqtttest.Message{Topic: "in/status", Payload: []byte(`{"device":"x"}`)})
			f.pass(10 * time.Millisecond)
		}
		f.expect(byMinute, "0,1,true,[]")
	})
}

func TestAClosingWindowDoesNotWaitForTheSyncBeforeIt(t *testing.T) {
	simulate(t, countAndSum, func(t *testing.T, f *fleet) {
		g := f.join("north")
		// Each comes after more than sync.interval, and so is shipped at once.
		for at := 6800 * time.Millisecond; at < 61*time.Second; at += 6 * time.Second {
			f.pass(dawn.Add(at).Sub(f.now()))
			g.measure(1)
		}
		f.pass(300 * time.Millisecond)
		f.expect(byMinute, "0,9,false,[north]; 1,1,false,[north]")
		g.measure(1)
		f.pass(200 * time.Millisecond)
		f.expect(byMinute, "0,9,true,[]; 1,2,false,[north]")
	})
}
