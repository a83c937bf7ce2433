package field

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"path"
	"reflect"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/blinklist/blinklist/cloud"
	"github.com/blinklist/blinklist/edge"
	"github.com/blinklist/blinklist/internal/disk"
	"github.com/blinklist/blinklist/internal/keyring"
	"github.com/blinklist/blinklist/internal/leaktest"
	"github.com/blinklist/blinklist/internal/mqtttest"
	"github.com/blinklist/blinklist/internal/streamlog"
)

const planted, noEncryption = "PLANTED-TEXT", "none\n"

// markedJob has the planted text itself, and keeps each reading's device.
var markedJob = "SET 'sync.interval' = '1 s';" + countAndSum + forwarded +
	"CREATE MATERIALIZED VIEW sums AS SELECT device, SUM(v) AS total FROM readings WHERE device <> '" + planted + "' GROUP BY device;"

func keyLine(digit string) string { return "ble1_" + strings.Repeat(digit, 64) + "\n" }

var firstKey, secondKey, gatewayKey = keyLine("1"), keyLine("2"), keyLine("3")

// keyFile returns the path of a new one, or "" for no keys.
func (f *fleet) keyFile(on disk.FS, keys string) string {
	if keys == "" {
		return ""
	}
	f.must(disk.Replace(on, "/etc/key", []byte(keys)))
	return "/etc/key"
}

// plant publishes n readings of 1 and a reject, all of which have the planted text.
func (g *gateway) plant(n int) {
	for range n {
		g.broker.Publish(reading(planted+"-device", g.now(), 1))
	}
	g.broker.Publish(mqtttest.Message{Topic: "in/x", Payload: []byte(planted)})
}

func (f *fleet) filesOf(folder *disk.Memory) map[string][]byte {
	files := map[string][]byte{}
	for name := range folder.Sizes() {
		if name != "/etc/key" {
			files[name], _ = folder.Read(name, 0)
		}
	}
	return files
}

func (f *fleet) streams() map[string][]byte {
	all := map[string][]byte{}
	names, err := f.store.Names(f.t.Context())
	f.must(err)
	for _, name := range names {
		stream, _ := f.store.Stream(f.t.Context(), name)
		for record, _ := stream.Next(f.t.Context(), "", 0); record.Sequence > 0; record, _ = stream.Next(f.t.Context(), "", record.Sequence) {
			all[name] = slices.Concat(all[name], []byte(record.Subject), record.Data)
		}
	}
	return all
}

// leaks names the places that show the planted text, a log's files by their folder.
func leaks(places map[string][]byte) string {
	found := map[string]bool{}
	for name, data := range places {
		if strings.HasSuffix(name, ".log") {
			name = path.Dir(name)
		}
		if leaktest.Shows(data, planted) {
			found[strings.TrimPrefix(name, "/data/")] = true
		}
	}
	return strings.Join(slices.Sorted(maps.Keys(found)), " ")
}

func (f *fleet) expectLeaks(places map[string][]byte, want string) {
	f.t.Helper()
	if got := leaks(places); got != want {
		f.t.Fatalf("the planted text is in %q, and was to be in %q", got, want)
	}
}

func (g *gateway) expectRefusal(keys string, words ...string) {
	g.t.Helper()
	g.keys = keys
	before := g.filesOf(g.disk)
	_, err := edge.Open(g.config())
	if !errors.Is(err, keyring.ErrKey) || !reflect.DeepEqual(before, g.filesOf(g.disk)) {
		g.t.Fatalf("the gateway was to refuse its keys and change nothing: %v", err)
	}
	g.contains("the error", err.Error(), words...)
}

func (f *fleet) expectCloudRefusal(keys string, words ...string) {
	f.t.Helper()
	machine, before := f.machine(), f.streams()
	_, err := cloud.Open(f.t.Context(), cloud.Config{Dir: "/cloud", Host: machine, Store: f.store, Log: f.logger("refused"),
		EncryptionKeyFile: f.keyFile(machine.Disk, keys)})
	if !errors.Is(err, keyring.ErrKey) || !f.store.Cluster && !reflect.DeepEqual(before, f.streams()) {
		f.t.Fatalf("the cloud was to refuse its keys and change nothing: %v", err)
	}
	f.contains("the error", err.Error(), words...)
}

