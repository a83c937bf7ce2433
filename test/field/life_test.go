package field

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/blinklist/blinklist/cloud"
	"github.com/blinklist/blinklist/edge"
	"github.com/blinklist/blinklist/internal/disk"
	"github.com/blinklist/blinklist/internal/trust"
	"github.com/blinklist/blinklist/offload"
)

func TestReplacementKeepsThePlaceAndMarksTheGap(t *testing.T) {
	const job = "SET 'gateway.label.site' = 'mill';" + countAndSum
	eachNumberOfPartitions(t, job, func(t *testing.T, f *fleet) {
		old, south := f.join("north", "site", "mill"), f.join("south", "site", "mill")
		both := func(minute int, north *gateway) {
			f.atMinute(minute)
			north.measure(1)
			south.measure(10)
		}
		both(0, old)
		f.await(sums, "0,11,[]")
		_, err := f.cloud.ReplaceGateway(t.Context(), cloud.Replacement{Name: "north"})
		f.fails(err, "is connected", "--force")
		old.link(0, 0)
		both(2, old)
		f.pass(2 * time.Minute)

		unused, err := f.cloud.ReplaceGateway(t.Context(), cloud.Replacement{Name: "north"})
		f.must(err)
		token, err := f.cloud.ReplaceGateway(t.Context(), cloud.Replacement{Name: "north"})
		f.must(err)
		f.hardware("mistaken", unused).expectRefusedJoin("replaced by a later invitation")
		f.apply(job + strings.Replace(minutes, "minutes", "again", 1))
		both(6, old)
		f.settle(sums, "0,11,[]; 2,10,[north]; 6,10,[north]")
		f.stopCloud(true)
		f.startCloud()

		next := f.hardware("north", token)
		next.start()
		old.link(1, 1)
		old.awaitProblem("it was removed")
		both(15, next)
		f.settle(sums, "0,11,[]; 2,10,[north]; 6,10,[north]; 15,11,[]")
		f.expect(strings.Replace(sums, "minutes", "again", 1), "6,10,[north]; 15,11,[]")
		f.expect("SELECT name, labels, jobs FROM _gateways WHERE name = 'north'", "north,[site=mill],[job@2]")
		f.contains("the rejects", f.query("SELECT gateway, kind, reason FROM _rejects"), "north,damage,the gateway was replaced, and what it took after 2026-03-01")
	})
}

func TestOneInvitationJoinsABatch(t *testing.T) {
	simulate(t, countAndSum, func(t *testing.T, f *fleet) {
		batch := cloud.Invitation{Name: "pump", Labels: map[string]string{"site": "mill"}, Count: 3}
		token, err := f.cloud.Invite(t.Context(), batch)
		f.must(err)
		as := func(name string) *gateway {
			g := f.hardware("of the batch", token)
			g.asks = name
			return g
		}
		first := as("")
		first.boot()
		for f.query("SELECT joined FROM _batches") == "0" {
			f.pass(time.Millisecond)
		}
		first.cutPower() // before the answer, so it asks again
		first.start()
		as("pump-1").expectRefusedJoin("already a gateway pump-1")
		as("<b>").expectRefusedJoin("can't name a gateway")
		as("pump-3").start()
		f.stopCloud(true)
		f.startCloud()
		as("").start()
		as("").expectRefusedJoin("all 3 gateways")
		f.expect("SELECT name, labels FROM _gateways", "pump-1,[site=mill]; pump-3,[site=mill]; pump-4,[site=mill]")
		first.measure(1)
		f.await(totals, "1,1")

		token, err = f.cloud.Invite(t.Context(), batch)
		f.must(err)
		f.must(f.cloud.RevokeBatch(t.Context(), "pump"))
		as("").expectRefusedJoin("was revoked")
		batch.Life = time.Second
		token, err = f.cloud.Invite(t.Context(), batch)
		f.must(err)
		f.pass(time.Minute)
		as("").expectRefusedJoin("expired")
	})
}

// leap moves the cloud's clock on, as if that much time had passed.
func (f *fleet) leap(d time.Duration) { f.cloudSkew.Add(int64(d)) }

