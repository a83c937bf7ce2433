package kafka

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/connectors/connectortest"
	"github.com/blinklist/blinklist/connectors/internal/brokertest"
)

func TestSource(t *testing.T) {
	t.Parallel()
	connectortest.TestSource(t, Connector().Source, func(t *testing.T) connectortest.Sender {
		t.Parallel()
		c, line := startCluster(t, 3), new(brokertest.Line)
		config := c.config(groupOption, "g")
		config.Dial = line.Dial
		return connectortest.Sender{Config: config, Send: func(payloads ...string) { c.send("a", 1, payloads...) }, Down: line.Down, Up: line.Up}
	})
}

func TestOnlyCommittedValuesAreRead(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 2)
	r, producer := c.read(c.config()), c.client(kgo.TransactionalID("x"))
	begin := func(values ...string) {
		must(t, producer.BeginTransaction())
		must(t, producer.ProduceSync(t.Context(), records("a", 0, values...)...).FirstErr())
	}
	begin("kept")
	c.send("a", 0, "behind")
	r.Await(connectors.Subscribed).Probe()
	for range 2 {
		c.send("a", 1, "beside")
		if e := r.Await(connectors.Received, connectors.Probed); len(e.Messages) != 1 || string(e.Messages[0].Payload) != "beside" {
			t.Fatalf("while a transaction holds records back, there came %+v", e)
		}
	}
	must(t, producer.EndTransaction(t.Context(), kgo.TryCommit))
	r.Await(connectors.Probed)
	c.produce(&kgo.Record{Topic: "a", Key: []byte("tombstone")})
	begin("aborted")
	must(t, producer.EndTransaction(t.Context(), kgo.TryAbort))
	r.Expect("beside beside kept behind", "")

	// The position is past all that, so its deletion is no loss.
	r.Stop()
	must(t, c.DeleteRecords("a", 0, c.PartitionInfo("a", 0).HighWatermark))
	c.read(r.Config).Expect("", "")
}

// A broker sends no batch if its tiered storage is slow, and also if compaction has removed a partition's last offsets.
func TestEmptyAnswersAreTakenForCompactionOnlyIfTheyLast(t *testing.T) {
	t.Parallel()
	for empty, want := range map[int]string{3: "x", math.MaxInt: ""} {
		c := startCluster(t, 1)
		c.send("a", 0, "x")
		c.ControlKey(int16(kmsg.Fetch), func(request kmsg.Request) (kmsg.Response, error, bool) {
			c.KeepControl()
			if empty--; empty < 0 {
				return nil, nil, false
			}
			topic, response := request.(*kmsg.FetchRequest).Topics[0], request.ResponseKind().(*kmsg.FetchResponse)
			answer := kmsg.NewFetchResponseTopicPartition()
			answer.HighWatermark, answer.LastStableOffset = 1, 1
			response.Topics = []kmsg.FetchResponseTopic{{Topic: topic.Topic, TopicID: topic.TopicID, Partitions: []kmsg.FetchResponseTopicPartition{answer}}}
			return response, nil, true
		})
		c.read(c.config()).Expect(want, "")
	}
}

func TestTopicThatIsLeftOutForAWhileIsNotCountedAgain(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 1)
	must(t, c.CreateTopic("b", 1, nil))
	var state []byte
	for i, topic := range []string{"a", "b", "a"} {
		c.send(topic, 0, fmt.Sprint(i))
		config := c.config("topic", topic)
		config.State = state
		r := c.read(config)
		r.Expect(fmt.Sprint(i), "")
		r.Stop()
		state = r.Config.State
	}
}

func TestStartupModes(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 1)
	for i := range int64(4) {
		c.produce(&kgo.Record{Topic: "a", Value: fmt.Append(nil, i), Timestamp: time.UnixMilli(4e12 + i)})
	}
	var offsets kadm.Offsets
	offsets.AddOffset("a", 0, 1, -1)
	must(t, kadm.NewClient(c.client()).CommitAllOffsets(t.Context(), "old", offsets))
	cases := []struct {
		want  string
		pairs []string
	}{
		{"0 1 2 3", nil},
		{"0 1 2 3", []string{modeOption, "earliest-offset", groupOption, "old"}},
		{"", []string{modeOption, "latest-offset"}},
		{"1 2 3", []string{groupOption, "old"}},
		{"0 1 2 3", []string{groupOption, "new"}},
		{"", []string{groupOption, "new", resetOption, "latest"}},
		{"2 3", []string{modeOption, "timestamp", timestampOption, "4000000000002"}},
		{"3", []string{modeOption, "specific-offsets", offsetsOption, "partition:0,offset:3"}},
	}
	var stopped []connectors.Config
	for _, x := range cases {
		config := c.config(x.pairs...)
		config.Identity = "" // so that it moves no group
		r := c.read(config)
		r.Expect(x.want, "")
		r.Stop()
		stopped = append(stopped, r.Config)
	}
	wantError(t, c.read(c.config(groupOption, "new", resetOption, "none")).Await(connectors.Disconnected).Err, "has no offset")
	c.send("a", 0, "later")
	for _, config := range stopped {
		c.read(config).Expect("later", "")
	}
}

func TestGroupShowsThePositionAndDoesNotSetIt(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 1)
	r := c.read(c.config(groupOption, "g"))
	r.Expect("", "")
	before := r.Config
	c.send("a", 0, "x", "y")
	r.Expect("x y", "")
	r.Stop()
	offsets, err := kadm.NewClient(c.client()).FetchOffsets(t.Context(), "g")
	if must(t, err); offsets["a"][0].At != 2 {
		t.Errorf("the group has the offsets %v", offsets)
	}
	c.read(before).Expect("x y", "")
}

