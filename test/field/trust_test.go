package field

import (
	"bytes"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/blinklist/blinklist/cloud"
	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/operator"
	"github.com/blinklist/blinklist/internal/plan"
	"github.com/blinklist/blinklist/internal/trust"
	"github.com/blinklist/blinklist/offload"
	"github.com/blinklist/blinklist/statecodec"
)

func (g *gateway) expectRefusedJoin(reason string) {
	g.t.Helper()
	g.boot()
	if err := g.end(); err == nil || !strings.Contains(err.Error(), reason) {
		g.t.Fatalf("the join ended with %v; want %q", err, reason)
	}
}

func TestJoinTokenWorksOnceAndNotForEver(t *testing.T) {
	simulate(t, countAndSum, func(t *testing.T, f *fleet) {
		north, late, replaced := f.join("north"), f.prepare("late"), f.prepare("twice")
		f.hardware("wiped", north.token).expectRefusedJoin("has been used")
		if _, err := f.cloud.Invite(t.Context(), cloud.Invitation{Name: "north"}); err == nil {
			t.Fatal("a gateway that has joined was invited again")
		}
		f.prepare("twice")
		replaced.expectRefusedJoin("replaced by a later invitation")
		north.stop()
		f.pass(25 * time.Hour)
		late.expectRefusedJoin("expired")
		f.expect("SELECT name, state FROM _gateways", "late,expired; north,offline; twice,expired")
		north.start() // its token is ignored now
	})
}

func TestJoinWhoseAnswerWasLostIsRepeated(t *testing.T) {
	simulate(t, countAndSum, func(t *testing.T, f *fleet) {
		g := f.prepare("north")
		g.boot()
		for f.query("SELECT state FROM _gateways") == "invited" {
			f.pass(time.Millisecond)
		}
		g.cutPower()
		if name := g.edge.Status().Name; name != "" {
			t.Fatal("the power was to fail before the answer came")
		}
		g.start()
		g.measure(1)
		f.await(totals, "1,1")
	})
}

func TestRemovedGatewayIsCutOffEvenIfItsNameIsUsedAgain(t *testing.T) {
	simulate(t, countAndSum, func(t *testing.T, f *fleet) {
		old := f.join("north")
		f.must(f.cloud.RemoveGateway(t.Context(), "north"))
		old.awaitProblem("it was removed")
		f.join("north").measure(1)
		old.measure(100)
		f.settle(totals, "1,1")
	})
}

// client speaks the protocol by hand.
type client struct {
	*fleet
	wire        *wire
	framer      statecodec.Framer
	token       trust.Token
	key         trust.Key
	certificate []byte
	transport   offload.Transport
}

type unmetered struct{}

func (unmetered) Send(int) bool { return true }
func (unmetered) Received(int)  {}

// simulateBoth runs a test once for each transport.
func simulateBoth(t *testing.T, job string, test func(*testing.T, *fleet, offload.Transport)) {
	for _, transport := range []offload.Transport{offload.QUIC, offload.TCP} {
		t.Run(string(transport), func(t *testing.T) {
			simulate(t, job, func(t *testing.T, f *fleet) { test(t, f, transport) })
		})
	}
}

func (f *fleet) client(name string) *client {
	token, err := trust.ParseToken(f.prepare(name).token)
	f.must(err)
	c := &client{fleet: f, wire: f.newWire(), token: token, key: trust.NewKey()}
	_, answer, err := c.ask(offload.Message{Join: &offload.Join{Secret: token.Secret}})
	f.must(err)
	c.certificate = answer.Joined.Certificate
	return c
}

func (c *client) ask(first offload.Message) (*offload.Link, offload.Message, error) {
	config, err := trust.ClientTLS(c.token.Authority, c.key, c.certificate, c.now())
	c.must(err)
	machine := (&gateway{fleet: c.fleet, wire: c.wire}).machine()
	dialer := offload.Dialer{Host: machine, TLS: config, Framer: &c.framer, Keepalive: 15 * time.Second, Meter: unmetered{}}
	var link *offload.Link
	if c.transport == offload.TCP {
		link, err = dialer.TCP(c.t.Context(), "cloud:7400")
	} else {
		link, err = dialer.QUIC(c.t.Context(), c.cloud.Addr())
	}
	c.must(err)
	c.t.Cleanup(func() { link.Close(nil) })
	c.must(link.Send(first))
	answer, err := link.Receive()
	return link, answer, err
}

var hello = offload.Message{Hello: &offload.Hello{}}

// send returns nil once a segment is confirmed, or the reason why it was not.
func (c *client) send(build func(offload.Position, offload.Job) offload.Envelope) error {
	link, welcome, err := c.ask(hello)
	c.must(err)
	defer link.Close(nil)
	news, err := link.Receive()
	c.must(err)
	envelope := build(welcome.Welcome[offload.Bulk].Last, news.Jobs.Jobs[0])
	_ = link.Sender(offload.Bulk, offload.Prefix{}).Send(c.t.Context(), envelope) // a refusal may come before it is all sent
	for news.Confirmed == nil && err == nil {
		news, err = link.Receive()
	}
	return err
}

