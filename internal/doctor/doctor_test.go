package doctor

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/procfs"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/connectors/mqtt"
	"github.com/blinklist/blinklist/internal/mqtttest"
)

func expect(t *testing.T, got []Finding, wants ...string) {
	t.Helper()
	for _, want := range wants {
		level, text, _ := strings.Cut(want, ": ")
		found := false
		for _, f := range got {
			found = found || f.Level == Level(level) && strings.Contains(f.Text, text)
		}
		if !found {
			t.Errorf("no finding %q in %q", want, got)
		}
	}
}

func brokerAt(url, topic string) Broker {
	return Broker{Name: "t", Connector: mqtt.Connector(), Config: connectors.Config{Options: connectors.Options{"url": url, "topic": topic}, Dial: new(net.Dialer).DialContext}, Listen: 300 * time.Millisecond}
}

func TestQueueIsMeasuredOnARealBroker(t *testing.T) {
	rules := filepath.Join(t.TempDir(), "acl")
	if err := os.WriteFile(rules, []byte("topic readwrite in/#\n"), 0o644); err != nil {
		t.Fatal(err)
	}
	for setting, want := range map[string]string{
		"max_queued_messages 0": "ok: at least 10000", "max_queued_messages 1000": "failure: queues only 1000 messages",
		"acl_file " + rules: "warning: could not be tried",
	} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			expect(t, brokerAt(mqtttest.Mosquitto(t, setting).URL, "").Examine(t.Context(), true), want)
		})
	}
	expect(t, brokerAt("tcp://"+mqtttest.FreeAddress(t), "").Examine(t.Context(), true), "failure: can't connect")
}

func TestDevicesAtQoS0AreFound(t *testing.T) {
	url := mqtttest.Mosquitto(t).URL
	for qos, want := range []string{`failure: at QoS 0, as on "in/0"`, "ok: all at QoS 1"} {
		topic := fmt.Sprint("in/", qos)
		sink, err := mqtt.Connector().Sink.New(connectors.Config{Options: connectors.Options{"url": url, "topic": topic, "qos": fmt.Sprint(qos)}, Dial: new(net.Dialer).DialContext})
		if err != nil {
			t.Fatal(err)
		}
		ctx, stop := context.WithTimeout(t.Context(), time.Minute)
		stopped := make(chan struct{})
		go func() {
			for tick := time.Tick(time.Millisecond); ctx.Err() == nil; <-tick {
				_, _ = sink.Write(ctx, []connectors.Row{{Number: 1, Payload: []byte("1")}})
			}
			_ = sink.Close()
			close(stopped)
		}()
		found := brokerAt(url, topic).Examine(ctx, false)
		for ctx.Err() == nil && found[0].Level == Warning { // on a busy machine, none may have come in time
			found = brokerAt(url, topic).Examine(ctx, false)
		}
		stop()
		<-stopped
		expect(t, found, want)
	}
	expect(t, brokerAt(url, "quiet").Examine(t.Context(), false), "warning: no message came")
}

func TestQueueOfABrokerThatGoesByUserNamesIsLeftAlone(t *testing.T) {
	for _, value := range []string{"true", "1", "true # one session for each user"} {
		t.Run(value, func(t *testing.T) { leavesTheQueueAlone(t, "use_username_as_clientid "+value) })
	}
}

func leavesTheQueueAlone(t *testing.T, setting string) {
	url, nothing := mqtttest.Mosquitto(t, setting).URL, func(context.Context) error { return nil }
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	b, device := brokerAt(url, "in"), brokerAt(url, "in").Config
	b.Config.Options["username"], device.Options["username"] = "gateway", "device"
	b.MosquittoConfig = filepath.Join(t.TempDir(), "mosquitto.conf")
	must(os.WriteFile(b.MosquittoConfig, []byte(setting+"\nlistener 1884\nuse_username_as_clientid false"), 0o600))
	gateway, err := b.receive(t.Context(), b.config("gateway", "in", nil), nothing)
	must(err)
	sink, err := b.Connector.Sink.New(device)
	must(err)
	_, err = sink.Write(t.Context(), []connectors.Row{{Number: 1, Payload: []byte("1")}})
	must(errors.Join(err, sink.Close()))

	expect(t, b.Examine(t.Context(), false), "warning: use_username_as_clientid")
	must(os.WriteFile(b.MosquittoConfig, []byte("include_dir "+filepath.Join(t.TempDir(), "unreadable")), 0o600))
	expect(t, b.Examine(t.Context(), false), "warning: can't be told")
	gateway, err = b.receive(t.Context(), b.config("gateway", "in", gateway.state), nothing)
	if must(err); gateway.messages != 1 {
		t.Fatalf("the gateway's queue has %d messages", gateway.messages)
	}
}

func TestMosquittoConfiguration(t *testing.T) {
	for included, wants := range map[string][]string{
		"#persistence true": {"failure: set persistence true"},
		"persistence true\r\npersistent_client_expiration 1d": {"warning: autosave_interval 60", "warning: after 1d away"},
		"persistence 1 # on\nautosave_interval 60 # s":        {"ok: saves what"},
		"persistence true\nautosave_interval 60":              {"ok: saves what"},
	} {
		dir := t.TempDir()
		for name, text := range map[string]string{"main": "persistence false\ninclude_dir " + dir, "site.conf": included} {
			if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		expect(t, Mosquitto(filepath.Join(dir, "main")), wants...)
	}
}

func TestDisk(t *testing.T) {
	dir := t.TempDir()
	expect(t, Disk(filepath.Join(dir, "to", "be"), 1<<60), "warning: less than the budget")
	if left, _ := os.ReadDir(dir); len(left) > 0 {
		t.Errorf("it has left %v", left)
	}
	expect(t, Disk(os.DevNull, 1), "failure: can't be written")

	mounts := []*procfs.MountInfo{{MountPoint: "/", FSType: "overlay"}, {MountPoint: "/var", FSType: "tmpfs"}, {MountPoint: "/var/lib", FSType: "ext4"}}
	for dir, want := range map[string]string{"/variant": "[{disk warning it is on an overlay", "/var/library": "[{disk failure it is in memory", "/var/lib/data": "[]"} {
		f := &findings{area: "disk"}
		if f.checkMount(dir, mounts); !strings.HasPrefix(fmt.Sprint(f.all), want) {
			t.Errorf("%s: %v", dir, f.all)
		}
	}
}
