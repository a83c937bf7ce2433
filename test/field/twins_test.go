package field

import (
	"crypto/sha512"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/blinklist/blinklist/cloud"
	"github.com/blinklist/blinklist/flow"
	"github.com/blinklist/blinklist/offload"
)

type pumpReading struct {
	Device  string
	TS      time.Time
	V       int64
	Gateway string
}

type pumpState struct {
	Name  string
	Total flow.Stats
}

// A pump sees those that its name lists after a >, and is in the plant. It shares the sum of its readings, and its
// result is the highest sum that it can reach. After a reading of 0 it lasts a minute.
var pumps = flow.NewTwinKind("pumps@1",
	func(self flow.Self[pumpState], r pumpReading) error {
		self.State().Name = r.Device
		if self.State().Total.Add(float64(r.V)); r.V == 0 {
			self.ExpireAfter(time.Minute)
		}
		return nil
	},
	func(s pumpState, links flow.Links) int64 {
		if _, next, linked := strings.Cut(s.Name, ">"); linked {
			links.To(next, next+">"+s.Name[:1])
		}
		links.In("plant")
		return int64(s.Total.Mean()*s.Total.Weight() + 0.5)
	},
	func(self flow.Peer[int64, int64], linked []flow.Peer[int64, int64]) (int64, error) {
		highest := self.Shared
		if highest == 13 {
			panic("unlucky")
		}
		for _, peer := range linked {
			if peer.Result != nil {
				highest = max(highest, *peer.Result)
			}
		}
		return highest, nil
	}, flow.TwinOptions{Rounds: 4})

func pumpJob(t *testing.T, statements ...string) string {
	job, options := flow.NewJob("job"), topic("in/#")
	options["gateway.key"] = "device"
	readings := flow.From[pumpReading](job, flow.Table{Name: "readings", Options: options, Time: "ts", Delay: time.Second, Metadata: map[string]string{"gateway": "gateway"}})
	twins := flow.Twins(flow.KeyBy(readings, func(r *pumpReading) *string { return &r.Device }), pumps)
	twins.View("pumps", nil)
	for _, statement := range statements {
		job.Statement(strings.ReplaceAll(statement, "$twins", twins.Name()))
	}
	text, err := job.SQL()
	if err != nil {
		t.Fatal(err)
	}
	return text
}

const allPumps = "SELECT twin, gateway, shared, `result`, settled FROM pumps"

func TestTwinsSeeEachOtherAcrossGatewaysAndShowHowOldThatIs(t *testing.T) {
	job := pumpJob(t, "CREATE MATERIALIZED VIEW highs AS SELECT `result` AS high, COUNT(*) AS n FROM $twins GROUP BY `result`")
	simulate(t, job, func(t *testing.T, f *fleet) {
		north, south := f.join("north"), f.join("south")
		north.read("a>b", 5)
		south.read("b>a", 7)
		f.await(allPumps, "a>b,north,5,7,true; b>a,south,7,7,true; plant,,,7,true")

		south.link(0, 0)
		south.read("b>a", 20)
		f.pass(time.Hour)
		south.cutPower()
		south.start()
		north.read("a>b", 1)
		f.await(allPumps, "a>b,north,6,7,true; b>a,south,7,7,true; plant,,,7,true")
		f.expect(`SELECT peer, kind, l.gateway, TIMESTAMPDIFF(MINUTE, l.updated_at, NOW()), TIMESTAMPDIFF(MINUTE, as_of, t.updated_at)
			FROM pumps AS t CROSS JOIN UNNEST(links) AS l WHERE twin = 'a>b'`, "b>a,named,south,60,60")
		f.stopCloud(false)
		f.startCloud()
		south.link(1, 1)
		f.await(allPumps, "a>b,north,6,27,true; b>a,south,27,27,true; plant,,,27,true")
		f.expect("SELECT * FROM highs", "27,3")

		south.read("b>a", 0)
		f.await(allPumps, "a>b,north,6,6,true; plant,,,6,true") // the cycle keeps nothing of it
		north.read("c", 13)
		f.await(allPumps+" WHERE twin IN ('c', 'plant', 'nobody', NULL) OR 'c' = twin", "c,north,13,,true; plant,,,6,true")
		f.expect("SELECT twin FROM pumps WHERE twin = 'c' OR shared = 6", "a>b; c")
		f.expect("SELECT twin FROM pumps WHERE twin NOT IN ('c', 'plant')", "a>b")
		f.contains("the rejects", f.query("SELECT reason FROM _rejects"), `twin c: panic at twins_test.go`, "unlucky")
	})
}

