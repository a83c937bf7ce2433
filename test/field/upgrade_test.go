package field

import (
	"bytes"
	"fmt"
	"syscall"
	"testing"
	"time"

	"github.com/blinklist/blinklist/cloud"
	"github.com/blinklist/blinklist/edge"
	"github.com/blinklist/blinklist/internal/netsim"
	"github.com/blinklist/blinklist/internal/streamlog"
	"github.com/blinklist/blinklist/offload"
)

func (u *upgradable) received() int { return int(u.wire.Usage().Down.Bytes) }

func TestUpgradeResumesThroughBreaksPowerCutsAndCloudRestarts(t *testing.T) {
	simulateBoth(t, countAndSum, func(t *testing.T, f *fleet, transport offload.Transport) {
		const size = 1_500_000
		signer := f.signer()
		u := f.upgradable("north", signer)
		u.wire.Change(func(c *netsim.Conditions) { c.NoUDP, c.NoTCP = transport == offload.TCP, transport == offload.QUIC })
		u.wire.setRate(25_000)
		u.powerOn().awaitAgents("v1.0.0,", u)
		f.publishRelease(signer, "v1.1.0", size)
		f.upgrade("v1.1.0")
		faults := []func(){
			func() { u.link(0, 0); u.awaitOffline(); u.link(1, 1) },
			func() { u.cutPower(); u.powerOn() },
			func() { f.stopCloud(true); f.startCloud() },
			func() { u.stop(); u.powerOn() },
		}
		for i, fault := range faults {
			u.runUntil("further", func() bool { return u.downloaded() > (i+1)*size/6 })
			u.measure(1)
			u.awaitAcks()
			fault()
		}
		f.awaitAgents("v1.1.0,done", u)
		f.settle(totals, "4,4")
		t.Logf("%d bytes came down for a release of %d", u.received(), size)
		if u.received() > size*13/10 || u.downloaded() != size {
			t.Fatalf("%d bytes came down and %d are kept, for a release of %d", u.received(), u.downloaded(), size)
		}

		// The owner's newer package wins, and the standing order doesn't take the gateway back.
		u.stop()
		u.installed = "v1.2.0"
		u.powerOn().awaitAgents("v1.2.0,skipped", u)
		if u.downloaded() != 0 {
			t.Fatal("the older download is still there")
		}
	})
}

func TestUpgradeGoesOnFromAnotherNode(t *testing.T) {
	simulateCluster(t, 1, 2, countAndSum, func(t *testing.T, c *cluster) {
		const size = 600_000
		signer := c.signer()
		u := c.upgradable("north", signer)
		u.addresses = nodeIPs
		u.wire.setRate(50_000)
		u.powerOn().awaitAgents("v1.0.0,", u)
		first := c.named(c.query("SELECT node FROM _gateways"))
		c.useOther(first)
		c.publishRelease(signer, "v1.1.0", size)
		c.upgrade("v1.1.0", "1")
		u.runUntil("halfway", func() bool { return u.downloaded() > size/2 })
		first.kill()
		c.awaitAgents("v1.1.0,done", u)
		c.await("SELECT state, upgraded FROM _upgrades", "all,1")
		if u.received() > size*14/10 {
			t.Fatalf("%d bytes came down for a release of %d", u.received(), size)
		}
	})
}

func TestUpgradeHoldsUpNoAlarm(t *testing.T) {
	simulateBoth(t, bulky, func(t *testing.T, f *fleet, transport offload.Transport) {
		signer := f.signer()
		u := f.upgradable("north", signer)
		u.wire.Change(func(c *netsim.Conditions) { c.NoUDP, c.NoTCP = transport == offload.TCP, transport == offload.QUIC })
		u.wire.setRate(8_000)
		u.powerOn().awaitAgents("v1.0.0,", u)
		f.publishRelease(signer, "v1.1.0", 1_000_000)
		f.upgrade("v1.1.0")
		for alarm := 1; alarm <= 5; alarm++ {
			u.runUntil("further", func() bool { return u.downloaded() > alarm*50_000 })
			u.measure(-1)
			f.pass(4 * time.Second)
			f.expect(alarmCount, fmt.Sprint(alarm))
		}
		// Results go first.
		f.pass(10 * time.Second)
		u.publishNoise(200_000)
		u.awaitStatus("behind", func(s edge.Status) bool { return s.BacklogBytes > 40_000 }) // the first segment may have next to none of it
		f.pass(3 * time.Second)
		before := u.downloaded()
		if f.pass(5 * time.Second); u.downloaded() != before || u.edge.Status().BacklogSegments == 0 {
			t.Fatalf("the download went from %d to %d bytes; %+v", before, u.downloaded(), u.edge.Status())
		}
	})
}

