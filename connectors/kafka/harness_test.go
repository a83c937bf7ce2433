package kafka

import (
	"context"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/connectors/internal/brokertest"
)

var must, wantError = brokertest.Must, brokertest.WantError

type cluster struct {
	*kfake.Cluster
	t *testing.T
}

// startCluster starts one with the topic "a".
func startCluster(t *testing.T, partitions int32, options ...kfake.Opt) cluster {
	c, err := kfake.NewCluster(append(options, kfake.SeedTopics(partitions, "a"))...)
	must(t, err)
	t.Cleanup(c.Close)
	return cluster{c, t}
}

// config takes names and values of options. One that is empty is removed.
func (c cluster) config(pairs ...string) connectors.Config {
	return configOf(c.t, append([]string{serversOption, c.ListenAddrs()[0]}, pairs...)...)
}

func configOf(t *testing.T, pairs ...string) connectors.Config {
	options := connectors.Options{"topic": "a"}
	for i := 0; i < len(pairs); i += 2 {
		if options[pairs[i]] = pairs[i+1]; pairs[i+1] == "" {
			delete(options, pairs[i])
		}
	}
	return brokertest.Config(t, options)
}

func (c cluster) client(options ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(c.ListenAddrs()...), kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0))...)
	must(c.t, err)
	c.t.Cleanup(client.Close)
	return client
}

func records(topic string, partition int32, values ...string) (made []*kgo.Record) {
	for _, value := range values {
		made = append(made, &kgo.Record{Topic: topic, Partition: partition, Value: []byte(value)})
	}
	return made
}

func (c cluster) produce(records ...*kgo.Record) {
	c.t.Helper()
	must(c.t, c.client().ProduceSync(c.t.Context(), records...).FirstErr())
}

func (c cluster) send(topic string, partition int32, values ...string) {
	c.t.Helper()
	c.produce(records(topic, partition, values...)...)
}

func (c cluster) read(config connectors.Config) *brokertest.Reader {
	c.t.Helper()
	return brokertest.Read(c.t, Connector(), config)
}

// committed returns what the client's own consumer finds in the one partition of "a".
func (c cluster) committed() (found []*kgo.Record) {
	c.t.Helper()
	c.produce(&kgo.Record{Topic: "a", Key: []byte("end")})
	end := c.PartitionInfo("a", 0).HighWatermark - 1
	client := c.client(kgo.ConsumeTopics("a"), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.FetchMaxWait(100*time.Millisecond))
	ctx, cancel := context.WithTimeout(c.t.Context(), 30*time.Second)
	defer cancel()
	for ctx.Err() == nil {
		for _, r := range client.PollFetches(ctx).Records() {
			if r.Offset == end {
				return found
			} else if string(r.Key) != "end" {
				found = append(found, r)
			}
		}
	}
	c.t.Fatal("an open transaction holds the readers back")
	return nil
}