func TestATwinsStateMovesToTheCloudAndBack(t *testing.T) {
	simulate(t, pumpJob(t), func(t *testing.T, f *fleet) {
		g := f.join("north")
		for i, cut := range []string{"partials", "rows", "partials"} {
			g.moveTo(cut)
			g.read("a", 2)
			g.broker.Publish(reading("a", f.now().Add(-5*time.Second), 1))
			f.await(allPumps+" WHERE twin = 'a'", fmt.Sprintf("a,north,%d,%[1]d,true", 3*(i+1)))
		}
	})
}

func TestAfterAnOutageATwinsEarlierStatesDoNotCrossTheLink(t *testing.T) {
	simulate(t, pumpJob(t), func(t *testing.T, f *fleet) {
		const devices, rounds = 50, 300
		g := f.join("north")
		g.restartWith(offload.Settings{LinkBytes: 1 << 20}) // which has it fold from 128 KiB
		g.link(0, 0)
		var sum, largest, grown, last int64
		for range rounds {
			for i := range devices {
				v := 1 + f.random.IntN(1e9)
				g.read(fmt.Sprintf("%x", sha512.Sum512([]byte{byte(i)})), v)
				sum += int64(v)
			}
			f.pass(6 * time.Second)
			backlog := g.edge.Status().BacklogBytes
			largest, grown, last = max(largest, backlog), grown+max(0, backlog-last), backlog
		}
		if grown < 3*largest {
			t.Errorf("the backlog came to %d bytes, of the %d that were sealed", largest, grown)
		}
		g.link(1, 1)
		g.restartWith(offload.Settings{})
		f.await("SELECT COUNT(*), SUM(shared) FROM pumps", fmt.Sprintf("%d,%d", devices+1, sum))
	})
}

func TestALocalAlertRunsOverItsGatewaysOwnTwins(t *testing.T) {
	job := pumpJob(t, "CREATE TABLE alerts (v BIGINT) WITH ('connector' = 'mqtt', 'url' = '${MQTT_URL}', 'topic' = 'alerts', 'format' = 'json')",
		"INSERT INTO alerts SELECT shared FROM $twins WHERE twin <> 'plant' AND `result` > 50 AND shared < 10")
	simulate(t, job, func(t *testing.T, f *fleet) {
		g := f.join("north")
		g.link(0, 0)
		g.read("quiet>loud", 1)
		g.read("loud", 60)
		f.pass(2 * time.Second)
		g.expectAlerts("1", 1)
		g.read("loud", 0)
		f.pass(30 * time.Second)
		g.expectAlerts("1", 1)
		f.pass(2 * time.Minute)
		g.expectAlerts("1; 1 retracted", 2)
	})
}

func TestTwinsAreLargerThanTheCloudsMemory(t *testing.T) {
	simulate(t, pumpJob(t), func(t *testing.T, f *fleet) {
		f.stopCloud(false)
		f.stateMemory = 32 << 10
		f.startCloud()
		g := f.join("north")
		for i := range 1500 {
			if g.read(fmt.Sprint(i), 100+i); i%300 == 0 {
				f.pass(time.Minute)
			}
		}
		f.pass(3 * time.Minute)
		g.read("a>7", 1)
		f.await("SELECT result, links[1].gateway FROM pumps WHERE twin = 'a>7'", "107,north")
		f.pass(3 * time.Minute)
		f.expect("SELECT COUNT(*), SUM(CARDINALITY(links)), MAX(result) FROM pumps", "1502,1502,1599")
		f.expect("SELECT state_bytes > 2 * 32768 FROM _jobs", "true")
		if resident := f.cloudMetric("resident_state_bytes"); resident > 2*float64(f.stateMemory) {
			t.Errorf("%v bytes of state are in memory", resident)
		}
	})
}