func TestUpgradeTakesAtMostHalfOfTheLinkBudget(t *testing.T) {
	long(t)
	simulate(t, countAndSum, func(t *testing.T, f *fleet) {
		signer := f.signer()
		u := f.upgradable("north", signer)
		u.settings = offload.Settings{LinkBytes: linkBudget, Keepalive: 20 * time.Minute}
		u.powerOn().awaitAgents("v1.0.0,", u)
		f.publishRelease(signer, "v1.1.0", 600_000)
		f.upgrade("v1.1.0")
		u.awaitRow("less than half of the link budget of 1.0 MB", "v1.0.0,waiting")
		u.measure(7)
		f.await(totals, "1,7")
		if used := u.billed(); used > linkBudget*52/100 {
			t.Fatalf("%d bytes are used", used)
		}
		f.superviseUntil(30*time.Hour, func() string {
			if !u.choice.OnTrial {
				return "no trial has begun: " + f.query("SELECT * FROM _agents")
			}
			return ""
		}, u)
	})
}

func TestUpgradeGivesWayOnTheDisk(t *testing.T) {
	simulate(t, bulky, func(t *testing.T, f *fleet) {
		signer := f.signer()
		u := f.upgradable("north", signer)
		u.diskBytes = 4 << 20
		u.wire.setRate(50_000)
		u.powerOn().awaitAgents("v1.0.0,", u)
		f.publishRelease(signer, "v1.1.0", 1_200_000)
		f.upgrade("v1.1.0")
		u.awaitRow("half of the disk budget", "v1.0.0,waiting", "raise --disk")

		f.publishRelease(signer, "v1.2.0", 800_000)
		f.upgrade("v1.2.0")
		begun := func() bool { return u.downloaded() > 100_000 }
		u.runUntil("downloading", begun)
		if budget := u.edge.Status().DiskBudgetBytes; budget > u.diskBytes-1_600_000 {
			t.Fatalf("the journal and the backlog may still take %d bytes", budget)
		}
		rows, _ := u.pileUp(700_000/rowBytes, rowBytes)
		if u.downloaded() != 0 {
			t.Fatal("the download has not made room for the backlog")
		}
		u.link(1, 1)
		u.runUntil("downloading again", begun)

		u.disk.Fail(syscall.ENOSPC, nil)
		u.measure(-1)
		u.runUntil("rid of the download", func() bool { return u.downloaded() == 0 })
		u.disk.Fail(nil, nil)
		f.awaitAgents("v1.2.0,done", u)
		f.expect(alarmCount, "1")
		f.expect(bulkyRows, rows)
	})
}

func TestUpgradeGivesWayOnTheDiskWhileItWaitsForResults(t *testing.T) {
	for name, crowd := range map[string]func(*upgradable){
		"backlog": func(u *upgradable) { u.publishNoise(700_000) },
		"full disk": func(u *upgradable) {
			u.disk.Fail(syscall.ENOSPC, nil)
			u.measure(-1)
		},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, bulky, func(t *testing.T, f *fleet) {
				signer := f.signer()
				u := f.upgradable("north", signer)
				u.diskBytes = 4 << 20
				u.wire.setRate(2_000)
				u.powerOn().awaitAgents("v1.0.0,", u)
				f.publishRelease(signer, "v1.1.0", 800_000)
				f.upgrade("v1.1.0")
				u.runUntil("downloading", func() bool { return u.downloaded() > 20_000 })
				u.publishNoise(200_000)
				if f.pass(20 * time.Second); u.downloaded() == 0 {
					t.Fatal("the download has gone, though there is room for it")
				}
				crowd(u)
				if f.pass(10 * time.Second); u.downloaded() != 0 {
					t.Fatal("the download has not made room")
				}
				u.disk.Fail(nil, nil)
				u.wire.setRate(100_000)
				f.awaitAgents("v1.1.0,done", u)
			})
		})
	}
}

