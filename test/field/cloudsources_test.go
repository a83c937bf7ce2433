package field

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/internal/local"
	"github.com/blinklist/blinklist/internal/streamlog"
)

const (
	orders = `
CREATE TABLE orders (device STRING, ts TIMESTAMP(3), amount BIGINT, WATERMARK FOR ts AS ts - INTERVAL '1' SECOND)
WITH ('connector' = 'kafka', 'topic' = 'orders', 'format' = 'json');
`
	sales = `
CREATE MATERIALIZED VIEW sales AS SELECT window_start, COUNT(*) AS n, SUM(amount) AS total
FROM TUMBLE(TABLE orders, DESCRIPTOR(ts), INTERVAL '1' MINUTE) GROUP BY window_start, window_end;
`
	matched = `
CREATE MATERIALIZED VIEW matched AS SELECT o.amount, r.v FROM orders o LEFT JOIN readings r
ON o.device = r.device AND r.ts BETWEEN o.ts - INTERVAL '10' SECOND AND o.ts + INTERVAL '10' SECOND;
`
	salesByMinute = "SELECT EXTRACT(MINUTE FROM window_start), total, _missing FROM sales ORDER BY window_start"
	matches       = "SELECT amount, v, _missing FROM matched ORDER BY amount"
	sourceCounts  = "SELECT name, state, messages, rejects, problem FROM _sources"
)

func (f *fleet) order(amount int) { f.topic.publish(order("d", f.now(), amount)) }

func TestCloudSourceAndGatewaysWaitOnlyForThemselves(t *testing.T) {
	simulate(t, countAndSum+orders+sales+matched, func(t *testing.T, f *fleet) {
		g := f.join("north")
		g.link(0, 0)
		g.measure(5)
		f.order(7)
		f.topic.publish("not JSON")
		f.await(salesByMinute, "0,7,[source:orders]")
		f.await(salesByMinute, "0,7,[]")
		f.expect(matches, "") // it may yet have a match
		f.expect(sourceCounts, "orders,reading,2,1,")
		f.expect("SELECT gateway, source, payload FROM _rejects", "source:orders,job.orders,not JSON")
		f.expect("SELECT `view`, gateway FROM _watermarks WHERE source = 'orders'", "matched,source:orders; sales,source:orders")

		f.topic.change(func() { f.topic.down = true })
		g.link(1, 1)
		f.await(matches, "7,5,[]")
		f.pass(dawn.Add(5 * time.Minute).Sub(f.now()))
		g.measure(6)
		f.order(8)
		f.settle(byMinute, "0,1,true,[]; 5,1,true,[]")
		f.expect(sourceCounts, "orders,connecting,2,1,connection refused")
		f.topic.change(func() { f.topic.down = false })
		f.settle(matches, "7,5,[]; 8,6,[]")
		f.expect(sourceCounts, "orders,reading,3,1,")
	})
}

func TestCloudSourceIsIdleOnlyWhileItIsDrained(t *testing.T) {
	simulate(t, "SET 'retention' = '1 min';"+orders+sales, func(t *testing.T, f *fleet) {
		f.order(1)
		f.await(salesByMinute, "0,1,[source:orders]")
		f.topic.change(func() { f.topic.stalled = true })
		f.settle(salesByMinute, "0,1,[source:orders]")
		f.topic.change(func() { f.topic.stalled = false })
		f.await(salesByMinute, "0,1,[]")

		// What waits at the broker in an outage is not too late, however long that takes.
		f.topic.change(func() { f.topic.down = true })
		f.topic.publish(order("d", dawn, 2))
		f.pass(time.Hour)
		f.topic.change(func() { f.topic.down = false })
		f.settle(salesByMinute, "0,3,[]")
		f.topic.change(func() { f.topic.gap = "offsets 2 to 9 are gone" })
		f.topic.publish(order("d", dawn, 4))
		f.await("SELECT gateway, kind FROM _rejects ORDER BY kind", "source:orders,gap; source:orders,late")
	})
}

func TestJoinWithACloudSourceNeedsNoGateway(t *testing.T) {
	sink := into("unmatched", "amount BIGINT, v BIGINT", "") + strings.TrimPrefix(matched, "\nCREATE MATERIALIZED VIEW matched AS ")
	simulate(t, readings+orders+matched+sink, func(t *testing.T, f *fleet) {
		f.order(1)
		f.settle(matches, "1,,[]")
		f.awaitRows("unmatched", "1")
		g := f.join("north")
		f.expect(matches, "1,,[]")
		g.measure(5)
		f.order(2)
		f.settle(matches, "1,,[]; 2,5,[]")
		f.awaitRows("unmatched", "1; 2,5")
	})
}