func (g *gateway) certificateEnd() time.Time { return g.edge.Status().CertificateExpires }

func TestCertificatesRenewThemselves(t *testing.T) {
	simulate(t, readings+"CREATE MATERIALIZED VIEW everything AS SELECT SUM(v) AS total FROM readings;", func(t *testing.T, f *fleet) {
		g := f.join("north")
		end, backup := g.certificateEnd(), f.store.Backup()
		renewed := func(when, total string) {
			t.Helper()
			g.measure(1)
			f.settle("SELECT total FROM everything", total)
			if now := g.certificateEnd(); now.Equal(end) || !g.edge.Status().Connected {
				t.Fatalf("%s, the certificate still ends at %s: %+v", when, now, g.edge.Status())
			}
			end = g.certificateEnd()
		}
		g.stop()
		f.leap(trust.GatewayLifetime*2/3 - time.Minute)
		if g.start(); !g.certificateEnd().Equal(end) {
			t.Fatal("the certificate was renewed early")
		}
		renewed("while connected", "1")

		g.stop()
		f.leap(2 * trust.GatewayLifetime)
		g.start()
		renewed("after an outage longer than its life", "2")

		g.cutPower()
		f.restore(backup)
		f.cloudSkew.Store(0)
		g.start()
		renewed("after a restore, with the cloud's clock set back", "3")
	})
}

func TestRenewalEndsTheOldKeyAndBringsBackNoRemovedOne(t *testing.T) {
	simulate(t, countAndSum, func(t *testing.T, f *fleet) {
		c := f.client("north")
		renew := func(key trust.Key) (certificate []byte, err error) {
			link, answer, err := c.ask(hello)
			if err != nil {
				return nil, err
			} else if !answer.Renew || answer.Welcome != nil {
				t.Fatalf("an expired certificate is answered with %+v", answer)
			}
			request, err := key.Request()
			f.must(errors.Join(err, link.Send(offload.Message{Renewal: request})))
			answer, err = link.Receive()
			return answer.Certificate, err
		}
		f.leap(2 * trust.GatewayLifetime)
		_, err := renew(trust.NewKey()) // its answer is lost
		f.must(err)
		next := &client{fleet: f, wire: c.wire, token: c.token, key: trust.NewKey()}
		next.certificate, err = renew(next.key)
		f.must(err)
		if _, answer, err := next.ask(hello); err != nil || answer.Welcome == nil {
			t.Fatalf("the new certificate is answered with %+v, %v", answer, err)
		}
		_, err = renew(trust.NewKey())
		f.fails(err, "a newer key of north has been used")

		f.must(f.cloud.RemoveGateway(t.Context(), "north"))
		f.leap(2 * trust.GatewayLifetime)
		_, _, err = next.ask(hello)
		f.fails(err, "it was removed")
	})
}

func TestGatewayThatCannotSaveANewKeyRenewsTheOldOne(t *testing.T) {
	simulate(t, countAndSum, func(t *testing.T, f *fleet) {
		g := f.join("north")
		g.link(0, 0)
		g.measure(7)
		f.pass(time.Minute)
		g.identityFails.Store(true)
		f.leap(2 * trust.GatewayLifetime)
		g.link(1, 1)
		f.await(totals, "1,7")
		g.cutPower()
		g.identityFails.Store(false)
		g.start()
		g.measure(1)
		f.await(totals, "2,8")
	})
}

func TestIdentitysCopyCatchesUpWithARenewal(t *testing.T) {
	simulate(t, countAndSum, func(t *testing.T, f *fleet) {
		g := f.join("north")
		g.stop()
		before, err := g.disk.Read("/data/identity.copy", 0)
		f.must(err)
		f.leap(trust.GatewayLifetime)
		connect := func() {
			t.Helper()
			g.start()
			g.awaitStatus("connected", func(s edge.Status) bool { return s.Connected })
			g.stop()
		}
		connect()
		f.must(disk.Replace(g.disk, "/data/identity.copy", before)) // as a power cut between the two writes leaves it
		connect()
		g.disk.Flip("/data/identity", 100)
		connect()
	})
}
