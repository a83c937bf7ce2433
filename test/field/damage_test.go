package field

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/blinklist/blinklist/edge"
	"github.com/blinklist/blinklist/internal/mqtttest"
)

func loseARecord(f *fleet, g *gateway) {
	for range 9 {
		g.measure(1)
		f.pass(2 * time.Second)
	}
	g.cutPower()
	g.damage("journal", flipBeforeTheEnd)
	g.start()
	f.await("SELECT COUNT(*) > 0 FROM _rejects WHERE kind = 'damage'", "true")
}

func (g *gateway) reconnectOnADamagedOutbox(damage func([]byte) []byte) {
	g.damage("outbox", damage)
	g.link(1, 1)
	g.start()
}

func TestLossMarksNoWindowLongAfterIt(t *testing.T) {
	long(t)
	simulate(t, "SET 'sync.interval' = '1 h';"+countAndSum, func(t *testing.T, f *fleet) {
		g, other := f.join("north"), f.join("south")
		loseARecord(f, g)
		g.stop()
		f.must(f.cloud.RemoveGateway(t.Context(), "north"))
		f.pass(48 * time.Hour)
		other.measure(1)
		f.pass(patience)
		f.expect("SELECT _complete, _missing FROM minutes ORDER BY window_start DESC LIMIT 1", "true,[]")
	})
}

func TestLossMarksATableThatNeverHadARowOnlyAroundItsTime(t *testing.T) {
	second := strings.NewReplacer("readings", "doors", "minutes", "door_minutes", "in/#", "doors/#").Replace(countAndSum)
	simulate(t, "SET 'sync.interval' = '1 h';"+countAndSum+second, func(t *testing.T, f *fleet) {
		g, other := f.join("north"), f.join("south")
		door := func() { m := reading("d", f.now(), 1); m.Topic = "doors/1"; other.broker.Publish(m) }
		door()
		f.pass(6 * time.Minute) // past a heartbeat
		f.expect("SELECT _complete FROM door_minutes", "true")
		loseARecord(f, g)
		for range 5 {
			g.measure(1)
			f.pass(time.Hour)
		}
		door()
		f.pass(patience)
		f.expect("SELECT _complete, _missing FROM door_minutes", "true,[]; true,[]")
	})
}

func TestDamageToASegmentThatTheCloudHasCostsNothing(t *testing.T) {
	simulate(t, countAndSum, func(t *testing.T, f *fleet) {
		g := f.join("north")
		g.measure(1)
		f.await(totals, "1,1")
		g.measure(2)
		f.await(totals, "2,3")
		g.cutPower()
		g.damage("outbox", func(d []byte) []byte { d[len(d)-5] ^= 4; return d })
		g.boot()
		g.measure(4)
		f.pass(patience)
		f.expect(totals, "3,7")
	})
}

func TestRuinedCheckpointStallsNoWindow(t *testing.T) {
	simulate(t, countAndSum, func(t *testing.T, f *fleet) {
		g, other := f.join("north"), f.join("south")
		g.measure(1)
		for range 4 {
			f.pass(20 * time.Minute)
			g.stop()
			g.start()
		}
		g.stop()
		g.damage("checkpoint.db", zeros)
		g.start()
		f.pass(time.Hour)
		other.measure(1)
		f.pass(patience)
		f.expect("SELECT _complete, _missing FROM minutes ORDER BY window_start DESC LIMIT 1", "true,[]")
	})
}

func TestRuinedCheckpointRepeatsNoRetainedMessage(t *testing.T) {
	simulate(t, countAndSum, func(t *testing.T, f *fleet) {
		g := f.prepare("north")
		m := reading("d", f.now(), 5)
		m.Retain = true
		g.broker.Publish(m)
		g.diskBytes = 4 << 20 // journal files of 64 KiB
		g.start()
		for range 3000 {
			g.broker.Publish(reading(fmt.Sprint("other", f.random.Uint64()), f.now(), -1))
			f.pass(2 * time.Second)
		}
		f.expect(totals, "1,5")
		g.stop()
		g.damage("checkpoint.db", zeros)
		g.start()
		f.pass(patience)
		f.expect(totals, "1,5")
	})
}