func TestUnionWithACloudSourceKeepsItsScopes(t *testing.T) {
	for _, key := range []string{"gateway", "site"} {
		t.Run(key, func(t *testing.T) {
			job := readings + orders + fmt.Sprintf(`
CREATE MATERIALIZED VIEW apart AS
SELECT window_start, %[1]s AS place, SUM(v) AS total FROM TUMBLE(TABLE readings, DESCRIPTOR(ts), INTERVAL '1' MINUTE) GROUP BY window_start, window_end, %[1]s
UNION ALL SELECT ts, 'shop', amount FROM orders;
CREATE VIEW everything AS SELECT ts, %[1]s AS place, v FROM readings UNION ALL SELECT ts, 'north', amount FROM orders;
CREATE MATERIALIZED VIEW together AS
SELECT place, SUM(v) AS total FROM TUMBLE(TABLE everything, DESCRIPTOR(ts), INTERVAL '1' MINUTE) GROUP BY window_start, window_end, place;`, key)
			simulate(t, job, func(t *testing.T, f *fleet) {
				north, south := f.join("north", "site", "north"), f.join("south")
				south.link(0, 0)
				north.measure(5)
				f.order(7)
				f.settle("SELECT place, total, _missing FROM apart ORDER BY place", "north,5,[]; shop,7,[]")
				f.expect("SELECT place, total, _missing FROM together", "north,12,[south]")
			})
		})
	}
}

// doubtfulLog fails some appends to the intake stream, before or after they take effect.
type doubtfulLog struct {
	streamlog.Log
	countdown *atomic.Int64
}

type doubtfulStream struct {
	streamlog.Stream
	countdown *atomic.Int64
}

func (l doubtfulLog) Stream(ctx context.Context, name string) (streamlog.Stream, error) {
	stream, err := l.Log.Stream(ctx, name)
	return doubtfulStream{stream, l.countdown}, err
}

func (s doubtfulStream) Append(ctx context.Context, subject string, data []byte, after uint64) (uint64, error) {
	if !strings.HasSuffix(subject, "bulk") {
		return s.Stream.Append(ctx, subject, data, after)
	}
	left := s.countdown.Add(-2)
	if left == 0 {
		return 0, errors.New("refused")
	}
	sequence, err := s.Stream.Append(ctx, subject, data, after)
	if left == -1 {
		return 0, errors.New("timed out")
	}
	return sequence, err
}

func TestCloudSourceCountsEachMessageOnceThroughFailures(t *testing.T) {
	simulate(t, orders+sales, func(t *testing.T, f *fleet) {
		var countdown atomic.Int64
		f.stopCloud(true)
		count, sum := 0, 0
		for round := range 12 {
			f.startCloudOn(doubtfulLog{f.store, &countdown})
			countdown.Store(int64(1 + round%6))
			var batch []string
			for range 3 { // each fills a record
				count, sum = count+1, sum+count
				batch = append(batch, order(strings.Repeat(string(rune('a'+count%26)), 200<<10), f.now(), count-1))
			}
			f.topic.publish(batch...)
			f.pass(time.Duration(round%4) * 700 * time.Millisecond)
			f.stopCloud(f.random.IntN(2) == 0)
		}
		f.startCloud()
		f.settle("SELECT SUM(n), SUM(total) FROM sales", fmt.Sprintf("%d,%d", count, sum))
		f.expect(sourceCounts, fmt.Sprintf("orders,reading,%d,0,", count))
	})
}

func TestSecondNodeCountsNoMessageAgain(t *testing.T) {
	simulate(t, orders+sales, func(t *testing.T, f *fleet) {
		f.stopCloud(false)
		f.store.Cluster = true
		f.startCloud()
		second := f.openBeside()
		for amount := range 10 {
			f.order(amount)
			f.pass(700 * time.Millisecond)
		}
		second.Close()
		f.settle("SELECT SUM(n), SUM(total) FROM sales", "10,45")
		f.topic.change(func() {
			if f.topic.acknowledged != 10 {
				t.Errorf("%d messages were acknowledged", f.topic.acknowledged)
			}
		})
	})
}

