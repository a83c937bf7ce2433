package field

import (
	"encoding/json"
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/blinklist/blinklist/cloud"
	"github.com/blinklist/blinklist/edge"
	"github.com/blinklist/blinklist/internal/mqtttest"
	"github.com/blinklist/blinklist/offload"
)

// replyTable declares orders, whose rows go to the gateway in addressee.
func replyTable(columns, options string) string {
	return "CREATE TABLE orders (addressee STRING, v BIGINT" + columns + `) WITH (
'connector' = 'mqtt', 'url' = '${MQTT_URL}', 'topic' = 'orders', 'gateway.column' = 'addressee'` + options + ");\n"
}

// relayed sends each reading to the gateway that its device is named after.
func relayed(options string) string {
	return readings + replyTable("", options) + "INSERT INTO orders SELECT device, v FROM readings;"
}

const (
	urgently     = ", 'priority' = 'true'"
	replyCounts  = "SELECT state, waiting_rows, delivered_rows, refused_rows FROM _sinks"
	mailboxes    = "SELECT gateway, SUM(waiting_rows) FROM _replies GROUP BY gateway ORDER BY gateway"
	replyRejects = "SELECT gateway, reason, payload FROM _rejects WHERE kind = 'sink'"
)

func (g *gateway) tell(addressee string, values ...int) {
	for _, value := range values {
		g.broker.Publish(reading(addressee, g.now(), value))
	}
}

func countTo(first, last int) (values []int, spelled string) {
	var texts []string
	for v := first; v <= last; v++ {
		values, texts = append(values, v), append(texts, fmt.Sprint(v))
	}
	return values, strings.Join(texts, "; ")
}

// replies returns what the gateway has published: all of it, and without the repeats of an _id.
func (g *gateway) replies() (all, distinct string) {
	g.t.Helper()
	var every, first []string
	payloads := map[string]string{}
	for _, message := range g.broker.Published() {
		var reply struct {
			Addressee string
			V         *int
			ID        string `json:"_id"`
			Change    string `json:"_change"`
		}
		g.must(json.Unmarshal(message.Payload, &reply))
		earlier, repeats := payloads[reply.ID]
		if reply.Addressee != g.name || reply.ID == "" || repeats && earlier != string(message.Payload) {
			g.t.Fatalf("%s has published %s", g.name, message.Payload)
		}
		text := reply.Change
		if reply.V != nil {
			text = strings.TrimSpace(fmt.Sprint(*reply.V, " ", text))
		}
		if every, payloads[reply.ID] = append(every, text), string(message.Payload); !repeats {
			first = append(first, text)
		}
	}
	return strings.Join(every, "; "), strings.Join(first, "; ")
}

func (g *gateway) awaitReplies(want string) {
	g.t.Helper()
	g.until(func() string {
		if got, _ := g.replies(); got != want {
			return fmt.Sprintf("%s has published %.500q; want %.500q", g.name, got, want)
		}
		return ""
	})
}

// settleReplies makes sure that nothing more comes.
func (g *gateway) settleReplies(want string) {
	g.t.Helper()
	g.awaitReplies(want)
	g.pass(patience)
	g.awaitReplies(want)
}

func (g *gateway) awaitHeld(rows int) {
	g.t.Helper()
	g.awaitStatus("holding replies", func(s edge.Status) bool { return len(s.Replies) == 1 && s.Replies[0].Held == rows })
}

func TestReplyReachesOnlyItsGatewayWithinASecondOrTwo(t *testing.T) {
	job := strings.Replace(relayed(urgently), "'topic' = 'orders'", "'topic' = 'orders/{addressee}/{v}'", 1)
	simulate(t, job, func(t *testing.T, f *fleet) {
		north, south := f.join("north"), f.join("south")
		north.wire.setDelay(40 * time.Millisecond)
		south.wire.setDelay(40 * time.Millisecond)
		f.pass(time.Minute)
		var sent []time.Time
		values, want := countTo(0, 29)
		for _, v := range values {
			north.tell("south", v)
			sent = append(sent, time.Now())
			f.pass(370 * time.Millisecond)
		}
		south.tell("north", 7)
		south.settleReplies(want)
		north.awaitReplies("7")
		for i, message := range south.broker.Published() {
			if took := message.At.Sub(sent[i]); took > 2*time.Second || message.Topic != fmt.Sprint("orders/south/", i) {
				t.Fatalf("reply %d took %v to %s", i, took, message.Topic)
			}
		}
		f.expect(replyCounts, "running,0,31,0")
		f.expect(mailboxes, "")
		south.awaitStatus("counting", func(s edge.Status) bool { return s.Replies[0] == edge.ReplyStatus{Name: "job.orders", Written: 30} })
	})
}