func TestRedeliveryIsRecognisedAfterALongDiskOutage(t *testing.T) {
	simulate(t, countAndSum, func(t *testing.T, f *fleet) {
		g := f.join("north")
		g.measure(1)
		f.await(totals, "1,1")
		f.pass(150 * time.Second) // the next commit is followed by a seal and a checkpoint
		g.disk.Fail(syscall.ENOSPC, nil)
		g.measure(2, 3)
		g.awaitProblem("no space left")
		f.pass(time.Minute)
		g.broker.SetDown(true)
		f.pass(time.Second)
		g.broker.SetDown(false)
		f.pass(3 * time.Minute)
		g.disk.Fail(nil, nil)
		f.pass(patience)
		f.expect(totals, "3,6")
	})
}

func TestPassingReadErrorCostsNothing(t *testing.T) {
	simulate(t, countAndSum, func(t *testing.T, f *fleet) {
		g := f.join("north")
		g.link(0, 0)
		want := g.backlog(20)
		g.unreadable.Store(g.newest("outbox"))
		g.link(1, 1)
		f.pass(50 * time.Second)
		f.expect("SELECT COUNT(*) FROM minutes", "0")
		g.unreadable.Store("")
		f.settle(totals, want)
	})
}

func TestGatewayGoesOnPastAFileThatStaysUnreadable(t *testing.T) {
	for _, folder := range []string{"journal", "outbox"} {
		for _, restart := range []bool{true, false} {
			t.Run(fmt.Sprint(folder, " restart ", restart), func(t *testing.T) {
				simulate(t, countAndSum, func(t *testing.T, f *fleet) {
					g := f.join("north")
					g.measure(1)
					f.await(totals, "1,1")
					g.link(0, 0)
					g.measure(10)
					f.pass(time.Minute)
					if g.unreadable.Store(g.newest(folder)); restart {
						g.cutPower()
						g.start()
					}
					g.link(1, 1)
					f.pass(patience)
					g.measure(100)
					if folder == "journal" { // all of it had been sealed
						f.settle(totals, "3,111")
						return
					}
					f.pass(patience)
					// Unless the journal still had it, the second reading is lost, and its window says so.
					if f.query(totals) != "3,111" {
						f.expect(totals, "2,101")
						f.expect("SELECT _missing FROM minutes ORDER BY window_start LIMIT 1", "[north]")
					}
				})
			})
		}
	}
}

func TestCheckpointThatCannotBeSavedToIsReplaced(t *testing.T) {
	simulate(t, countAndSum, func(t *testing.T, f *fleet) {
		g := f.join("north")
		g.unwritable.Store(true)
		for range 3 {
			g.measure(1)
			f.pass(time.Minute)
		}
		g.cutPower()
		g.start()
		f.settle(totals, "3,3")
		f.await("SELECT reason LIKE '%written anew%' FROM _rejects", "true")
	})
}

func TestTwoLossesLeaveTheWindowsBetweenThemComplete(t *testing.T) {
	simulate(t, "SET 'max-wait' = '5 min'; SET 'retention' = '5 min';"+countAndSum, func(t *testing.T, f *fleet) {
		north, south := f.join("north"), f.join("south")
		for i, minutes := range []int{3, 60, 60, 20, 10} {
			north.link(float64(1-i%2), 1)
			for range minutes {
				north.measure(1)
				south.measure(1)
				f.pass(time.Minute)
			}
		}
		f.settle("SELECT n, _missing[1], COUNT(*) > 50 FROM minutes GROUP BY n, _missing[1] ORDER BY n", "1,north,true; 2,,true")
	})
}

func TestNewGatewaysLossMarksNoEarlierWindow(t *testing.T) {
	simulate(t, countAndSum, func(t *testing.T, f *fleet) {
		f.join("south").measure(1)
		f.pass(30 * time.Minute)
		g := f.join("north")
		g.link(0, 0)
		g.measure(1)
		f.pass(2 * time.Minute)
		g.stop()
		g.reconnectOnADamagedOutbox(func(data []byte) []byte { data[20] ^= 4; return data })
		g.measure(1)
		f.await("SELECT kind FROM _rejects", "damage")
		f.settle(byMinute+" LIMIT 1", "0,1,true,[]")
	})
}

func TestStopDoesNotWaitForAReadErrorToPass(t *testing.T) {
	simulate(t, countAndSum, func(t *testing.T, f *fleet) {
		g := f.join("north")
		g.measure(1)
		f.await(totals, "1,1")
		g.unreadable.Store(g.newest("outbox"))
		g.measure(2)
		f.pass(7 * time.Second)
		began := time.Now()
		if g.stop(); time.Since(began) > 5*time.Second {
			t.Fatal("the stop took", time.Since(began))
		}
		g.unreadable.Store("")
		g.start()
		f.settle(totals, "2,3")
	})
}