func TestGatewaysRunOnlyWhatTheirOwnersKeyAllows(t *testing.T) {
	simulate(t, countAndSum, func(t *testing.T, f *fleet) {
		signer, thief := f.signer(), f.signer()
		f.join("closed")
		u := f.upgradable("north", signer).powerOn()
		u.awaitRow("v1.0.0")
		f.expect("SELECT state, reason FROM _agents WHERE gateway = 'closed'", "unable,its owner has given it no --upgrade-key")

		file := f.publishRelease(thief, "v6.6.6", 100_000)
		f.upgrade("v6.6.6")
		u.awaitRow("v1.0.0,failed", thief.Key().String(), "no --upgrade-key of this gateway")
		u.awaitProblem("upgrade: the release was refused")
		for _, at := range []int{200, len(file) - 1} {
			file[at] ^= 1
			if _, err := f.cloud.UploadRelease(t.Context(), file); err == nil {
				t.Fatal("the cloud took a file that was changed at byte", at)
			}
			file[at] ^= 1
		}

		f.publishRelease(signer, "v0.9.0", 100_000)
		f.upgrade("v0.9.0")
		u.awaitRow("v1.0.0,skipped", "not newer than v1.0.0", "--downgrade-from")
		if u.downloaded() > 0 || u.trials > 0 {
			t.Fatal("it has fetched a release that it must not run")
		}
		f.publishRelease(signer, "v0.8.0", 100_000, "v1.0.0")
		f.upgrade("v0.8.0")
		u.awaitRow("v0.8.0,done")
		u.cutPower()
		if u.powerOn(); u.choice.Version != "v0.8.0" {
			t.Fatal("after a power cut it runs", u.choice.Version)
		}

		// The signature is checked at each start.
		u.stop()
		u.disk.Flip(u.choice.Path, 12345)
		u.powerOn()
		u.awaitRow("v1.0.0,failed", "not those that were signed")
	})
}

func TestOutageInATrialIsNoVerdict(t *testing.T) {
	simulate(t, countAndSum, func(t *testing.T, f *fleet) {
		signer := f.signer()
		u := f.upgradable("north", signer).powerOn()
		f.publishRelease(signer, "v1.1.0", 10_000)
		f.upgrade("v1.1.0")
		u.runUntil("on trial", func() bool { return u.choice.OnTrial })
		u.link(0, 0)
		u.measure(1, 2)
		u.runFor(3 * trialTime)
		if u.choice.Version != "v1.0.0" || u.trials != 1 {
			t.Fatalf("with no link it runs %s, after %d trials", u.choice.Version, u.trials)
		}
		u.link(1, 1)
		f.awaitAgents("v1.1.0,done", u)
		f.settle(totals, "2,3")
	})
}

func TestLongOutageOfTheBrokerFailsNoTrial(t *testing.T) {
	simulate(t, countAndSum, func(t *testing.T, f *fleet) {
		signer := f.signer()
		u := f.upgradable("north", signer)
		u.broker.SetDown(true)
		u.powerOn()
		f.publishRelease(signer, "v1.1.0", 10_000)
		f.upgrade("v1.1.0")
		end := time.Now().Add(200 * time.Minute)
		f.superviseUntil(4*time.Hour, func() string {
			if time.Now().Before(end) {
				return "the outage lasts"
			}
			return ""
		}, u)
		// It has been tried, as it might have been the cure.
		if f.expect(agents, "v1.0.0,waiting"); u.trials != 2 {
			t.Fatalf("there were %d trials", u.trials)
		}
		u.broker.SetDown(false)
		f.awaitAgents("v1.1.0,done", u)
	})
}

func TestTrialsAreCountedThroughPowerCuts(t *testing.T) {
	simulate(t, countAndSum, func(t *testing.T, f *fleet) {
		signer := f.signer()
		u := f.upgradable("north", signer).powerOn()
		f.publishRelease(signer, "v1.1.0", 10_000)
		f.upgrade("v1.1.0")
		for range 3 {
			u.runUntil("on trial", func() bool { return u.choice.OnTrial })
			u.measure(1)
			u.awaitAcks()
			u.cutPower()
			u.powerOn()
		}
		f.awaitAgents("v1.0.0,failed", u)
		f.contains("the reason", f.query("SELECT reason FROM _agents"), "v1.1.0", "lost power", "3 attempts")
		u.cutPower()
		if u.powerOn().runFor(5 * time.Minute); u.trials != 3 || u.downloaded() != 0 {
			t.Fatalf("there were %d trials, and %d bytes are kept", u.trials, u.downloaded())
		}
		f.upgrade("v1.1.0")
		f.awaitAgents("v1.1.0,done", u)
		f.settle(totals, "3,3")
	})
}

