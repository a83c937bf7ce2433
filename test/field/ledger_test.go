package field

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/blinklist/blinklist/cloud"
	"github.com/blinklist/blinklist/edge"
	"github.com/blinklist/blinklist/flow"
	"github.com/blinklist/blinklist/internal/custom"
	"github.com/blinklist/blinklist/internal/disk"
	"github.com/blinklist/blinklist/internal/mqtttest"
)

type booking struct {
	Device string
	V      int64
}

type charged struct{ Balance, Fee int64 }

var (
	balances = flow.NewLedgerTable[string, int64]("balances")
	_        = flow.NewTransaction("book@1", declareBooking, func(tx flow.Tx, b booking) (int64, error) { return book(tx, b, 0) }, balances)
	_        = flow.NewTransaction("book@2", declareBooking, func(tx flow.Tx, b booking) (int64, error) { return book(tx, b, 1) }, balances)
	_        = flow.NewTransaction("book@3", declareBooking, func(tx flow.Tx, b booking) (charged, error) {
		balance, err := book(tx, b, 2)
		return charged{balance, 2}, err
	}, balances)
)

func declareBooking(a flow.Access, b booking) { balances.Writes(a, b.Device) }

func book(tx flow.Tx, b booking, fee int64) (int64, error) {
	balance, _ := balances.Get(tx, b.Device)
	switch balance += b.V - fee; {
	case balance < 0:
		return 0, errors.New("overdrawn")
	case balance == 0:
		balances.Delete(tx, b.Device)
	default:
		balances.Put(tx, b.Device, balance)
	}
	return balance, nil
}

const (
	balancesTable = "CREATE LEDGER TABLE balances (key STRING PRIMARY KEY, value BIGINT);"
	allBalances   = "SELECT key, value FROM balances ORDER BY 1"
	allBookings   = "SELECT number, gateway, event.v, result, reason FROM bookings ORDER BY 1"
)

func ledgerOf(version int) string {
	return fmt.Sprintf("%s%s CREATE FUNCTION book AS 'book@%d' LANGUAGE GO;", readings, balancesTable, version)
}

func bookingJob(version int) string {
	return ledgerOf(version) + "CREATE LEDGER STREAM bookings USING book AS SELECT device, v FROM readings;"
}

func TestAnOfflineGatewaysEventsCommitOnceWhenTheyArrive(t *testing.T) {
	eachNumberOfPartitions(t, bookingJob(1), func(t *testing.T, f *fleet) {
		ship, port := f.join("ship"), f.join("port")
		port.measure(10)
		f.await(allBalances, "d,10")
		ship.link(0, 0)
		ship.measure(-7, -2)
		ship.awaitAcks()
		ship.cutPower()
		ship.start()
		port.measure(-5)
		const before = "1,port,10,10,; 2,port,-5,5,"
		f.await(allBookings, before)
		f.stopCloud(true)
		f.startCloud()
		f.expect(allBookings, before)
		ship.link(1, 1)
		f.await(allBookings, before+"; 3,ship,-7,,overdrawn; 4,ship,-2,3,")
		f.stopCloud(false)
		f.startCloud()
		f.must(f.cloud.SetPartitions(t.Context(), 8))
		port.measure(-3)
		f.settle(allBookings, before+"; 3,ship,-7,,overdrawn; 4,ship,-2,3,; 5,port,-3,0,")
		f.expect(allBalances, "")
		f.expect("SELECT COUNT(*) FROM _rejects", "0")
		f.expect("SELECT name, inputs FROM _graph WHERE steps[1] LIKE 'ledger table %'", "balances,[ledger:_transactions]")
		f.expect("SELECT inputs, rate IS NULL FROM _graph WHERE kind = 'ledger'", "[part:_transactions/1],false")
	})
}

