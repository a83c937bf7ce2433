//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"os/user"
	"path/filepath"
	"strconv"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"golang.org/x/sync/errgroup"
)

// The rows fit in the buffers, and have room for updates that spare the index. Each table's are locked in the order of their keys,
// so nothing deadlocks. A transfer that would go below zero finds that out from its reads, which is cheaper than a failed CHECK.
const postgresSchema = `
CREATE TABLE accounts (id bigint PRIMARY KEY, balance bigint NOT NULL) WITH (fillfactor = 70);
CREATE TABLE books (LIKE accounts INCLUDING ALL) WITH (fillfactor = 70);
INSERT INTO accounts SELECT id, %[2]d FROM generate_series(0, %[1]d - 1) AS id;
INSERT INTO books SELECT * FROM accounts;
ANALYZE;
CREATE FUNCTION trade(payer bigint, payee bigint, seller bigint, buyer bigint, price bigint, units bigint) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
  IF (SELECT balance FROM accounts WHERE id = payer) < price OR (SELECT balance FROM books WHERE id = seller) < units THEN
    RETURN false;
  END IF;
  UPDATE accounts SET balance = balance + CASE WHEN payer < payee THEN -price ELSE price END WHERE id = least(payer, payee);
  UPDATE accounts SET balance = balance + CASE WHEN payer < payee THEN price ELSE -price END WHERE id = greatest(payer, payee);
  UPDATE books SET balance = balance + CASE WHEN seller < buyer THEN -units ELSE units END WHERE id = least(seller, buyer);
  UPDATE books SET balance = balance + CASE WHEN seller < buyer THEN units ELSE -units END WHERE id = greatest(seller, buyer);
  RETURN true;
END $$;`

const (
	oneTrade   = "SELECT trade($1, $2, $3, $4, $5, $6)"
	manyTrades = "SELECT count(trade(a, b, c, d, e, f)) FROM unnest($1::bigint[], $2::bigint[], $3::bigint[], $4::bigint[], $5::bigint[], $6::bigint[]) AS t (a, b, c, d, e, f)"
)

// runPostgres returns its best rate.
func (t *trial) runPostgres(w transfers, rows ledgerRows) (best float64, err error) {
	server, url, err := t.startPostgres()
	if err != nil {
		return 0, err
	}
	defer func() { // a kill would leave its shared memory behind
		server.mayEnd = true
		_ = server.command.Process.Signal(syscall.SIGQUIT)
		<-server.exited
	}()
	var admin *pgx.Conn
	if err := t.await(20*time.Millisecond, patience, func() (err error) { admin, err = pgx.Connect(t.ctx, url); return err }); err != nil {
		return 0, err
	}
	defer func() { _ = admin.Close(t.ctx) }()
	if _, err := admin.Exec(t.ctx, fmt.Sprintf(postgresSchema, w.keys, openingBalance)); err != nil {
		return 0, err
	}
	bestRetries := 0.0
	for _, clients := range w.clients {
		rate, retries, err := t.drivePostgres(url, w, clients, 1)
		if err != nil {
			return 0, err
		}
		if log.Printf("%s: %d clients: %s transfers a second", t.who, clients, number(rate)); rate > best {
			best, bestRetries = rate, retries
		}
	}
	batched, _, err := t.drivePostgres(url, w, 1, min(segmentTrades, int(w.keys)))
	if err != nil {
		return 0, err
	}
	t.recordRate(rows, best)
	t.record(rows.retries, 100*bestRetries)
	t.record(rows.batched, batched)
	var sound bool
	const totals = "SELECT bool_and(total = $1 AND lowest >= 0) FROM (SELECT sum(balance) AS total, min(balance) AS lowest FROM accounts UNION ALL SELECT sum(balance), min(balance) FROM books) AS t"
	if err = admin.QueryRow(t.ctx, totals, w.keys*openingBalance).Scan(&sound); err == nil && !sound {
		t.judge(errors.New("a total has changed, or a balance is below zero"))
	}
	return best, err
}