func TestOfflineGatewayGetsItsRepliesInOrderAndHoldsBackNoOther(t *testing.T) {
	job := "SET 'retention' = '1 h'; SET 'view.ttl' = '1 h';" + relayed("")
	simulate(t, job, func(t *testing.T, f *fleet) {
		f.stopCloud(false)
		f.stateMemory = 16 << 10 // so that they wait on the disk
		f.startCloud()
		north, ship := f.join("north"), f.join("ship")
		ship.stop()
		values, want := countTo(1, 9000)
		north.tell("ship", values[:5000]...)
		north.tell("north", 1)
		north.awaitReplies("1")
		f.await(mailboxes, "ship,5000")
		f.stopCloud(true)
		f.startCloud()
		f.must(f.cloud.SetPartitions(t.Context(), 4))
		north.tell("ship", values[5000:]...)
		north.tell("north", 2)
		north.awaitReplies("1; 2")
		f.await(replyCounts, "running,9000,2,0")

		// They outlast their query, and all that the job keeps of that.
		f.apply(strings.Replace(job, "SELECT device, v", "SELECT device, -v", 1))
		f.pass(2 * time.Hour)
		f.expect("SELECT COUNT(*) FROM _versions WHERE CARDINALITY(former) > 0", "0")
		f.stopCloud(true)
		f.startCloud()
		north.tell("ship", 1)
		f.await(mailboxes, "ship,9001")
		ship.start()
		ship.settleReplies(want + "; -1")
		f.expect(replyCounts, "running,0,1,0")
	})
}

func TestRepliesWaitForABrokerThroughPowerCuts(t *testing.T) {
	simulate(t, relayed(""), func(t *testing.T, f *fleet) {
		north, south := f.join("north"), f.join("south")
		south.broker.SetDown(true)
		north.tell("south", 1, 2)
		south.awaitHeld(2)
		south.awaitProblem("sink job.orders")
		north.tell("south", 3)
		f.settle(replyCounts, "running,3,0,0")
		south.cutPower()
		south.broker.SetDown(true)
		south.boot()
		south.awaitHeld(3)

		// What it holds is written with no link. The cloud doesn't hear of that, and still sends nothing twice.
		south.link(0, 0)
		south.broker.SetDown(false)
		south.awaitReplies("1; 2; 3")
		south.awaitHeld(0)
		south.cutPower()
		north.tell("south", 4)
		f.await(replyCounts, "running,4,0,0")
		south.link(1, 1)
		south.start()
		south.settleReplies("1; 2; 3; 4")
		f.expect(replyCounts, "running,0,4,0")
	})
}

func TestGatewayThatCantWriteItsDiskStillWritesReplies(t *testing.T) {
	simulate(t, relayed(""), func(t *testing.T, f *fleet) {
		north, south := f.join("north"), f.join("south")
		south.disk.Fail(syscall.ENOSPC, nil)
		south.tell("south", 9)
		south.awaitProblem("disk")
		north.tell("south", 1, 2)
		south.settleReplies("1; 2")
		south.disk.Fail(nil, nil)
		south.settleReplies("1; 2; 9")
	})
}