func (c *client) encode(segment offload.Segment) []byte {
	frame, err := segment.Encode(&c.framer)
	c.must(err)
	return frame
}

func TestOnlyTheAuthoritysCertificatesAreAccepted(t *testing.T) {
	simulateBoth(t, countAndSum, func(t *testing.T, f *fleet, transport offload.Transport) {
		c := f.client("north")
		c.transport = transport
		c.certificate = nil // the right key, in a certificate that it signed itself
		if _, _, err := c.ask(hello); err == nil || !strings.Contains(err.Error(), "does not accept this gateway's certificate") {
			t.Fatalf("a self-signed certificate got: %v", err)
		}
	})
}

func TestBadSegmentsAreRefusedAndTheCloudStaysUp(t *testing.T) {
	simulateBoth(t, countAndSum, func(t *testing.T, f *fleet, transport offload.Transport) {
		c := f.client("faulty")
		c.transport = transport
		good := c.encode(offload.Segment{})
		roomy := statecodec.Format{Kind: 'S', Version: 1, MaxBytes: math.MaxInt32}
		for _, bad := range []struct {
			envelope offload.Envelope
			reason   string
		}{
			{offload.Envelope{Frame: flipMiddle(bytes.Clone(good))}, "damaged"},
			{offload.Envelope{Frame: make([]byte, offload.MaxSegmentBytes+1000)}, "over the limit"},
			{offload.Envelope{Frame: c.framer.Append(nil, roomy, make([]byte, 8<<20))}, "8388608 bytes is over the limit"},
			{offload.Envelope{Frame: c.framer.Append(nil, roomy, []byte{1, 1, 0, 0, 200})}, "cut short"},
			{offload.Envelope{Frame: c.framer.Append(nil, statecodec.Format{Kind: 'S', Version: 2}, nil)}, "newer release"},
			{offload.Envelope{After: offload.Position{Number: 5}, Frame: good}, "does not follow"},
			{offload.Envelope{Lane: offload.Priority, Frame: good}, "priority lane came in the bulk lane"},
		} {
			err := c.send(func(offload.Position, offload.Job) offload.Envelope { return bad.envelope })
			if refusal, refused := offload.Refused(err); !refused || !strings.Contains(string(refusal), bad.reason) {
				t.Fatalf("got %v; want a refusal with %q", err, bad.reason)
			}
		}
		f.await("SELECT gateway, kind, COUNT(*) FROM _rejects GROUP BY gateway, kind", "faulty,segment,7")
		f.join("north").measure(3)
		f.await(totals, "1,3")
	})
}

func TestGatewayCanWriteOnlyAsItself(t *testing.T) {
	const job = `CREATE TABLE readings (ts TIMESTAMP(3), gateway STRING METADATA, WATERMARK FOR ts AS ts)
WITH ('connector' = 'mqtt', 'url' = '${MQTT_URL}', 'topic' = 'in/#', 'format' = 'json');
CREATE MATERIALIZED VIEW counts AS SELECT gateway, COUNT(*) AS n
FROM TABLE(TUMBLE(TABLE readings, DESCRIPTOR(ts), INTERVAL '1' MINUTE)) GROUP BY gateway, window_start, window_end;
CREATE MATERIALIZED VIEW totals AS SELECT gateway, COUNT(*) AS n FROM readings GROUP BY gateway;
CREATE MATERIALIZED VIEW everything AS SELECT gateway, 1 AS n FROM readings;`
	simulate(t, job, func(t *testing.T, f *fleet) {
		c := f.client("south")
		planned, err := plan.Compile("job.sql", job)
		f.must(err)
		f.must(c.send(func(at offload.Position, job offload.Job) offload.Envelope {
			var segment offload.Segment
			for _, query := range planned.Queries {
				for _, name := range []string{"north", "south"} {
					rows, partial := column.NewBatch(query.Source.Columns), operator.NewPartial(query)
					rows.Columns[0].AppendInt(dawn.UnixMicro())
					rows.Columns[1].AppendString(name)
					rows.Len = 1
					partial.Push(rows, nil)
					partial.Flush(1<<10, func(pane int64, b *column.Batch) {
						segment.Parts = append(segment.Parts, offload.Part{Query: job.Queries[query.Name], Cut: offload.Partials, Pane: pane, Rows: b.Encode()})
					})
				}
			}
			segment.Progress = []offload.Progress{{Query: job.Queries["counts"], Watermark: dawn.Add(time.Minute).UnixMicro(), Before: math.MinInt64}}
			return offload.Envelope{After: at, Frame: c.encode(segment)}
		}))
		for range 2 {
			for _, view := range []string{"counts", "totals", "everything"} {
				f.await("SELECT * FROM "+view, "south,1")
			}
			f.expect("SELECT _missing FROM counts", "[south]") // its other part is parked
			f.expect("SELECT gateway, COUNT(*) FROM _rejects WHERE reason LIKE '%not that of the gateway%' GROUP BY gateway", "south,3")
			f.stopCloud(false)
			f.startCloud()
		}
	})
}