func TestASecondCrashDoesNotHideARuinedCheckpoint(t *testing.T) {
	simulate(t, countAndSum, func(t *testing.T, f *fleet) {
		g := f.join("north")
		g.stop()
		g.damage("checkpoint.db", zeros)
		_, err := edge.Open(g.config()) // it dies before it runs
		f.must(err)
		g.start()
		f.await("SELECT COUNT(*) > 0 FROM _rejects WHERE reason LIKE '%checkpoint was unreadable%'", "true")
	})
}

func TestDamageToARecordThatWasSealedIsReported(t *testing.T) {
	simulate(t, countAndSum, func(t *testing.T, f *fleet) {
		g := f.join("north")
		for range 9 {
			g.measure(1)
			f.pass(time.Second)
		}
		f.await(totals, "9,9")
		g.cutPower()
		g.damage("journal", flipBeforeTheEnd)
		g.start()
		f.await("SELECT COUNT(*) FROM _rejects WHERE reason LIKE '%The views have their rows%'", "1")
		f.settle("SELECT n, _complete FROM minutes", "9,true")
	})
}

func TestCloudCountsRejectsAfterAGatewayHasLostItsCount(t *testing.T) {
	simulate(t, countAndSum, func(t *testing.T, f *fleet) {
		g := f.join("north")
		g.broker.Publish(slices.Repeat([]mqtttest.Message{{Topic: "in/d", Payload: []byte("???")}}, 10)...)
		f.await("SELECT rejects FROM _gateways", "10")
		for range 3 { // so that the replay doesn't reach back to them
			g.stop()
			g.start()
		}
		g.stop()
		g.damage("checkpoint.db", zeros)
		g.start()
		f.await("SELECT COUNT(*) FROM _rejects WHERE kind = 'damage'", "1")
		g.broker.Publish(mqtttest.Message{Topic: "in/d", Payload: []byte("???")})
		f.await("SELECT rejects > 10 FROM _gateways", "true")
	})
}

func TestADamagedSpareCopyIsMendedAtAStart(t *testing.T) {
	simulate(t, countAndSum, func(t *testing.T, f *fleet) {
		g := f.join("north")
		for _, file := range []string{"identity.copy", "identity"} {
			g.stop()
			g.damage(file, flipMiddle)
			g.start()
		}
		g.measure(1)
		f.await(totals, "1,1")
		f.await("SELECT COUNT(*) FROM _rejects WHERE kind = 'damage'", "2")
	})
}

func TestDamageToASegmentAndItsMarkCostsNothing(t *testing.T) {
	flipTheEnd := func(d []byte) []byte { d[len(d)-5] ^= 4; return d }
	flipTheLastButOne := func(d []byte) []byte { d[bytes.LastIndex(d, []byte("\xb1\x1cF"))-5] ^= 4; return d }
	for name, change := range map[string]func([]byte) []byte{"its second copy": flipTheEnd, "its first copy": flipTheLastButOne} {
		t.Run(name, func(t *testing.T) {
			simulate(t, countAndSum, func(t *testing.T, f *fleet) {
				g := f.join("north")
				g.measure(1)
				f.await(totals, "1,1")
				g.measure(2)
				f.await(totals, "2,3")
				g.cutPower()
				g.damage("outbox", flipTheEnd)
				g.damage("offered", change)
				g.boot()
				g.measure(4)
				f.pass(patience)
				f.expect(totals, "3,7")
			})
		})
	}
}

func TestLossMarksWindowsThatCompletedWhileTheGatewayCountedAsIdle(t *testing.T) {
	simulate(t, countAndSum, func(t *testing.T, f *fleet) {
		g, other := f.join("north"), f.join("south")
		f.pass(6 * time.Minute) // it has said that it never had a row
		g.link(0, 0)
		other.measure(100)
		for range 12 {
			g.measure(1)
			f.pass(20 * time.Second)
		}
		f.expect("SELECT _complete FROM minutes", "true")
		other.measure(100)
		f.pass(5 * time.Minute)
		g.cutPower()
		g.reconnectOnADamagedOutbox(flipMiddle)
		f.pass(patience)
		f.expect("SELECT SUM(n) < 14 FROM minutes", "true")
		f.expect("SELECT _missing FROM minutes WHERE n = 2", "[north]")
	})
}