func TestUpgradeGoesInStagesAndStopsAtAFailure(t *testing.T) {
	simulate(t, countAndSum, func(t *testing.T, f *fleet) {
		signer := f.signer()
		all := []*upgradable{f.upgradable("a", signer, "ring", "0"), f.upgradable("b", signer), f.upgradable("c", signer)}
		for _, u := range all {
			u.crashes = "v1.1.0"
			u.powerOn()
		}
		f.awaitAgents("v1.0.0,; v1.0.0,; v1.0.0,", all...)
		f.publishRelease(signer, "v1.1.0", 10_000)
		f.upgrade("v1.1.0", "ring=0", "name:b")
		f.awaitAgents("v1.0.0,failed; v1.0.0,; v1.0.0,", all...)
		f.await("SELECT state, reason FROM _upgrades", "failed,it failed in stage 1, on a: v1.1.0: it ended with exit status 2")

		f.publishRelease(signer, "v1.2.0", 10_000)
		f.upgrade("v1.2.0", "ring=0", "name:b")
		f.awaitAgents("v1.2.0,done; v1.0.0,; v1.0.0,", all...)
		f.await("SELECT stage, soaking FROM _rollouts", "1,1")
		f.awaitAgents("v1.2.0,done; v1.2.0,done; v1.0.0,", all...)
		f.awaitAgents("v1.2.0,done; v1.2.0,done; v1.2.0,done", all...)

		// An abort takes back a gateway that is on trial, to the download before, and none that has passed.
		f.publishRelease(signer, "v1.3.0", 10_000)
		started, err := f.cloud.StartUpgrade(t.Context(), cloud.Upgrade{Version: "v1.3.0", Stages: []string{"name:a", "name:b"}, Soak: "manual"})
		f.must(err)
		f.awaitAgents("v1.3.0,done; v1.2.0,; v1.2.0,", all...)
		f.await("SELECT waits_for FROM _rollouts", "an operator to promote it")
		if err := f.cloud.RemoveRelease(t.Context(), "v1.3.0"); err == nil {
			t.Fatal("a release was removed while it is given out")
		}
		f.must(f.cloud.PromoteUpgrade(t.Context(), started.Number))
		f.awaitAgents("v1.3.0,done; v1.3.0,on trial; v1.2.0,", all...)
		f.must(f.cloud.AbortUpgrade(t.Context(), started.Number))
		f.awaitAgents("v1.3.0,; v1.2.0,; v1.2.0,", all...)
		f.expect("SELECT state, upgraded FROM _upgrades", "failed,0; replaced,2; aborted,1")
	})
}

func TestReleasesAreBoundedAndNotRestored(t *testing.T) {
	simulate(t, countAndSum, func(t *testing.T, f *fleet) {
		signer := f.signer()
		for i := range 24 {
			f.publishRelease(signer, fmt.Sprint("v1.0.", i), 1000)
		}
		for version, refusal := range map[string]string{"v2.0.0": "at most 24", "v1.0.0": "another binary"} {
			file, err := signer.Sign(buildOf(version), []byte("other"), nil)
			f.must(err)
			_, err = f.cloud.UploadRelease(t.Context(), file)
			f.contains("the refusal", fmt.Sprint(err), refusal)
		}
		f.must(f.cloud.RemoveRelease(t.Context(), "v1.0.0"))
		stream, err := f.store.Stream(t.Context(), "releases")
		f.must(err)
		subjects, err := stream.Subjects(t.Context())
		if f.must(err); len(subjects) != 23 {
			t.Fatalf("the store has %d binaries", len(subjects))
		}

		var backup bytes.Buffer
		f.must(f.cloud.Backup(t.Context(), &backup))
		f.stopCloud(false)
		f.store = &streamlog.Memory{}
		f.must(f.restoreInto(f.store, backup.Bytes()))
		f.startCloud()
		f.expect("SELECT COUNT(*) FROM _releases", "0")
	})
}
