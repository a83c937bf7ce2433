package kafka

import (
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/connectors/internal/brokertest"
)

var rows, write = brokertest.Rows, brokertest.Write

func (c cluster) open(pairs ...string) connectors.Sink {
	return brokertest.Open(c.t, Connector(), c.config(pairs...))
}

func (c cluster) expectIDs(want string) {
	c.t.Helper()
	var ids []string
	for _, r := range c.committed() {
		ids = append(ids, string(r.Headers[0].Value))
	}
	if got := strings.Join(ids, " "); got != want {
		c.t.Errorf("the topic has %q, want %q", got, want)
	}
}

func TestWriteThatFailsAtAnyStepCountsOnce(t *testing.T) {
	t.Parallel()
	for _, key := range []kmsg.Key{kmsg.AddPartitionsToTxn, kmsg.Produce, kmsg.AddOffsetsToTxn, kmsg.TxnOffsetCommit, kmsg.EndTxn} {
		t.Run(key.Name(), func(t *testing.T) {
			c := startCluster(t, 1)
			sink := c.open()
			must(t, write(t, sink, rows(1, "a")))
			c.Fault(kfake.Fault{Keys: []kmsg.Key{key}, Err: kerr.TransactionalIDAuthorizationFailed})
			wantError(t, write(t, sink, rows(2, "b", "c")), "topic a")
			must(t, write(t, sink, rows(2, "b", "c")))
			c.expectIDs("id1 id2 id3")
		})
	}
}

func TestFencedSinkRepeatsNothing(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 1)
	deposed, successor := c.open(), c.open()
	must(t, write(t, deposed, rows(1, "a")))
	must(t, write(t, successor, rows(2, "b")))
	wantError(t, write(t, deposed, rows(2, "b")), "topic a")
	must(t, write(t, deposed, rows(2, "b")))
	c.expectIDs("id1 id2")
}

func TestUnknownPositionStopsTheWrite(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 1)
	must(t, write(t, c.open(), rows(1, "a")))
	fault := c.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.OffsetFetch}, Topic: "a", Err: kerr.TopicAuthorizationFailed, Count: -1})
	wantError(t, write(t, c.open(), rows(1, "a")), "grant the rights")
	fault.Remove()
	c.expectIDs("id1")
}

func startSmallCluster(t *testing.T) cluster {
	c := startCluster(t, 1)
	must(t, c.DeleteTopic("a"))
	must(t, c.CreateTopic("a", 1, map[string]string{"max.message.bytes": "2000"}))
	return c
}

func TestRecordsAroundTheLimitAreWrittenOrRefused(t *testing.T) {
	t.Parallel()
	c := startSmallCluster(t)
	var devices []string
	for size := 1760; size < 2010; size += 5 {
		devices = append(devices, strings.Repeat("x", size))
	}
	var counts []int
	for range 2 { // the second finds the write committed
		refused, err := c.open("properties.compression.type", "none").Write(t.Context(), rows(1, devices...))
		must(t, err)
		counts = append(counts, len(refused))
	}
	if written := len(c.committed()); written == 0 || written+counts[0] != len(devices) || counts[0] == 0 || counts[1] != counts[0] {
		t.Errorf("of %d rows, %d were written and %v refused", len(devices), written, counts)
	}
}

func TestLimitThatCannotBeAskedForIsAdvised(t *testing.T) {
	t.Parallel()
	c := startSmallCluster(t)
	c.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.DescribeConfigs}, Err: kerr.TopicAuthorizationFailed, Count: -1})
	both := rows(1, "a", strings.Repeat("x", 3000))
	wantError(t, write(t, c.open("properties.compression.type", "none"), both), sizeOption)
	if refused, err := c.open(sizeOption, "2000").Write(t.Context(), both); err != nil || len(refused) != 1 {
		t.Errorf("the write gave %v and the error %v", refused, err)
	}
	c.expectIDs("id1")
}

func TestKeys(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 1)
	must(t, write(t, c.open(), rows(1, "a")))
	must(t, write(t, c.open("key.fields", "v; device"), rows(2, `b"`)))
	must(t, write(t, c.open("key.fields", "device", "key.format", "raw"), rows(3, `c"`)))
	var keys []string
	for _, r := range c.committed() {
		keys = append(keys, string(r.Key))
	}
	if got, want := strings.Join(keys, "|"), `|{"v":2,"device":"b\""}|c"`; got != want {
		t.Errorf("the keys are %s, want %s", got, want)
	}
}