func TestLossMarksNoWindowFromBeforeItsGatewayJoined(t *testing.T) {
	simulate(t, countAndSum, func(t *testing.T, f *fleet) {
		other := f.join("south")
		for range 10 {
			other.measure(100)
			f.pass(time.Minute)
		}
		f.pass(5 * time.Minute)
		g := f.prepare("north")
		stale := reading("d", f.now().Add(-30*24*time.Hour), -1)
		stale.Retain = true
		g.broker.Publish(stale)
		g.start()
		f.pass(time.Minute)
		g.link(0, 0)
		g.measure(1)
		f.pass(2 * time.Minute)
		g.stop()
		g.reconnectOnADamagedOutbox(zeros)
		f.await("SELECT COUNT(*) > 0 FROM _rejects WHERE reason LIKE '%never came%'", "true")
		f.expect("SELECT COUNT(*) FROM minutes WHERE total = 100 AND _complete", "10")
	})
}

func TestLossMarksWindowsFromBeforeTheGatewayWasLastIdle(t *testing.T) {
	simulate(t, countAndSum, func(t *testing.T, f *fleet) {
		g, other, start := f.join("north"), f.join("south"), f.now()
		other.measure(100)
		f.pass(10 * time.Second)
		other.link(0, 0) // so that no window completes
		for range 20 {
			other.measure(100)
			f.pass(time.Minute)
		}
		g.broker.Publish(reading("d", start.Add(3*time.Minute), 1)) // a device begins to upload its backlog
		f.pass(15 * time.Second)
		g.link(0, 0)
		g.broker.Publish(reading("d", start.Add(10*time.Minute), 1))
		g.awaitAcks()
		g.stop()
		other.link(1, 1)
		g.reconnectOnADamagedOutbox(zeros)
		f.pass(time.Minute)
		g.measure(1)
		f.pass(patience)
		f.expect("SELECT total, _missing FROM minutes WHERE EXTRACT(MINUTE FROM window_start) = 10", "100,[north]")
	})
}

func TestCopiesOfDamagedFilesStayWithinTheirShareOfTheDisk(t *testing.T) {
	simulate(t, countAndSum, func(t *testing.T, f *fleet) {
		g := f.prepare("north")
		g.diskBytes = 4 << 20
		g.renaming = func(string) error {
			if copies, _ := g.disk.List("/data/damaged"); len(copies) > 1 {
				t.Errorf("for a moment the copies were %v", copies)
			}
			return nil
		}
		g.start()
		// The second takes the place of the first. The third would not fit beside it.
		for _, file := range []string{"checkpoint.db", "checkpoint.db", "journal"} {
			g.measure(1)
			g.stop()
			g.damage(file, func(data []byte) []byte {
				if file == "journal" {
					return append(data, make([]byte, 100<<10)...)
				}
				return make([]byte, 100<<10)
			})
			g.start()
		}
		f.settle("SELECT n, _complete FROM minutes", "3,true")
		f.expect("SELECT COUNT(*) FROM _rejects WHERE reason LIKE '%a copy of the file is in%'", "2")
		f.expect("SELECT COUNT(*) FROM _rejects WHERE reason LIKE '%no copy%128 KiB%'", "1")
		if copies, _ := g.disk.List("/data/damaged"); len(copies) != 1 {
			t.Errorf("the copies are %v", copies)
		}
	})
}

func TestLoweringTheDiskBudgetDeletesCopiesThatNoLongerFit(t *testing.T) {
	for name, lower := range map[string]func(*gateway){
		"by a flag": func(g *gateway) {
			g.stop()
			g.diskBytes = 4 << 20
			g.start()
		},
		"from the cloud": func(g *gateway) { g.setFor(labelled(), diskOf(4), 1) },
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, countAndSum, func(t *testing.T, f *fleet) {
				g := f.join("north")
				g.stop()
				g.damage("checkpoint.db", func([]byte) []byte { return make([]byte, 1<<20) })
				g.damage("journal", func(data []byte) []byte { return append(data, make([]byte, 100)...) })
				g.start()
				if copies, _ := g.disk.List("/data/damaged"); len(copies) != 2 {
					t.Fatalf("the copies are %v", copies)
				}
				lower(g)
				f.until(func() string {
					if copies, _ := g.disk.List("/data/damaged"); len(copies) != 1 || copies[0].Name != "journal" {
						return fmt.Sprint("the copies are ", copies)
					}
					return ""
				})
			})
		})
	}
}