func TestGatewayKeysComeChangeAndGo(t *testing.T) {
	simulate(t, markedJob, func(t *testing.T, f *fleet) {
		g := f.join("north", "site", planted)
		g.plant(20)
		f.await(totals, "20,20")
		g.stop()
		g.link(0, 0)
		g.start()
		g.plant(20)
		g.awaitAcks()
		g.cutPower()
		tear := func(data []byte) []byte { return append(data, "\xb1\x1cJ torn "+planted...) }
		g.damage("journal", tear)
		g.start() // which keeps a copy of that file
		g.plant(20)
		g.awaitAcks()
		g.cutPower()
		g.expectLeaks(g.filesOf(g.disk), "checkpoint.db damaged/journal identity identity.copy jobs jobs.copy journal outbox")
		g.expectRefusal(firstKey, "not encrypted", "add the line `none`")

		for _, keys := range [][2]string{{firstKey, noEncryption}, {secondKey, firstKey}} {
			g.keys = keys[0] + keys[1]
			g.start()
			g.plant(20)
			g.awaitAcks()
			g.cutPower()
			g.expectLeaks(g.filesOf(g.disk), "")
			g.expectRefusal("", "--encryption-key-file")
			g.expectRefusal(keys[1], "which the key file lacks")
			g.keys = keys[0]
			g.start()
			g.stop()
		}
		// With the record of the keys gone, the identity still tells.
		g.damage("encryption", zeros)
		g.damage("encryption.copy", zeros)
		g.expectRefusal(firstKey, "which the key file lacks")

		g.keys = noEncryption + secondKey
		g.start()
		g.stop()
		g.keys = ""
		g.link(1, 1)
		g.start()
		f.settle(totals, "100,100")
		f.expect("SELECT COUNT(*) FROM _rejects WHERE kind = 'damage' AND reason NOT LIKE '%no whole commit%'", "0")
	})
}

func TestChangeOfKeyCanFailAtEveryStep(t *testing.T) {
	simulate(t, markedJob, func(t *testing.T, f *fleet) {
		g := f.join("north")
		g.stop()
		g.link(0, 0)
		for range 2 {
			g.start()
			g.plant(5)
			g.awaitAcks()
			g.stop()
		}
		original := g.filesOf(g.disk)
		for step, finished := 0, false; !finished; step++ {
			g.disk = disk.NewMemory()
			for name, data := range original {
				g.must(disk.Replace(g.disk, name, data))
			}
			// Each rename fails in turn, for a full disk and then for a power cut. The first two note the keys.
			renames, failing := 0, 3+step/2
			var crashed *disk.Memory
			g.renaming = func(string) error {
				if renames++; renames != failing {
					return nil
				} else if step%2 == 1 {
					crashed = g.disk.CutPower(func(unsynced int) int { return unsynced / 2 })
				}
				return syscall.ENOSPC
			}
			opened, err := edge.Open(g.configWith(firstKey + noEncryption))
			if g.renaming, finished = nil, renames < failing; crashed != nil {
				g.disk = crashed
			} else if g.must(err); !finished {
				g.contains("the problems", strings.Join(opened.Status().Problems, "\n"), "not yet wholly under", "keep every line")
			}
			if !finished && (edge.CheckKeys(g.configWith(firstKey)) == nil || edge.CheckKeys(g.configWith("")) == nil) {
				t.Fatalf("after step %d, a line of the key file was not asked for", step)
			}
			for _, g.keys = range []string{firstKey + noEncryption, firstKey} {
				g.start()
				if s := g.edge.Status(); s.Tables[0].Messages != 12 || s.Rejects["damage"] > 0 || len(s.Problems) > 0 {
					t.Fatalf("after step %d: %+v", step, s)
				}
				g.stop()
			}
			g.expectLeaks(g.filesOf(g.disk), "")
		}
		g.link(1, 1)
		g.start()
		f.settle(totals, "10,10")
	})
}

// Only a gateway that runs can deliver its backlog, and so make room.
func TestFullDiskPutsOffAChangeOfKey(t *testing.T) {
	simulate(t, markedJob, func(t *testing.T, f *fleet) {
		g := f.prepare("north")
		g.keys = firstKey
		g.start()
		g.plant(5)
		f.await(totals, "5,5")
		// There is no room to note the new key, then none to rewrite the journal, and then none to note the key again.
		for i, step := range []struct{ full, problem string }{
			{"/encryption", "still writes with the key"}, {"/journal/", "not yet wholly under"}, {"/encryption", "not yet wholly under"},
		} {
			g.stop()
			g.keys = secondKey + firstKey
			g.renaming = func(path string) error {
				if strings.Contains(path, step.full) {
					return syscall.ENOSPC
				}
				return nil
			}
			g.start()
			g.contains("the problems", strings.Join(g.edge.Status().Problems, "\n"), step.problem, "keep every line")
			g.plant(5)
			f.await(totals, fmt.Sprint(10+5*i, ",", 10+5*i))
			if i == 0 { // nothing is under a key that the folder doesn't ask for
				g.stop()
				g.keys = firstKey
				g.start()
			}
		}
		g.stop()
		g.renaming = nil
		for _, g.keys = range []string{secondKey + firstKey, secondKey} {
			g.start()
			if s := g.edge.Status(); s.Tables[0].Messages != 24 || s.Rejects["damage"] > 0 || len(s.Problems) > 0 {
				t.Fatalf("got %+v", s)
			}
			g.stop()
		}
	})
}