func TestCloudSourceKeepsItsPositionUntilItIsRemoved(t *testing.T) {
	simulate(t, countAndSum+orders+sales, func(t *testing.T, f *fleet) {
		f.order(1)
		f.await(sourceCounts, "orders,reading,1,0,")
		moved := strings.Replace(orders, "= 'orders'", "= 'moved'", 1)
		f.apply(moved + sales + strings.Replace(sales, "sales", "later", 1))
		f.order(2)
		f.settle(salesByMinute, "0,3,[]")
		f.expect("SELECT total, _missing FROM later", "2,[source:orders]")

		f.apply(countAndSum)
		f.await(sourceCounts, "")
		f.stopCloud(false)
		f.startCloud()
		f.expect(sourceCounts, "")
		f.topic.change(func() {
			if got := fmt.Sprint(f.topic.forgotten); got != "[moved at 2]" {
				t.Errorf("forgotten: %s", got)
			}
		})
		f.apply(orders + sales)
		f.await(sourceCounts, "orders,reading,2,0,")
	})
}

func TestMistakesWithCloudSourcesAreRefused(t *testing.T) {
	simulate(t, countAndSum, func(t *testing.T, f *fleet) {
		with := func(old, text string) string { return strings.Replace(orders, old, text, 1) + sales }
		alert := "CREATE TABLE big (v BIGINT) WITH ('connector' = 'mqtt', 'url' = 'tcp://b', 'topic' = 'out'); INSERT INTO big SELECT amount FROM orders;"
		for job, want := range map[string]string{
			with("= 'orders'", "= '${UNSET}'"):                                            "${UNSET} is not set",
			with("'format'", "'runs-on' = 'gateway', 'format'"):                           "only the cloud can read from the kafka connector",
			with("'format'", "'gateway.key' = 'device', 'format'"):                        "no key of it stays on a gateway",
			with("STRING", "STRING PRIMARY KEY NOT ENFORCED"):                             "can't drop the repeats of a PRIMARY KEY",
			with("STRING", "STRING METADATA FROM 'label.site'"):                           "have no metadata 'label.site'",
			orders + strings.Replace(sales, " AS ", " WITH ('backfill' = 'true') AS ", 1): "the option backfill is for gateways",
			strings.Replace(countAndSum, "'format'", "'runs-on' = 'cloud', 'format'", 1):  "have no metadata 'gateway'",
			with("'kafka'", "'mqtt', 'url' = 'tcp://b', 'runs-on' = 'cloud'"):             "the cloud can't read from the mqtt connector",
			orders + alert: "'runs-on' = 'cloud' in the options of big",
		} {
			_, err := f.cloud.ApplyJob(t.Context(), "job.sql", job)
			f.contains("the refusal", fmt.Sprint(err), want)
		}
		set := connectors.Set{Connectors: append([]connectors.Connector{f.topic.connector()}, offered.Connectors...), Formats: offered.Formats}
		text, err := local.Check(set, "job.sql", readings+with("= 'orders'", "= '${TOPIC}'")+matched)
		f.must(err)
		f.contains("the check", text, "once\n  cloud    read orders\n", "gateway  input 2: read readings", "cloud    input 1: read orders",
			"to read orders the cloud, and no gateway, needs ${TOPIC}", "it needs ${MQTT_URL} (not set here)\n")
	})
}

// forgetfulLog has lost the last record of each sender.
type forgetfulLog struct{ streamlog.Log }

type forgetfulStream struct{ streamlog.Stream }

func (l forgetfulLog) Stream(ctx context.Context, name string) (streamlog.Stream, error) {
	stream, err := l.Log.Stream(ctx, name)
	if name == "intake" {
		return forgetfulStream{stream}, err
	}
	return stream, err
}

func (s forgetfulStream) Last(ctx context.Context, subject string) (streamlog.Record, error) {
	last, err := s.Stream.Last(ctx, subject)
	if err != nil || !strings.HasSuffix(subject, "bulk") {
		return last, err
	}
	return streamlog.Record{}, s.Trim(ctx, subject, last.Sequence+1)
}

func TestCloudSourceThatHasLostItsPositionCountsNothingAgain(t *testing.T) {
	simulate(t, countAndSum+orders+sales, func(t *testing.T, f *fleet) {
		f.order(1)
		f.await(sourceCounts, "orders,reading,1,0,")
		f.stopCloud(false)
		f.startCloudOn(forgetfulLog{f.store})
		f.settle("SELECT messages, problem LIKE '%position is lost%' FROM _sources", "1,true")
		f.apply(countAndSum)
		f.await(sourceCounts, "")
	})
}