func TestRepliesAreDroppedOnlyWithARejectThatSaysWhy(t *testing.T) {
	job := "SET 'gateway.label.site' = 'here';" + relayed(", 'reply.max-rows' = '3', 'reply.ttl' = '1 h'")
	simulate(t, job, func(t *testing.T, f *fleet) {
		north, ship := f.join("north", "site", "here"), f.join("ship", "site", "here")
		f.prepare("other", "site", "there")
		f.prepare("gone", "site", "here")
		ship.stop()
		north.tell("nobody", 1)
		north.tell("other", 2)
		north.broker.Publish(mqtttest.Message{Topic: "in/x", Payload: []byte(`{"v":3}`)})
		north.tell("gone", 4)
		north.tell("ship", 5, 6, 7, 8, 9)
		north.tell(strings.Repeat("x", 70_000), 0)
		f.await(mailboxes, "gone,1; ship,3")
		f.must(f.cloud.RemoveGateway(t.Context(), "gone"))
		f.pass(30 * time.Minute)
		north.tell("ship", 10)
		f.pass(32 * time.Minute)
		ship.start()
		ship.settleReplies("10")
		f.expect(replyCounts, "running,0,1,10")
		f.contains("the rejects", f.query(replyRejects),
			"nobody,a reply was dropped: no gateway has that name", "other,a reply was dropped: the gateway doesn't run the job job,{addressee:other,v:2}",
			"the column addressee is NULL, and so names no gateway,{addressee:null,v:3}", "gone,a reply was dropped: the gateway has been removed",
			"ship,2 replies were dropped, from this one on: more than 3 rows", "raise 'reply.max-rows',{addressee:ship,v:5}", "over the limit of 65536",
			"raise 'reply.max-rows',{addressee:ship,v:7}", "ship,2 replies were dropped, from this one on: the gateway's sink", "of 1h,{addressee:ship,v:8}")

		values, _ := countTo(1, 100)
		north.tell("nobody", values...)
		f.settle(replyCounts, "running,0,1,110")
		f.contains("the rejects", f.query(replyRejects), "68 more replies were dropped")
	})
}

func TestReplyExpiresOnAGatewayThatHasNoLinkAndAWrongClock(t *testing.T) {
	simulate(t, relayed(", 'reply.ttl' = '2 min'"), func(t *testing.T, f *fleet) {
		north, south := f.join("north"), f.join("south")
		south.stop()
		north.tell("south", 1)
		f.pass(time.Minute)
		north.tell("south", 2)
		f.await(mailboxes, "south,2")
		south.skew.Store(int64(-time.Hour))
		south.broker.SetDown(true)
		south.boot()
		south.awaitHeld(2)
		south.link(0, 0)
		f.pass(70 * time.Second)
		south.broker.SetDown(false)
		south.awaitReplies("2")
		south.link(1, 1)
		f.settle(replyCounts, "running,0,1,1")
		f.contains("the rejects", f.query(replyRejects), "'reply.ttl' of 2m,{addressee:south,v:1}")
	})
}

func TestReplyThatNoBrokerCanTakeIsRejectedAndTheRestGoOn(t *testing.T) {
	job := readings + strings.Replace(replyTable(", s STRING", ""), "'topic' = 'orders'", "'topic' = 'orders/{s}'", 1) +
		"INSERT INTO orders SELECT device, v, REPEAT('#', CAST(v AS INT)) FROM readings;"
	simulate(t, job, func(t *testing.T, f *fleet) {
		g := f.join("north")
		g.tell("north", 1, 30_000, 2)
		g.settleReplies("1; 2")
		f.expect(replyCounts, "running,0,2,1")
		f.contains("the topic", g.broker.Published()[1].Topic, "orders/%23%23")
		f.contains("the rejects", f.query(replyRejects), "north,a reply was dropped: the gateway's sink refused it", "65,535 bytes", "v:30000")
	})
}

func TestKeyedRepliesSkipWhatIsSupersededAndDelete(t *testing.T) {
	job := readings + replyTable(", k BIGINT, PRIMARY KEY (addressee, k) NOT ENFORCED", ", 'reply.max-rows' = '2'") +
		"INSERT INTO orders SELECT device, SUM(v), MOD(ABS(v), 2) FROM readings GROUP BY device, MOD(ABS(v), 2) HAVING SUM(v) > 0;"
	simulate(t, job, func(t *testing.T, f *fleet) {
		north, south := f.join("north"), f.join("south")
		north.tell("south", 2)
		south.awaitReplies("2")
		south.stop()
		north.tell("south", 1)
		for range 20 {
			f.pass(10 * time.Second)
			north.tell("south", 2)
		}
		f.settle(replyCounts, "running,2,1,0")
		south.start()
		south.awaitReplies("2; 1; 42")
		north.tell("south", -42)
		south.settleReplies("2; 1; 42; deleted")
	})
}