func TestAGatewaysEventsKeepTheirOrderAcrossStreams(t *testing.T) {
	const (
		streams = `CREATE LEDGER STREAM odd USING book AS SELECT device, v FROM readings WHERE MOD(v, 2) = 1;
CREATE LEDGER STREAM even USING book AS SELECT device, v FROM readings WHERE MOD(v, 2) = 0;`
		second = `CREATE TABLE others (device STRING, v BIGINT) WITH ('connector' = 'mqtt', 'url' = '${MQTT_URL}', 'topic' = 'other/#', 'format' = 'json');
CREATE LEDGER STREAM other USING book AS SELECT device, v FROM others;`
		events = 300
	)
	for _, test := range []struct {
		cut    string
		tables int
	}{{"partials", 1}, {"rows", 1}, {"raw", 1}, {"raw", 2}} {
		job, all := "SET 'sync.interval' = '1 s';"+ledgerOf(1)+minutes+streams, "SELECT number, event.v FROM odd UNION ALL SELECT number, event.v FROM even"
		if test.tables == 2 {
			job, all = job+second, all+" UNION ALL SELECT number, event.v FROM other"
		}
		t.Run(fmt.Sprint(test), func(t *testing.T) {
			simulate(t, job, func(t *testing.T, f *fleet) {
				f.must(f.cloud.SetPartitions(t.Context(), test.tables))
				g, padding := f.joinWithDisk("ship", 4, test.cut), f.noise(10_000)
				g.link(0, 0)
				for v := 1; v <= events; v++ {
					message := reading(fmt.Sprint(v%3), f.now(), v)
					if f.random.IntN(3) == 0 && test.tables == 2 {
						message.Topic = "other/d"
					}
					if v%3 == 0 { // enough bytes for a fold
						message.Payload = []byte(strings.Replace(string(message.Payload), `"0"`, `"`+padding+`"`, 1))
					}
					if g.broker.Publish(message); test.tables == 2 || v%3 == 0 {
						f.pass(1100 * time.Millisecond) // two sessions have no order but that in which the gateway takes them
					}
					if v == events/10 {
						g.cutPower()
						g.start()
					}
				}
				g.awaitAcks()
				f.pass(10 * time.Second)
				g.awaitStatus("folding", func(s edge.Status) bool { return s.FoldedBytes > 0 })
				g.link(1, 1)
				f.settle("SELECT COUNT(*), COUNT(*) FILTER (WHERE number = v) FROM ("+all+")", fmt.Sprint(events, ",", events))
			})
		})
	}
}

func TestAnUpdateKeepsTheTablesAndRunsEarlierEventsByTheirOwnVersion(t *testing.T) {
	for _, cut := range cuts {
		t.Run(cut, func(t *testing.T) {
			eachNumberOfPartitions(t, bookingJob(1), func(t *testing.T, f *fleet) {
				ship, port := f.joinAt("ship", cut), f.join("port")
				ship.link(0, 0)
				ship.measure(100)
				port.measure(10)
				f.await(allBalances, "d,10")
				for i := range 7 { // more than the former versions that are kept
					if applied := f.apply(bookingJob(2 - i%2)); fmt.Sprint(applied.Kept, applied.Warnings[:min(len(applied.Warnings), 4-min(i, 4))]) != "[balances bookings] []" {
						t.Fatalf("the update gives %+v", applied)
					}
				}
				f.await("SELECT jobs FROM _gateways WHERE name = 'port'", "[job@8]")
				port.measure(10)
				f.await(allBalances, "d,19")
				ship.link(1, 1)
				f.await("SELECT jobs FROM _gateways WHERE name = 'ship'", "[job@8]")
				ship.measure(1000)
				f.settle(allBookings, "1,port,10,10,; 2,port,10,19,; 3,ship,100,119,; 4,ship,1000,1118,")
			})
		})
	}
}

func TestResultsOfAnEarlierTypeAndOfARemovedStreamAreKept(t *testing.T) {
	simulate(t, bookingJob(1), func(t *testing.T, f *fleet) {
		ship, barge := f.join("ship"), f.join("barge")
		for _, g := range []*gateway{ship, barge} {
			g.link(0, 0)
			g.measure(5)
			g.awaitAcks()
		}
		f.apply(bookingJob(3))
		ship.link(1, 1)
		f.await("SELECT jobs FROM _gateways WHERE name = 'ship'", "[job@2]")
		ship.measure(10)
		f.await("SELECT number, committed, event.v, result.balance FROM bookings ORDER BY 1", "1,true,5,; 2,true,10,13")
		f.apply(countAndSum + balancesTable)
		barge.link(1, 1)
		f.await("SELECT number, gateway FROM `bookings@1`", "3,barge")
		f.expect(allBalances, "d,18")
	})
}

