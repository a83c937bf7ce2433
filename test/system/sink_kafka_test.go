package system

import (
	"context"
	"encoding/json"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/connectors/connectortest"
	"github.com/blinklist/blinklist/connectors/kafka"
)

// kafkaServer is one fake broker, which tells its clients to come through a relay.
type kafkaServer struct {
	*kfake.Cluster
	*relay
	direct string
}

type advertising struct {
	net.Listener
	address net.Addr
}

func (l advertising) Addr() net.Addr { return l.address }

func startKafka(t *testing.T) kafkaServer {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	k := kafkaServer{relay: startRelay(t, listener.Addr().String()), direct: listener.Addr().String()}
	address, err := net.ResolveTCPAddr("tcp", k.address)
	must(t, err)
	k.Cluster, err = kfake.NewCluster(kfake.NumBrokers(1), kfake.ListenFn(func(string, string) (net.Listener, error) { return advertising{listener, address}, nil }))
	must(t, err)
	t.Cleanup(k.Close)
	return k
}

// client passes by the relay.
func (k kafkaServer) client(t *testing.T, options ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(k.direct), kgo.Dialer(func(ctx context.Context, network, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, network, k.direct)
	}))...)
	must(t, err)
	t.Cleanup(client.Close)
	return client
}

// interruptAt loses the answer to the next request with this key.
func (k kafkaServer) interruptAt(key int) (<-chan struct{}, func()) {
	reached := make(chan struct{})
	k.ControlKey(int16(key), func(kmsg.Request) (kmsg.Response, error, bool) {
		k.DropControl()
		lost, _ := k.interrupt(1)
		go func() {
			<-lost
			close(reached)
		}()
		return nil, nil, false
	})
	return reached, func() { k.setDown(false) }
}

func (k kafkaServer) target(t *testing.T, name string, keyed bool) connectortest.Target {
	must(t, k.CreateTopic(name, 3, map[string]string{"max.message.bytes": "50000"}))
	client := k.client(t, kgo.ConsumeTopics(name), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.FetchMaxWait(50*time.Millisecond), kgo.KeepControlRecords())
	var readings []connectortest.Reading
	next := map[int32]int64{}
	behind := func(p *kfake.PartitionInfo) bool { return next[p.Partition] < p.HighWatermark }
	read := func() []connectortest.Reading {
		// Reading to the very end shows a repeat, or a transaction that was left open.
		ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
		defer cancel()
		for slices.ContainsFunc(k.PartitionInfos(name), behind) {
			fetches := client.PollFetches(ctx)
			must(t, fetches.Err())
			for _, r := range fetches.Records() {
				if next[r.Partition] = r.Offset + 1; r.Attrs.IsControl() {
					continue
				}
				if keyed {
					var key struct{ Device string }
					must(t, json.Unmarshal(r.Key, &key))
					readings = slices.DeleteFunc(readings, func(old connectortest.Reading) bool { return old.Device == key.Device })
				}
				if r.Value != nil {
					var one inbox
					one.take(t, r.Value)
					readings = append(readings, one.read()...)
				}
			}
		}
		return readings
	}
	options := connectors.Options{"topic": name, "properties.bootstrap.servers": k.address, "value.format": "json"}
	return connectortest.Target{Options: options, Read: read, Unfit: strings.Repeat("x", 50_000)}
}

func TestSinkKafka(t *testing.T) {
	t.Parallel()
	for _, connector := range []connectors.Connector{kafka.Connector(), kafka.UpsertConnector()} {
		t.Run(connector.Name, func(t *testing.T) {
			t.Parallel()
			k := startKafka(t)
			exercise(t, destination{
				interrupt: k.interruptAt, steps: []int{int(kmsg.Produce), int(kmsg.TxnOffsetCommit), int(kmsg.EndTxn)},
				Destination: connectortest.Destination{Connector: connector, SetDown: k.setDown, Target: k.target},
			})
		})
	}
}