func TestWindowsRepliesAreFinalAndThenCorrected(t *testing.T) {
	job := readings + replyTable("", "") + `INSERT INTO orders SELECT 'south', SUM(v)
FROM TUMBLE(TABLE readings, DESCRIPTOR(ts), INTERVAL '1' MINUTE) GROUP BY window_start, window_end;`
	simulate(t, job, func(t *testing.T, f *fleet) {
		north, south := f.join("north"), f.join("south")
		north.measure(1)
		south.measure(2)
		south.settleReplies("3")
		north.broker.Publish(reading("late", dawn, 4))
		south.settleReplies("3; 3 retracted; 7 revised")
		north.awaitReplies("")
	})
}

func TestRepliesNeedNoTableOnTheGateway(t *testing.T) {
	job := strings.ReplaceAll(orders, "TABLE orders", "TABLE wishes") + replyTable("", "") + "INSERT INTO orders SELECT device, amount FROM wishes;"
	simulate(t, job, func(t *testing.T, f *fleet) {
		g := f.prepare("d")
		f.order(7)
		f.await(mailboxes, "d,1")
		g.start()
		f.order(8)
		g.settleReplies("7; 8")
	})
}

func TestRepliesCrossVersionsOfTheJob(t *testing.T) {
	wider := readings + strings.Replace(replyTable(", note STRING", ""), "'topic' = 'orders'", "'topic' = 'new/{note}'", 1) +
		"INSERT INTO orders SELECT device, 10 * v, 'x' FROM readings;"
	withOneAndFourPartitions(t, relayed(""), func(t *testing.T, f *fleet) {
		north, ship := f.join("north"), f.join("ship")
		stubborn := f.prepare("stubborn")
		stubborn.allowed.Hosts = []string{"broker"}
		stubborn.start()
		ship.link(0, 0)
		ship.tell("north", 3)
		north.tell("ship", 1, 2)
		f.await(mailboxes, "ship,2")
		f.apply(wider)
		f.pass(time.Minute)
		north.tell("ship", 4)
		f.await(replyCounts+" ORDER BY state", "draining,2,0,0; running,1,0,0")
		ship.link(1, 1)
		ship.settleReplies("1; 2; 40")
		north.awaitReplies("3")
		f.contains("the topics", north.broker.Published()[0].Topic+" "+ship.broker.Published()[2].Topic, "new/null new/x")

		// A gateway that can't run an update writes the new rows with the table that it has.
		f.apply(strings.NewReplacer("${MQTT_URL}", "elsewhere.test", "10 * v", "100 * v", "note STRING", "note STRING, more INT", "'x'", "'y', 8").Replace(wider))
		stubborn.awaitProblem("update of job job", "--allow-hosts")
		north.awaitStatus("updated", func(s edge.Status) bool { return s.Ready && s.Jobs[0].Version == 3 })
		north.tell("stubborn", 5)
		stubborn.settleReplies("500")
		f.contains("the message", fmt.Sprintf("%s %s", stubborn.broker.Published()[0].Topic, stubborn.broker.Published()[0].Payload), "new/y ", `"more":8`)

		f.apply(wider)
		ship.stop()
		north.tell("ship", 6)
		f.await(mailboxes, "ship,1")
		f.apply(countAndSum)
		f.expect(mailboxes, "")
		f.contains("the rejects", f.query(replyRejects), "ship,a reply was dropped: the job no longer has an INSERT INTO orders")
		f.settle(replyCounts, "")
	})
}

func TestSuccessorsRepliesWaitForThoseThatAnotherPartitionHasYetToCommit(t *testing.T) {
	simulate(t, relayed(urgently), func(t *testing.T, f *fleet) {
		f.must(f.cloud.SetPartitions(t.Context(), 4))
		g := f.join("north")
		f.pass(time.Minute)
		for v := range 2 {
			g.tell("north", v+1)
			f.pass(150 * time.Millisecond)
		}
		f.apply(strings.Replace(f.job, "SELECT device, v", "SELECT device, -v", 1))
		g.awaitStatus("updated", func(s edge.Status) bool { return s.Jobs[0].Version == 2 })
		g.tell("north", 3)
		g.settleReplies("1; 2; -3")
	})
}

