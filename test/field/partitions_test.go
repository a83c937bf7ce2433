package field

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/blinklist/blinklist/internal/mqtttest"
)

func eachNumberOfPartitions(t *testing.T, job string, test func(*testing.T, *fleet)) {
	for _, partitions := range []int{1, 4} {
		t.Run(fmt.Sprint(partitions, " partitions"), func(t *testing.T) {
			simulate(t, job, func(t *testing.T, f *fleet) {
				f.must(f.cloud.SetPartitions(t.Context(), partitions))
				test(t, f)
			})
		})
	}
}

// Bytes stand for work here, as no test is timed. The benchmark's --hot-key measures time.
func TestHotKeyGivesNoTaskTwiceTheMeanWork(t *testing.T) {
	const job = readings + `CREATE MATERIALIZED VIEW hot AS
SELECT device, window_start, COUNT(*) AS n, COUNT(DISTINCT v) AS kinds, PERCENTILE(v, 0.5) AS median
FROM TUMBLE(TABLE readings, DESCRIPTOR(ts), INTERVAL '1' HOUR) GROUP BY device, window_start, window_end;`
	for _, cut := range cuts {
		t.Run(cut, func(t *testing.T) {
			simulateCluster(t, 1, 4, job, func(t *testing.T, c *cluster) {
				const gateways, each = 8, 2000
				for number := range gateways {
					g := c.joinAll(fmt.Sprint("g", number), cut)
					for i := range each {
						device := "hot"
						if i%10 == 0 {
							device = fmt.Sprint("d", c.random.IntN(1000))
						}
						g.read(device, c.random.IntN(1<<30)<<20|number*each+i)
					}
				}
				c.await("SELECT n, kinds FROM hot WHERE device = 'hot'", "14400,14400")
				c.pass(10 * time.Second)
				var work []float64
				mean := 0.0
				for text := range strings.SplitSeq(c.query("SELECT work_bytes FROM _tasks"), "; ") {
					bytes, err := strconv.ParseFloat(text, 64)
					c.must(err)
					work, mean = append(work, bytes), mean+bytes/8
				}
				if t.Logf("the most is %.2f times the mean, of %.0f", slices.Max(work)/mean, work); len(work) != 8 || slices.Max(work) > 2*mean {
					t.Fail()
				}
			})
		})
	}
}

func TestLogIsTrimmedAndKeepsQuietSendersPositions(t *testing.T) {
	long(t)
	job := "SET 'sync.interval' = '100 ms';" + countAndSum + orders + sales
	for _, partitions := range []int{1, 2} {
		t.Run(fmt.Sprint(partitions, " partitions"), func(t *testing.T) {
			simulate(t, job, func(t *testing.T, f *fleet) {
				var all []*gateway
				for _, name := range []string{"busy", "other", "quiet", "more", "away"} {
					all = append(all, f.join(name))
					all[len(all)-1].measure(1)
				}
				f.order(1)
				f.await(totals, "5,5")
				all[4].link(0, 0)
				f.must(f.cloud.SetPartitions(t.Context(), partitions))
				const rounds = 2000
				for range rounds {
					all[0].measure(1)
					f.pass(1100 * time.Millisecond)
				}
				for _, name := range []string{"intake", "intake0"} {
					stream, err := f.store.Stream(t.Context(), name)
					f.must(err)
					extent, err := stream.Extent(t.Context())
					if f.must(err); extent.Last > 0 && (extent.Last < rounds || extent.Last-extent.First > 1700) {
						t.Fatalf("%s is %+v", name, extent)
					}
				}
				for round := range 2 {
					all[4].link(1, 1)
					for _, g := range all {
						g.measure(1)
					}
					f.order(1)
					f.await("SELECT SUM(n) FROM minutes", fmt.Sprint(rounds+10+5*round))
					f.await("SELECT SUM(n) FROM sales", fmt.Sprint(2+round))
					f.stopCloud(true)
					f.startCloud()
				}
				f.expect("SELECT reason FROM _rejects", "")
				if resent := f.cloudMetric("segments_total"); resent > 20 {
					t.Errorf("%v segments were sent again", resent)
				}
			})
		})
	}
}

// One raw segment becomes more partials than a record holds, and the view more than a page.
func TestLargeBundlesAndViewsCrossPartitionsWhole(t *testing.T) {
	long(t)
	const job = readings + `CREATE MATERIALIZED VIEW wide AS SELECT window_start, SHA256(CAST(v AS STRING)) AS a, SHA512(CAST(v AS STRING)) AS b, COUNT(*) AS n
FROM TUMBLE(TABLE readings, DESCRIPTOR(ts), INTERVAL '1' SECOND) GROUP BY window_start, window_end, v;`
	simulateCluster(t, 1, 2, job, func(t *testing.T, c *cluster) {
		const each = 15_000
		for _, name := range []string{"north", "south"} {
			var messages []mqtttest.Message
			for i := range each {
				messages = append(messages, reading("d", dawn.Add(time.Duration(i)*time.Millisecond), i))
			}
			c.joinAll(name, "raw").broker.Publish(messages...)
		}
		c.onEach("SELECT COUNT(*), MIN(n), MAX(n) FROM wide", fmt.Sprint(each, ",2,2"))
		c.owner("views-1").kill()
		c.expect("SELECT COUNT(*), MIN(n), MAX(n) FROM wide", fmt.Sprint(each, ",2,2"))
	})
}