func TestNewTopicsAndPartitionsAreReadFromTheirStart(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 1)
	r := c.read(c.config("topic", "", "topic-pattern", "b.", modeOption, "latest-offset", discoveryOption, "100 ms"))
	r.Expect("", "")
	for _, topic := range []string{"ab1", "b1"} {
		must(t, c.CreateTopic(topic, 1, nil))
		c.send(topic, 0, topic)
	}
	if m := r.Await(connectors.Received).Messages[0]; string(m.Topic) != "b1" {
		t.Errorf("a message has the topic %s", m.Topic)
	}
	_, err := kadm.NewClient(c.client()).CreatePartitions(t.Context(), 1, "b1")
	must(t, err)
	c.send("b1", 1, "new")
	r.Await(connectors.Received)
	r.Expect("b1 new", "")

	must(t, c.DeleteTopic("b1"))
	r.Expect("", "topic b1 is gone")
	r.Stop()
	c.read(r.Config).Expect("", "")
}

func TestLeadersMove(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 1)
	r := c.read(c.config())
	for node := range int32(3) {
		must(t, c.MoveTopicPartition("a", 0, node))
		c.send("a", 0, "x")
		if e := r.Await(connectors.Received, connectors.Disconnected); e.Err != nil {
			t.Fatal(e.Err)
		}
	}
	r.Expect("x x x", "")
}

func TestLossesAreReported(t *testing.T) {
	t.Parallel()
	for name, versions := range map[string]*kversion.Versions{"latest": kversion.Stable(), "without topic IDs": kversion.V2_7_0()} {
		for _, restarts := range []bool{false, true} {
			t.Run(fmt.Sprint(name, "/restarts=", restarts), func(t *testing.T) {
				t.Parallel()
				c := startCluster(t, 1, kfake.MaxVersions(versions))
				r := c.read(c.config())
				expect := func(payloads, gap string) {
					if t.Helper(); restarts {
						r.Stop()
						r = c.read(r.Config)
					}
					r.Expect(payloads, gap)
				}
				c.send("a", 0, "0")
				r.Expect("0", "")
				c.send("a", 0, "1", "2", "3")
				must(t, c.DeleteRecords("a", 0, 3))
				expect("3", "offsets 1 to 2 of topic a")
				expect("", "")
				must(t, c.DeleteTopic("a"))
				must(t, c.CreateTopic("a", 1, nil))
				c.send("a", 0, "new")
				expect("new", "topic a")
			})
		}
	}
}

func TestBatchThatUnpacksToTooMuchIsSkipped(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 1)
	c.send("a", 0, "before")
	producer := c.client(kgo.ProducerBatchCompression(kgo.Lz4Compression()), kgo.ProducerBatchMaxBytes(mostBatchBytes+1000))
	must(t, producer.ProduceSync(t.Context(), &kgo.Record{Topic: "a", Value: make([]byte, mostBatchBytes)}).FirstErr())
	c.send("a", 0, "after")
	c.read(c.config()).Expect("before after", "offsets 1 to 1 of topic a, partition 0, were skipped")
}

func TestLongerTopicOfTheSameNameIsReadFromItsStart(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 1)
	c.send("a", 0, "old")
	r := c.read(c.config())
	r.Expect("old", "")
	must(t, c.DeleteTopic("a"))
	must(t, c.CreateTopic("a", 1, nil))
	c.send("a", 0, "x", "y")
	r.Expect("x y", "created anew")
}

// One partition has its hour in a few fetches, and another in one. A restart in their midst loses and repeats nothing.
func TestBacklogIsReadInTheOrderOfTime(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 4)
	var backlog []*kgo.Record
	var want []string
	for i := range int64(3600) {
		value := fmt.Sprintf("%04d%s", i, strings.Repeat(" ", 1000))
		partition := map[int64]int32{0: 1, 1: 2, 2: 2}[i%30]
		backlog, want = append(backlog, &kgo.Record{Topic: "a", Partition: partition, Value: []byte(value), Timestamp: time.Unix(4e9+i, 0)}), append(want, value)
	}
	producer := c.client(kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.ProducerBatchMaxBytes(50_000))
	must(t, producer.ProduceSync(t.Context(), backlog...).FirstErr())
	r := c.read(c.config())
	var got []string
	for range 3 {
		for _, m := range r.Await(connectors.Received).Messages {
			got = append(got, string(m.Payload))
		}
	}
	r.Stop()
	rest, gaps := c.read(r.Config).Drain()
	if len(rest) == 0 || gaps != "" || !slices.Equal(append(got, rest...), want) {
		t.Errorf("got %d and then %d messages, which are not those sent in their order; the gaps are %q", len(got), len(rest), gaps)
	}
}

func TestSourceOptionsThatDoNotFit(t *testing.T) {
	for words, pairs := range map[string][]string{
		"either 'topic' or":       {"topic-pattern", "a.*"},
		"needs the option 'prope": {modeOption, "group-offsets"},
		"= 'timestamp'":           {timestampOption, "1"},
		"a single 'topic'":        {"topic", "a;b", modeOption, "specific-offsets", offsetsOption, "partition:0,offset:1"},
	} {
		wantError(t, checkSource(configOf(t, pairs...)), words)
	}
	must(t, checkSource(configOf(t, "topic", "", "topic-pattern", "${SITE}.*", protocolOption, "${PROTOCOL}", jaasOption, "${LOGIN}")))
	must(t, checkSource(configOf(t, modeOption, "${MODE}", timestampOption, "1")))
	_, err := parsePosition([]byte(`{"version":2}`))
	wantError(t, err, "version 1")
}