func TestATableIsNeverLostUnawares(t *testing.T) {
	simulate(t, "SET 'table.exec.state.ttl' = '1 min'; SET 'retention' = '1 h'; SET 'view.ttl' = '1 h';"+bookingJob(1), func(t *testing.T, f *fleet) {
		g := f.join("port")
		g.measure(10)
		f.await(allBalances, "d,10")
		f.pass(65 * time.Minute)
		f.expect("SELECT * FROM (SELECT COUNT(*) FROM bookings), balances", "0,d,10")

		other := countAndSum + strings.Replace(balancesTable, "BIGINT", "DOUBLE", 1)
		f.refuses(cloud.JobChange{SQL: other, AllowBreaking: true}, "balances is (key STRING, value BIGINT, PRIMARY KEY (key))", "add a table under a new name")
		f.contains("the warnings", fmt.Sprint(f.apply(countAndSum).Warnings), "the ledger's table balances is removed")
		f.expect("SELECT * FROM `balances@1`", "d,10")
		f.stopCloud(false)
		f.startCloud()
		f.contains("the notes", fmt.Sprint(f.apply(bookingJob(1)).Notes), "has the rows that it had in version 1")
		f.await("SELECT jobs FROM _gateways", "[job@3]")
		g.measure(1)
		f.await(allBookings, "2,port,1,11,")
		f.pass(65 * time.Minute)
		f.expect(allBalances, "d,11")

		f.must(f.cloud.RemoveJob(t.Context(), "job"))
		f.refuses(cloud.JobChange{SQL: bookingJob(1), Stages: []string{"1"}}, "can't go out in stages")
		f.apply(bookingJob(1))
		f.expect(allBalances, "")
	})
}

func TestATrialLeavesTheLedgerAsItIs(t *testing.T) {
	simulate(t, bookingJob(1), func(t *testing.T, f *fleet) {
		g := f.join("canary")
		applied, err := f.change(cloud.JobChange{SQL: bookingJob(2) + minutes, Stages: []string{"100%"}, Soak: "manual"})
		f.must(err)
		f.contains("the notes", fmt.Sprint(applied.Notes), "_transactions changes only after the last stage")
		f.await("SELECT jobs FROM _gateways", "[job@2]")
		g.measure(10)
		f.await(totals, "1,10")
		f.settle(allBookings, "1,canary,10,10,")
		f.apply(bookingJob(2) + minutes)
		f.pass(time.Minute)
		g.measure(10)
		f.settle(allBookings, "1,canary,10,10,; 2,canary,10,19,")
	})
}

func TestViewsAndSinksFollowTheLedger(t *testing.T) {
	readers := `CREATE MATERIALIZED VIEW summary AS SELECT COUNT(*) AS n, SUM(value) AS total, MAX(value) AS most FROM balances;
CREATE MATERIALIZED VIEW by_minute AS SELECT window_start, COUNT(*) FILTER (WHERE committed) AS n
FROM TUMBLE(TABLE bookings, DESCRIPTOR(decided_at), INTERVAL '1' MINUTE) GROUP BY window_start, window_end;` +
		into("mirror", "key STRING, value BIGINT, PRIMARY KEY (key) NOT ENFORCED", "") + "SELECT * FROM balances;" +
		into("aborts", "number BIGINT, reason STRING", "") + "SELECT number, reason FROM bookings WHERE NOT committed;"
	eachNumberOfPartitions(t, bookingJob(1)+readers, func(t *testing.T, f *fleet) {
		g := f.join("port")
		g.read("a", 9)
		g.read("b", 5)
		g.read("c", 1)
		f.await("SELECT * FROM summary", "3,15,9")
		f.expect("SELECT n, _missing FROM by_minute", "3,[ledger:bookings]")
		f.apply(bookingJob(1) + readers + "CREATE MATERIALIZED VIEW rich AS SELECT key FROM balances WHERE value > 2;")
		f.expect("SELECT * FROM rich ORDER BY 1", "a; b")
		f.await("SELECT jobs FROM _gateways", "[job@2]")
		g.read("a", -9)
		g.read("b", -6)
		g.read("c", 2)
		f.await("SELECT * FROM summary", "2,8,5")
		f.stopCloud(true)
		f.startCloud()
		f.settleRows("mirror", "b,5; c,3")
		f.awaitRows("aborts", "5,overdrawn")
		f.expect("SELECT * FROM rich ORDER BY 1", "b; c")
		f.expect("SELECT SUM(n) FROM by_minute WHERE _complete", "5")
	})
}