func TestRepliesWaitForAGatewayThatMayNotWriteThem(t *testing.T) {
	job := strings.Replace(relayed(""), "'${MQTT_URL}', 'topic' = 'orders'", "'elsewhere.test', 'topic' = 'orders'", 1)
	simulate(t, job, func(t *testing.T, f *fleet) {
		north, south := f.join("north"), f.prepare("south")
		south.allowed.Hosts = []string{"broker"}
		south.boot()
		south.awaitProblem("sink job.orders", "--allow-hosts")
		north.tell("south", 1)
		f.settle(mailboxes, "south,1")
		south.awaitHeld(0)
		f.apply(relayed(""))
		south.settleReplies("1")
	})
}

func TestSuccessorGetsTheRepliesOfAReplacedGateway(t *testing.T) {
	simulate(t, relayed(""), func(t *testing.T, f *fleet) {
		north, south := f.join("north"), f.join("south")
		north.tell("south", 1)
		south.awaitReplies("1")
		south.broker.SetDown(true)
		north.tell("south", 2)
		south.awaitHeld(1)
		south.stop()
		token, err := f.cloud.ReplaceGateway(t.Context(), cloud.Replacement{Name: "south", Force: true})
		f.must(err)
		north.tell("south", 3)
		f.settle(mailboxes, "south,2")
		successor := f.hardware("south", token)
		successor.start()
		successor.settleReplies("2; 3")
		f.expect(replyCounts, "running,0,3,0")
	})
}

func TestRestoredCloudLosesNoReplyWhateverItsClock(t *testing.T) {
	for _, behind := range []time.Duration{0, time.Hour} {
		t.Run(behind.String(), func(t *testing.T) {
			simulate(t, relayed(""), func(t *testing.T, f *fleet) {
				north, south := f.join("north"), f.join("south")
				south.stop()
				north.tell("south", 1)
				f.settle(mailboxes, "south,1")
				file := f.backup()
				south.start()
				south.awaitReplies("1")
				f.pass(10 * time.Minute)
				north.tell("south", 2)
				south.awaitReplies("1; 2")
				south.stop()

				f.cloudSkew.Store(int64(-behind))
				f.restoreFile(file)
				north.tell("south", 3)
				f.await(mailboxes, "south,3")
				south.start()
				south.settleReplies("1; 2; 1; 2; 3")
				if _, distinct := south.replies(); distinct != "1; 2; 2; 3" { // what the backup had keeps its _id
					t.Fatal(distinct)
				}
			})
		})
	}
}

func TestRepliesLeaveNothingReadableAtRest(t *testing.T) {
	job := readings + replyTable(", s STRING", "") + "INSERT INTO orders SELECT 'south', v, device FROM readings;"
	simulate(t, job, func(t *testing.T, f *fleet) {
		f.stopCloud(false)
		f.cloudKeys = firstKey + noEncryption
		f.startCloud()
		north, south := f.join("north"), f.join("south")
		south.stop()
		north.plant(1)
		f.settle(mailboxes, "south,1")
		f.expectLeaks(f.streams(), "")
		south.broker.SetDown(true)
		south.boot()
		south.awaitHeld(1)
		south.link(0, 0)
		south.broker.SetDown(false)
		south.awaitHeld(0)
		south.stop()
		f.expectLeaks(f.filesOf(south.disk), "")

		// Its note of what it has written goes under a new key with all else.
		south.keys = gatewayKey + noEncryption
		south.start()
		south.stop()
		south.keys = gatewayKey
		south.link(1, 1)
		south.start()
		south.settleReplies("1")
		f.expect(replyCounts, "running,0,1,0")
	})
}