func (t *trial) startPostgres() (server *process, url string, err error) {
	if os.Geteuid() == 0 {
		if err := t.becomeNobody(); err != nil {
			return nil, "", err
		}
	}
	program, address := *t.programs[postgres], freeAddress()
	if _, err := t.finish(nil, filepath.Join(filepath.Dir(program), "initdb"), "-D", "data", "-U", "bench", "-A", "trust", "--no-locale", "--no-sync"); err != nil {
		return nil, "", err
	}
	server, err = t.start(nil, program, "-D", "data", "-h", "127.0.0.1", "-p", portOf(address), "-k", "", "--fsync=on", "--synchronous_commit=on",
		"--default_transaction_isolation=serializable", "--shared_buffers=512MB", "--max_wal_size=8GB", "--checkpoint_timeout=1h", "--jit=off",
		"--plan_cache_mode=force_generic_plan", "--max_pred_locks_per_transaction=1024", "--log_min_messages=fatal")
	return server, "postgres://bench@" + address + "/postgres?sslmode=disable", err
}

// becomeNobody is for root, as whom PostgreSQL doesn't run. The trial moves to a folder which that user can reach, on the same disk.
func (t *trial) becomeNobody() error {
	nobody, err := user.Lookup("nobody")
	if err != nil {
		return err
	}
	var here, there syscall.Stat_t
	if err := errors.Join(syscall.Stat(t.dir, &here), syscall.Stat(os.TempDir(), &there)); err != nil || here.Dev != there.Dev {
		return errors.Join(err, errors.New("as root, TMPDIR must be a folder that all can enter, on the disk of --dir"))
	}
	uid, _ := strconv.Atoi(nobody.Uid)
	gid, _ := strconv.Atoi(nobody.Gid)
	_ = os.Remove(t.dir) // it is empty
	if t.dir, err = os.MkdirTemp("", "bench-postgres-"); err != nil {
		return err
	}
	t.owner = &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
	return os.Chown(t.dir, uid, gid)
}

// drivePostgres returns the transfers a second, and the retries for each. A client is connected and warm before the clock starts.
func (t *trial) drivePostgres(url string, w transfers, clients, batch int) (rate, retries float64, err error) {
	var done, repeated atomic.Int64
	var steps []func(context.Context) error
	for i := range clients {
		conn, err := pgx.Connect(t.ctx, url)
		if err != nil {
			return 0, 0, err
		}
		defer func() { _ = conn.Close(t.ctx) }()
		random := rand.New(rand.NewPCG(uint64(clients*batch), uint64(i)))
		steps = append(steps, func(ctx context.Context) error {
			sql, args := nextTrades(w, random, batch)
			for ; ; repeated.Add(1) {
				_, err := conn.Exec(ctx, sql, args...)
				if failure, is := errors.AsType[*pgconn.PgError](err); !is || failure.Code != "40001" { // serialization_failure
					done.Add(int64(batch))
					return err
				}
			}
		})
		if err := steps[i](t.ctx); err != nil {
			return 0, 0, err
		}
	}
	done.Store(0)
	group, ctx := errgroup.WithContext(t.ctx)
	began := time.Now()
	for _, step := range steps {
		group.Go(func() (err error) {
			for more := true; more; more = err == nil && time.Since(began) < w.length {
				err = step(ctx)
			}
			return err
		})
	}
	err = group.Wait()
	return float64(done.Load()) / time.Since(began).Seconds(), float64(repeated.Load()) / float64(done.Load()), err
}

func nextTrades(w transfers, random *rand.Rand, count int) (sql string, args []any) {
	var columns [6][]int64
	for range count {
		t := w.next(random)
		for i, value := range []int64{t.Payer, t.Payee, t.Seller, t.Buyer, t.Price, t.Units} {
			columns[i] = append(columns[i], value)
		}
	}
	for _, values := range columns {
		if args = append(args, values); count == 1 {
			args[len(args)-1] = values[0]
		}
	}
	if count == 1 {
		return oneTrade, args
	}
	return manyTrades, args
}