func TestALedgerTakesEventsFromTheCloudAndDropsADevicesRepeats(t *testing.T) {
	job := strings.Replace(bookingJob(1), "  WATERMARK", "  PRIMARY KEY (device, ts) NOT ENFORCED, WATERMARK", 1) + orders + `
CREATE LEDGER STREAM bought USING book AS SELECT device, amount FROM orders WHERE amount > 0;
CREATE LEDGER STREAM sold USING book AS SELECT device, amount FROM orders WHERE amount < 0;`
	eachNumberOfPartitions(t, job, func(t *testing.T, f *fleet) {
		for _, amount := range []int{-1, 5, -2, 1, -5} {
			f.order(amount)
		}
		f.await("SELECT number, gateway, committed FROM sold ORDER BY 1", "1,,false; 3,,true; 5,,false")
		g := f.join("port")
		repeated := []mqtttest.Message{reading("d", f.now(), 10), reading("d", f.now(), 10)}
		for _, message := range repeated {
			g.broker.Publish(message)
		}
		f.stopCloud(true)
		f.startCloud()
		f.settle(allBalances, "d,14")
	})
}

func TestALedgerMovesToAnotherNodeWithItsHistory(t *testing.T) {
	eachPartitioning(t, bookingJob(1), func(t *testing.T, c *cluster) {
		north, south := c.joinAll("north", "partials"), c.joinAll("south", "raw")
		for round := range 2 {
			for range 5 {
				north.measure(3)
				south.measure(-2)
				c.pass(2 * time.Second)
			}
			c.await("SELECT COUNT(*) FROM bookings", fmt.Sprint(10*round+10))
			seen := c.query(allBookings)
			owner := c.owner("views-0")
			owner.kill()
			c.useOther(owner)
			c.expect(allBookings, seen)
			c.add(fmt.Sprint("new", round), owner.ip, disk.NewMemory())
		}
		c.expect("SELECT SUM(event.v) = MAX(value), COUNT(DISTINCT number) = COUNT(*) FROM bookings, balances WHERE committed", "true,true")
	})
}

func TestARestoredLedgerRunsEachEventOnce(t *testing.T) {
	simulate(t, bookingJob(1), func(t *testing.T, f *fleet) {
		g := f.join("port")
		g.measure(5)
		f.await(allBalances, "d,5")
		f.stopCloud(false)
		f.startCloud()
		backup := f.backup()
		g.measure(-2, -4)
		const all = "1,port,5,5,; 2,port,-2,3,; 3,port,-4,,overdrawn"
		f.await(allBookings, all)
		f.restoreFile(backup)
		g.awaitResent(allBookings, all)
	})
}

func TestAnOutcomeGoesBackToItsGatewayAlone(t *testing.T) {
	const answers = `CREATE TABLE answers (gateway STRING, v BIGINT)
WITH ('connector' = 'mqtt', 'url' = '${MQTT_URL}', 'topic' = 'answers', 'gateway.column' = 'gateway');
INSERT INTO answers SELECT gateway, result FROM bookings;`
	eachNumberOfPartitions(t, bookingJob(1)+answers, func(t *testing.T, f *fleet) {
		ship, port := f.join("ship"), f.join("port")
		ship.link(0, 0)
		ship.measure(-4)
		port.measure(10)
		f.pass(10 * time.Second)
		port.expectAlerts("10", 1)
		f.apply(bookingJob(2) + answers)
		f.stopCloud(true)
		f.startCloud()
		ship.link(1, 1)
		f.pass(patience)
		ship.expectAlerts("6", 1)
		port.expectAlerts("10", 1)
	})
}

