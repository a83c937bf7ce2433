//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/blinklist/blinklist/cloud"
	"github.com/blinklist/blinklist/connectors/standard"
	"github.com/blinklist/blinklist/flow"
	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/plan"
	"github.com/blinklist/blinklist/internal/trust"
	"github.com/blinklist/blinklist/offload"
)

// segmentTrades are in each segment, in parts of a real gateway's size.
const segmentTrades, partTrades = 4000, 1000

// ledgerCloud is a cloud in this process, as it needs the Go code, and the connection of its one gateway.
type ledgerCloud struct {
	*trial
	*cloud.Cloud
	gateway *lightGateway
	sender  *offload.Sender
	feed    offload.QueryID
	columns []column.Field
	// balances are what one trade at a time leaves in each table, and committed counts those that don't abort.
	balances  [2][]int64
	committed int
}

// runLedger returns the time and the CPU that the transfers take.
func (t *trial) runLedger(w transfers, schedule string) (took, cpu time.Duration, err error) {
	c := &ledgerCloud{trial: t, balances: [2][]int64{slices.Repeat([]int64{openingBalance}, int(w.keys)), slices.Repeat([]int64{openingBalance}, int(w.keys))}}
	c.Cloud, err = cloud.Open(t.ctx, cloud.Config{
		Dir: t.dir, Listen: "127.0.0.1:0", Connectors: standard.Connectors(), Log: slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelError})),
	})
	if err != nil {
		return 0, 0, err
	}
	var running sync.WaitGroup
	defer c.Close()
	defer running.Wait()
	defer t.cancel()
	running.Go(func() { _ = c.Serve(t.ctx) }) // its failure shows in the queries
	if err := c.connect(schedule, &running); err != nil {
		return 0, 0, err
	}
	key := int64(-1)
	if err := c.deliver(c.seal(int(w.keys), func() trade { key++; return trade{key, key, key, key, 0, 0} })); err != nil {
		return 0, 0, err
	}
	random := rand.New(rand.NewPCG(1, 1))
	segments := c.seal(w.count, func() trade { return c.expect(w.next(random)) })
	runtime.GC()
	began, before := time.Now(), processCPU()
	if err := c.deliver(segments); err != nil {
		return 0, 0, err
	}
	took, cpu = time.Since(began), processCPU()-before
	t.judge(c.check(w))
	return took, cpu, nil
}

func (c *ledgerCloud) connect(schedule string, running *sync.WaitGroup) error {
	job := flow.NewJob("ledger")
	job.Statement("SET 'ledger.schedule' = '" + schedule + "'")
	source := flow.Table{Name: "orders", Options: map[string]string{"connector": "mqtt", "url": "${MQTT_URL}", "topic": "orders", "format": "json"}}
	flow.Transact(flow.From[trade](job, source), trading, "trades")
	text, err := job.SQL()
	if err == nil {
		_, err = c.ApplyJob(c.ctx, job.Name(), text)
	}
	if err != nil {
		return err
	}
	planned, _ := plan.Compile(job.Name(), text) // SQL has done so
	feed := planned.Queries[0].Graph.Feeds[0]
	c.gateway, c.columns = &lightGateway{swarm: &swarm{}, key: trust.NewKey()}, feed.Shipped
	link, err := c.join()
	for c.feed == 0 && err == nil {
		var news offload.Message
		if news, err = link.Receive(); news.Jobs != nil {
			c.feed = news.Jobs.Jobs[0].Queries[feed.Name]
		}
	}
	if err == nil {
		c.gateway.swarm.quiet.Store(true)
		running.Go(func() { _ = c.gateway.listen(link) }) // a broken link fails the sender too
	}
	return err
}

func (c *ledgerCloud) join() (*offload.Link, error) {
	g := c.gateway
	token, err := c.Invite(c.ctx, cloud.Invitation{Name: "trader"})
	if err == nil {
		g.token, err = trust.ParseToken(token)
	}
	if err != nil {
		return nil, err
	}
	joining, joined := context.WithCancel(c.ctx)
	_, answer, err := g.ask(joining, c.Addr(), offload.Message{Join: &offload.Join{Secret: g.token.Secret}})
	if joined(); err != nil {
		return nil, err
	}
	g.certificate = answer.Joined.Certificate
	link, answer, err := g.ask(c.ctx, c.Addr(), offload.Message{Hello: &offload.Hello{Release: "bench"}})
	if err == nil {
		c.sender = link.Sender(offload.Bulk, answer.Welcome[offload.Bulk].Prefix)
	}
	return link, err
}

// seal returns the next segments of the gateway's chain.
func (c *ledgerCloud) seal(count int, next func() trade) (segments []offload.Envelope) {
	g, segment, rows := c.gateway, offload.Segment{}, column.NewBatch(c.columns)
	for n := 1; n <= count; n++ {
		t := next()
		for i, value := range []int64{t.Payer, t.Payee, t.Seller, t.Buyer, t.Price, t.Units} {
			rows.Columns[i].AppendInt(value)
		}
		if rows.Len++; n%partTrades == 0 || n == count {
			segment.Parts = append(segment.Parts, offload.Part{Query: c.feed, Cut: offload.Partials, Rows: rows.Encode()})
			rows.Reset()
		}
		if n%segmentTrades == 0 || n == count {
			frame, _ := segment.Encode(&g.swarm.framer) // it is far below the limit
			envelope := offload.Envelope{After: g.last, Frame: frame}
			segments, g.last, segment = append(segments, envelope), envelope.Position(), offload.Segment{}
		}
	}
	return segments
}

// deliver returns once the views have all that is sealed. They take only what has been synced.
func (c *ledgerCloud) deliver(segments []offload.Envelope) error {
	for _, envelope := range segments {
		if err := c.sender.Send(c.ctx, envelope); err != nil {
			return err
		}
	}
	return c.await(5*time.Millisecond, 5*patience, func() error { return c.answers("SELECT segments FROM _gateways", c.gateway.last.Number) })
}

func (c *ledgerCloud) answers(sql string, want any) error {
	var out strings.Builder
	err := c.Query(c.ctx, sql, "csv", &out)
	if _, got, _ := strings.Cut(out.String(), "\n"); err == nil && strings.TrimSpace(got) != fmt.Sprint(want) {
		return fmt.Errorf("%s gives %s, and not %v", sql, strings.TrimSpace(got), want)
	}
	return err
}

func (c *ledgerCloud) expect(t trade) trade {
	if money, units := c.balances[0], c.balances[1]; money[t.Payer] >= t.Price && units[t.Seller] >= t.Units {
		money[t.Payer], money[t.Payee] = money[t.Payer]-t.Price, money[t.Payee]+t.Price
		units[t.Seller], units[t.Buyer] = units[t.Seller]-t.Units, units[t.Buyer]+t.Units
		c.committed++
	}
	return t
}

// check holds the results and the tables to those of one trade at a time.
func (c *ledgerCloud) check(w transfers) error {
	err := c.answers("SELECT COUNT(*), COUNT(*) FILTER (WHERE committed) FROM trades WHERE event.price > 0", fmt.Sprint(w.count, ",", c.committed))
	for i, table := range []string{"accounts", "books"} {
		weighted := int64(0)
		for key, balance := range c.balances[i] {
			weighted += int64(key) * balance
		}
		err = errors.Join(err, c.answers("SELECT SUM(value), SUM(key * value) FROM "+table, fmt.Sprint(w.keys*openingBalance, ",", weighted)))
	}
	return err
}