func TestOnlyRepliesWithPriorityUseALinksReserve(t *testing.T) {
	job := relayed("") + strings.ReplaceAll(replyTable("", urgently), "orders", "alarms") + "INSERT INTO alarms SELECT device, v FROM readings WHERE v < 0;" +
		"CREATE MATERIALIZED VIEW everything AS SELECT device FROM readings WHERE v > 1000;"
	job = strings.Replace(job, "SELECT device, v FROM readings;", "SELECT device, v FROM readings WHERE v BETWEEN 0 AND 9;", 1)
	simulate(t, job, func(t *testing.T, f *fleet) {
		north, g := f.join("north"), f.prepare("south")
		g.settings = offload.Settings{LinkBytes: 500_000, Keepalive: 2 * time.Minute}
		g.start()
		for range 600 {
			var noise strings.Builder
			for range 100 {
				fmt.Fprintf(&noise, "%016x", f.random.Uint64())
			}
			g.tell(noise.String(), 2000)
		}
		g.awaitProblem("link budget", "only the reserve")
		north.tell("south", 1)
		f.await(mailboxes, "south,1")
		north.stop()
		f.pass(10 * time.Minute)
		g.tell("south", -1)
		g.settleReplies("-1")
		f.pass(26 * time.Hour)
		g.awaitReplies("-1; 1")
	})
}

func TestRepliesKeepTheirOrderUnderRandomFaults(t *testing.T) {
	for seed := range uint64(3) {
		t.Run(fmt.Sprint(seed+1), func(t *testing.T) {
			simulateCluster(t, seed+1, 1, relayed(urgently), func(t *testing.T, c *cluster) {
				north, others := c.joinAll("north", ""), []*gateway{c.joinAll("south", ""), c.joinAll("east", "")}
				values, want := countTo(1, 150)
				for _, v := range values {
					north.tell("south", v)
					north.tell("east", v)
					c.pass(time.Duration(c.random.IntN(1500)) * time.Millisecond)
					switch g, n := others[c.random.IntN(2)], c.nodes[c.random.IntN(len(c.nodes))]; c.random.IntN(25) {
					case 0:
						g.cutPower()
						g.boot()
					case 1:
						g.broker.SetDown(true)
					case 2:
						g.link(0, 1)
					case 3, 4, 5:
						g.broker.SetDown(false)
						g.link(1, 1)
					case 6:
						n.kill()
						c.add(n.name, n.ip, n.disk)
					case 7:
						heal := n.cutOff(true)
						c.pass(8 * time.Second)
						heal()
					}
					if v%50 == 25 {
						c.must(c.cloud.SetPartitions(t.Context(), 2<<(v/50)))
					}
				}
				for _, g := range others {
					g.broker.SetDown(false)
					g.link(1, 1)
				}
				c.settle(replyCounts, "running,0,300,0")
				for _, g := range others {
					if _, got := g.replies(); got != want {
						t.Fatalf("%s has published %s", g.name, got)
					}
				}
			})
		})
	}
}

func TestRepliesStayThoseOfTheVersionInForceDuringATrial(t *testing.T) {
	next := strings.NewReplacer("SELECT device, v", "SELECT device, -v", "'topic' = 'orders'", "'topic' = 'new'").Replace(relayed(""))
	simulate(t, relayed(""), func(t *testing.T, f *fleet) {
		canary, other := f.join("canary"), f.join("other")
		_, err := f.change(cloud.JobChange{SQL: next, Stages: []string{"name:canary"}, Soak: "manual"})
		f.must(err)
		f.await(gatewayJob, "canary,[job@2]; other,[job@1]")
		canary.tell("other", 1)
		other.tell("canary", 2)
		other.awaitReplies("1")
		canary.awaitReplies("2")

		canary.link(0, 0)
		other.tell("canary", 3)
		f.await(mailboxes, "canary,1")
		f.must(f.cloud.PromoteJob(t.Context(), "job"))
		f.await(gatewayJob, "canary,[job@2]; other,[job@2]")
		f.pass(time.Minute)
		other.tell("canary", 4)
		canary.tell("other", 5) // under the old INSERT, as it has yet to hear that the trial is over
		canary.link(1, 1)
		canary.settleReplies("2; 3; -4")
		other.awaitReplies("1; 5")
		canary.tell("canary", 6)
		canary.awaitReplies("2; 3; -4; -6")
		if published := canary.broker.Published(); published[0].Topic != "orders" || published[3].Topic != "new" {
			t.Errorf("the topics are %s and %s", published[0].Topic, published[3].Topic)
		}
	})
}