func TestALedgerIsLargerThanItsMemory(t *testing.T) {
	simulate(t, bookingJob(1), func(t *testing.T, f *fleet) {
		f.stopCloud(false)
		f.stateMemory = 32 << 10
		f.startCloud()
		g := f.join("port")
		for round, v := range []int{3, -3, 4} {
			for i := round % 2 * 400; i < 1000; i++ {
				g.read(fmt.Sprint("device ", i), v)
			}
			g.awaitAcks()
			f.pass(10 * time.Second)
			f.stopCloud(round == 1)
			f.startCloud()
		}
		f.pass(time.Minute)
		f.await("SELECT COUNT(*), SUM(value) FROM balances", "1000,5200")
		f.expect("SELECT state_bytes > 32768 FROM _jobs", "true")
	})
}

func TestOutcomesAreInTheLedgersOrderByTheirTimeToo(t *testing.T) {
	const latest = `CREATE MATERIALIZED VIEW latest AS SELECT event.device, LAST_VALUE(result) AS balance FROM bookings GROUP BY event.device;
CREATE MATERIALIZED VIEW newest AS SELECT result FROM (SELECT result, ROW_NUMBER() OVER (ORDER BY decided_at DESC) AS place FROM bookings) WHERE place = 1;`
	const both = "SELECT balance, result FROM latest, newest"
	simulate(t, bookingJob(1)+latest, func(t *testing.T, f *fleet) {
		g := f.join("port")
		g.link(0, 0)
		g.measure(3, 7, -9, 4) // they come in one segment
		g.awaitAcks()
		g.link(1, 1)
		f.await("SELECT COUNT(*) FROM bookings", "4")
		f.expect(both, "5,5")
		f.stopCloud(false)
		f.cloudSkew.Store(int64(-4 * time.Minute))
		f.startCloud()
		g.measure(1)
		f.await(allBalances, "d,6")
		f.expect(both, "6,6")
	})
}

var (
	pages = flow.NewLedgerTable[string, string]("pages")
	_     = flow.NewTransaction("fill@1", func(a flow.Access, key string) { pages.Writes(a, key) }, func(tx flow.Tx, key string) (int64, error) {
		had, _ := pages.Get(tx, key)
		pages.Put(tx, key, strings.Repeat("x", 65_000))
		return int64(len(had)), nil
	}, pages)
)

func TestSmallEventsThatMakeLargeRowsStayWithinTheMemory(t *testing.T) {
	const job = readings + `CREATE LEDGER TABLE pages (key STRING PRIMARY KEY, value STRING); CREATE FUNCTION fill AS 'fill@1' LANGUAGE GO;
CREATE LEDGER STREAM filled USING fill AS SELECT device FROM readings;`
	simulate(t, job, func(t *testing.T, f *fleet) {
		f.stopCloud(false)
		f.stateMemory = 4 << 20
		f.startCloud()
		g := f.join("port")
		for round, want := range []string{"100,0", "200,6500000"} {
			for i := range 100 {
				g.read(fmt.Sprintf("%01000d", i), 1)
			}
			f.await("SELECT COUNT(*), SUM(result) FROM filled", want)
			if resident := f.cloudMetric("resident_state_bytes"); resident > float64(f.stateMemory) {
				t.Errorf("after round %d, %v bytes of state are in memory", round, resident)
			}
			f.stopCloud(false)
			f.startCloud()
		}
	})
}

// These are for one test alone, which has them stand for a program that lacks them.
var (
	_ = flow.NewTransaction("retired@1", declareBooking, func(tx flow.Tx, b booking) (int64, error) { return book(tx, b, 0) }, balances)
	_ = flow.NewFunc("unrelated@1", func(v int64) (int64, error) { return v, nil })
)