func TestNoTwinVanishesWhileItsGatewayCatchesUp(t *testing.T) {
	simulate(t, pumpJob(t), func(t *testing.T, f *fleet) {
		const devices = 1500
		g := f.join("north")
		readAll := func() {
			for i := range devices {
				g.read(strings.Repeat(fmt.Sprintf("%x", sha512.Sum512([]byte(fmt.Sprint(i)))), 2)[:250], 100)
			}
		}
		readAll()
		f.await("SELECT COUNT(*) FROM pumps", fmt.Sprint(devices+1))
		g.wire.setRate(20_000)
		readAll()
		f.until(func() string {
			f.expect("SELECT COUNT(*) FROM pumps", fmt.Sprint(devices+1))
			return f.differs("SELECT SUM(shared) FROM pumps", fmt.Sprint(200*devices))
		})
	})
}

func TestTwinsOfAGatewayThatIsGoneExpireWhenTheirTimeCloses(t *testing.T) {
	const names = "SELECT twin FROM pumps"
	job := "SET 'retention' = '10 min';" + pumpJob(t, "CREATE MATERIALIZED VIEW census AS SELECT COUNT(*) AS n FROM $twins")
	simulate(t, job, func(t *testing.T, f *fleet) {
		north, removed, replaced := f.join("north"), f.join("removed"), f.join("replaced")
		north.read("a>b", 1)
		removed.read("b", 0)
		removed.read("lasting", 5)
		replaced.read("c", 0)
		f.await(names, "a>b; b; c; lasting; plant")
		removed.stop()
		replaced.stop()
		f.pass(2 * time.Hour)
		f.expect(names, "a>b; b; c; lasting; plant") // they may only be offline

		f.must(f.cloud.RemoveGateway(t.Context(), "removed"))
		token, err := f.cloud.ReplaceGateway(t.Context(), cloud.Replacement{Name: "replaced", Force: true})
		f.must(err)
		f.hardware("replaced", token).start()
		f.stopCloud(true)
		f.startCloud()
		f.pass(time.Hour)
		f.expect("SELECT twin, CARDINALITY(links) FROM pumps", "a>b,0; lasting,0; plant,2")
		f.expect("SELECT n FROM census", "3")
	})
}

func TestTwinsGoOnFromABackup(t *testing.T) {
	simulate(t, pumpJob(t), func(t *testing.T, f *fleet) {
		north, south := f.join("north"), f.join("south")
		north.read("a>b", 5)
		south.read("b>a", 7)
		south.read("c", 0)
		f.await(allPumps, "a>b,north,5,7,true; b>a,south,7,7,true; c,south,0,0,true; plant,,,7,true")
		file := f.backup()
		south.read("b>a", 20)
		north.read("d>a>b", 2)
		const later = "a>b,north,5,27,true; b>a,south,27,27,true; d>a>b,north,2,27,true; plant,,,27,true"
		f.await(allPumps, later)
		f.restoreFile(file)
		f.settle(allPumps, later)
		north.read("a>b", 30)
		f.await(allPumps, "a>b,north,35,35,true; b>a,south,27,35,true; d>a>b,north,2,35,true; plant,,,35,true")
	})
}

func TestTwinsAndTheirRepliesOutliveTheirNode(t *testing.T) {
	job := pumpJob(t, strings.TrimSuffix(replyTable(", twin STRING, PRIMARY KEY (addressee, twin) NOT ENFORCED", ""), ";\n"),
		"INSERT INTO orders SELECT gateway, `result`, twin FROM $twins WHERE twin = 'a>b'")
	simulateCluster(t, 1, 2, job, func(t *testing.T, c *cluster) {
		north, south := c.joinAll("north", "partials"), c.joinAll("south", "rows")
		north.read("a>b", 5)
		north.awaitReplies("5")
		want := "5"
		for i, task := range []string{"views-0", "views-1"} {
			victim := c.owner(task)
			c.useOther(victim)
			south.read("b>a", 10)
			c.pass(5 * time.Second)
			victim.kill()
			c.onEach(allPumps+" WHERE twin <> 'plant'", fmt.Sprintf("a>b,north,5,%d,true; b>a,south,%[1]d,%[1]d,true", 10*(i+1)))
			want += fmt.Sprint("; ", 10*(i+1))
			north.awaitReplies(want)
			c.add(victim.name, victim.ip, victim.disk)
		}
	})
}