func (g *gateway) configWith(keys string) edge.Config {
	g.keys = keys
	return g.config()
}

func TestEncryptedGatewayStaysExactAndFindsDamage(t *testing.T) {
	simulate(t, markedJob, func(t *testing.T, f *fleet) {
		g := f.prepare("north")
		g.keys = gatewayKey
		g.start()
		for range 12 {
			g.plant(25)
			f.pass(time.Duration(f.random.IntN(2500)) * time.Millisecond)
			g.cutPower()
			g.start()
		}
		f.settle(totals, "300,300")
		g.stop()
		g.damage("checkpoint.db", flipMiddle)
		g.damage("identity", flipMiddle)
		g.start()
		g.plant(1)
		f.settle(totals, "301,301")
		f.contains("the rejects", f.query("SELECT reason FROM _rejects WHERE kind = 'damage'"), "checkpoint was unreadable", "written anew from the other")
		g.expectLeaks(g.filesOf(g.disk), "")
	})
}

func TestCloudKeysComeAndChange(t *testing.T) {
	simulate(t, markedJob, func(t *testing.T, f *fleet) {
		g := f.prepare("north")
		g.keys = gatewayKey
		g.start()
		g.plant(10)
		f.await(totals, "10,10")
		f.expectLeaks(map[string][]byte{"backup": f.backup()}, "backup")
		f.stopCloud(false)
		f.contains("the leaks", leaks(f.streams()), "catalog", "intake", "state")
		f.expectCloudRefusal(firstKey, "add the line `none`")

		for i, keys := range [][2]string{{firstKey, noEncryption}, {secondKey, firstKey}} {
			f.cloudKeys = keys[0] + keys[1]
			f.startCloud()
			g.plant(10)
			f.await(totals, fmt.Sprint(20+20*i, ",", 20+20*i))
			file := f.backup()
			f.stopCloud(true)
			f.expectCloudRefusal("")
			f.expectCloudRefusal(keys[0])
			f.expectCloudRefusal(keys[1], "which the key file lacks")

			summary, err := cloud.CheckBackup(bytes.NewReader(file))
			f.must(err)
			f.cloudKeys, f.store = keys[1], &streamlog.Memory{}
			if err := f.restoreInto(f.store, file); !errors.Is(err, keyring.ErrKey) || !strings.Contains(err.Error(), summary.EncryptionKey) || len(f.streams()) > 0 {
				t.Fatalf("a restore with the wrong key gave %v", err)
			}
			f.cloudKeys = keys[0]
			f.restoreFile(file)
			g.plant(10)
			f.await(totals, fmt.Sprint(30+20*i, ",", 30+20*i))
			f.stopCloud(false)
			f.expectLeaks(f.streams(), "")
			f.expectLeaks(map[string][]byte{"backup": file}, "")
		}
		f.startCloud()
		f.settle(totals, "50,50")
	})
}

func TestClusterChangesItsKeyWhileItRuns(t *testing.T) {
	simulateCluster(t, 1, 4, everyKind, func(t *testing.T, c *cluster) {
		x := c.traffic()
		x.run(3)
		c.expectCloudRefusal(firstKey+noEncryption, "is running", "first restart every node")
		for _, c.cloudKeys = range []string{noEncryption + firstKey, firstKey + noEncryption} {
			for _, n := range slices.Clone(c.nodes) {
				n.stop()
				c.add(n.name, n.ip, n.disk)
				x.run(2)
			}
		}
		c.expectCloudRefusal(secondKey+noEncryption, "which the key file lacks")
		c.expectCloudRefusal(secondKey+firstKey+noEncryption, "is running")
		x.expectExact()
	})
}

func TestCloudStopsAtARecordThatNoKeyVouchesFor(t *testing.T) {
	simulate(t, countAndSum, func(t *testing.T, f *fleet) {
		catalog, _ := f.store.Stream(t.Context(), "catalog")
		event, err := catalog.Last(t.Context(), "events")
		f.must(err)
		f.stopCloud(false)
		f.cloudKeys, f.store = firstKey, &streamlog.Memory{}
		f.startCloud()
		f.stopCloud(false)
		catalog, _ = f.store.Stream(t.Context(), "catalog")
		_, err = catalog.Append(t.Context(), "events", event.Data, streamlog.Anywhere)
		f.must(err)
		f.expectCloudRefusal(firstKey, "record 2 of the stream catalog", "not encrypted")
	})
}