func TestEventsOfAnEarlierVersionNeedOnlyOneThatTheProgramCanPlan(t *testing.T) {
	declared := func(function string) string {
		return function + "' LANGUAGE GO WITH ('types' = '" + custom.Find(function).Types + "')"
	}
	retired := "SET 'retention' = '1 min'; SET 'view.ttl' = '1 min';" + strings.Replace(bookingJob(1), "book@1' LANGUAGE GO", declared("retired@1"), 1)
	unrelated := retired + "CREATE FUNCTION unrelated AS '" + declared("unrelated@1") + ";"
	lack := func(t *testing.T, name string) {
		function := custom.Find(name)
		types := function.Types
		function.Types = "other"
		t.Cleanup(func() { function.Types = types })
	}
	simulate(t, unrelated, func(t *testing.T, f *fleet) {
		ship, barge, raft := f.join("ship"), f.joinAt("barge", "partials"), f.joinAt("raft", "raw")
		for _, g := range []*gateway{ship, barge, raft} {
			g.link(0, 0)
			g.measure(5)
			g.awaitAcks()
		}
		f.apply(retired)
		for i := range 5 {
			f.apply(fmt.Sprint(unrelated, "-- ", i))
		}
		f.apply(bookingJob(2))
		f.pass(2 * time.Minute) // the former queries go
		f.stopCloud(false)
		lack(t, "unrelated@1")
		f.startCloud()
		ship.link(1, 1)
		f.await(allBalances, "d,5")

		f.stopCloud(false)
		lack(t, "retired@1")
		f.startCloud()
		barge.link(1, 1)
		raft.link(1, 1)
		f.await("SELECT gateway, source FROM _rejects WHERE reason LIKE 'events were not run%@1%' ORDER BY 1", "barge,job._transactions; raft,job._transactions")
		f.expect(allBalances, "d,5")
	})
}

func TestALedgerWithPriorityOvertakesABacklog(t *testing.T) {
	const (
		plain = "CREATE MATERIALIZED VIEW plain AS SELECT device FROM readings WHERE v = 0;"
		other = `CREATE TABLE others (device STRING, v BIGINT) WITH ('connector' = 'mqtt', 'url' = '${MQTT_URL}', 'topic' = 'other/#', 'format' = 'json');
CREATE LEDGER STREAM other USING book AS SELECT device, v FROM others;`
		answers = `CREATE TABLE answers (gateway STRING, v BIGINT)
WITH ('connector' = 'mqtt', 'url' = '${MQTT_URL}', 'topic' = 'answers', 'gateway.column' = 'gateway');
INSERT INTO answers SELECT gateway, result FROM bookings;`
	)
	for _, more := range []string{"", other} {
		job := ledgerOf(1) + "CREATE LEDGER STREAM bookings USING book AS SELECT device, v FROM readings WHERE v <> 0;" + plain + more + answers
		t.Run(fmt.Sprint("two tables ", more != ""), func(t *testing.T) {
			simulate(t, job, func(t *testing.T, f *fleet) {
				g := f.joinAt("ship", "raw")
				g.measure(10)
				f.await(allBalances, "d,10")
				f.contains("the warnings", fmt.Sprint(f.apply("SET 'ledger.priority' = 'true';"+job).Warnings), "may overtake")
				f.await("SELECT jobs FROM _gateways", "[job@2]")
				f.pass(time.Minute)
				for _, want := range []string{"9", "8"} {
					g.measure(-1)
					f.pass(2 * time.Second) // both in less than the sync.interval
					f.expect("SELECT value FROM balances", want)
				}
				g.wire.setRate(2000)
				for range 20 {
					g.read(g.noise(20_000), 0)
				}
				f.pass(10 * time.Second)
				g.measure(-1)
				f.await(allBalances, "d,7")
				f.expect("SELECT COUNT(*) < 20 FROM plain", "true")
				g.link(0, 0)
				g.measure(-5, -5, 1)
				g.awaitAcks()
				g.cutPower()
				g.start()
				g.wire.setRate(0)
				g.link(1, 1)
				f.settle(allBookings, "1,ship,10,10,; 2,ship,-1,9,; 3,ship,-1,8,; 4,ship,-1,7,; 5,ship,-5,2,; 6,ship,-5,,overdrawn; 7,ship,1,3,")
			})
		})
	}
}