// A compacted topic fails the whole batch for a record with no key.
func TestUpsertWithANullRawKeyIsRefused(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 1)
	config, both := c.config("key.format", "raw"), rows(1, "a", "b")
	config.Columns[0].Key = true
	both[0].Values[0], both[0].Key, both[1].Key = nil, []byte(`{"device":null}`), []byte(`{"device":"b"}`)
	refused, err := brokertest.Open(t, UpsertConnector(), config).Write(t.Context(), both)
	if must(t, err); len(refused) != 1 || refused[0].Row != 0 {
		t.Errorf("refused: %v", refused)
	}
	c.expectIDs("id2")
}

func TestWithoutTransactionsNothingIsLeftBehind(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 1)
	passing := c.config()
	passing.Identity = ""
	must(t, write(t, brokertest.Open(t, Connector(), passing), rows(1, "a")))
	must(t, write(t, c.open(guaranteeOption, "at-least-once"), rows(1, "a")))
	c.expectIDs("id1 id1")
	admin := kadm.NewClient(c.client())
	groups, err := admin.ListGroups(t.Context())
	must(t, err)
	transactions, err := admin.ListTransactions(t.Context(), nil, nil)
	if must(t, err); len(groups)+len(transactions) > 0 {
		t.Errorf("there are the groups %v and the transactions %v", groups, transactions)
	}
}

func TestTopicThatIsMissingOrNew(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 1)
	sink := c.open()
	must(t, write(t, sink, rows(1, "a")))
	must(t, c.DeleteTopic("a"))
	wantError(t, write(t, c.open(), rows(2, "b")), "create the topic")
	must(t, c.CreateTopic("a", 1, nil))
	if write(t, sink, rows(2, "b")) != nil {
		must(t, write(t, sink, rows(2, "b")))
	}
	c.expectIDs("id2")
}

// The user has just the rights that the manual lists.
func TestSASLOverTLS(t *testing.T) {
	t.Parallel()
	security, file := brokertest.TLS(t)
	var rights []kfake.ACL
	allow := func(resource kmsg.ACLResourceType, prefix string, operation kmsg.ACLOperation) {
		rights = append(rights, kfake.ACL{Resource: resource, Name: prefix, Pattern: kmsg.ACLResourcePatternTypePrefixed, Operation: operation, Allow: true})
	}
	allow(kmsg.ACLResourceTypeTopic, "a", kmsg.ACLOperationWrite)
	allow(kmsg.ACLResourceTypeTopic, "a", kmsg.ACLOperationRead)
	allow(kmsg.ACLResourceTypeTransactionalId, "blinklist-", kmsg.ACLOperationWrite)
	allow(kmsg.ACLResourceTypeGroup, "blinklist-", kmsg.ACLOperationRead)
	const password = brokertest.Secret + `"; x`
	for _, mechanism := range []string{"PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"} {
		c := startCluster(t, 1, kfake.NumBrokers(1), kfake.TLS(security), kfake.EnableSASL(), kfake.EnableACLs(), kfake.User(mechanism, "u", password, rights...))
		with := func(more ...string) []string {
			return append([]string{protocolOption, "SASL_SSL", mechanismOption, mechanism, trustFileOption, file, keyFileOption, file,
				jaasOption, fmt.Sprintf("org.apache.kafka.LoginModule required username='u' password=%q;", password)}, more...)
		}
		must(t, write(t, c.open(with()...), rows(1, "a")))
		c.read(c.config(with()...)).Expect(`{"device":"a","v":1}`, "")
		if mechanism == "PLAIN" {
			wantError(t, write(t, c.open(with(passwordOption, brokertest.Secret)...), rows(2, "a")), "password")
			wantError(t, write(t, c.open(with(trustFileOption, "")...), rows(2, "a")), trustFileOption)
			wantError(t, write(t, c.open(with("sink.transactional-id-prefix", "other")...), rows(2, "a")), "grant the rights")
		}
	}
}

func TestSinkOptionsThatDoNotFit(t *testing.T) {
	for words, pairs := range map[string][]string{
		"one topic":           {"topic", "a;b"},
		"no column":           {"key.fields", "device,v"},
		"needs 'key.fields'":  {"key.format", "json"},
		"one STRING column":   {"key.fields", "v", "key.format", "raw"},
		"with SASL":           {jaasOption, `x required username="u" password="s3cret";`},
		"with SSL":            {protocolOption, "SASL_PLAINTEXT", trustFileOption, "ca.pem", userOption, "u", passwordOption, "s3cret"},
		"SASL needs 'propert": {protocolOption, "SASL_SSL"},
	} {
		_, err := guarantee(configOf(t, pairs...))
		wantError(t, err, words)
	}
	wantError(t, checkServers("SASL_SSL://u:s3cret@host:9092"), "no scheme")
	wantError(t, checkJAAS("s3cret"), "username=")
}
