package postgres

import (
	"context"
	"strconv"
	"time"

	"github.com/cespare/xxhash/v2"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/blinklist/blinklist/internal/wake"
)

const (
	// A writer that has kept the server waiting for so long is taken for paused, or cut off.
	leastSilence, mostSilence = 3 * time.Second, 5 * time.Minute
	turnPause                 = 100 * time.Millisecond
)

// endSilentHolder also finds one that has stopped within a statement, where no timeout of the server's runs.
const endSilentHolder = `SELECT pg_terminate_backend(pid) FROM pg_locks JOIN pg_stat_activity USING (pid)
WHERE locktype = 'advisory' AND granted AND database = datid AND classid = $1 AND objid = $2 AND objsubid = 2
AND datname = current_database() AND usename = session_user
AND wait_event_type = 'Client' AND state_change < clock_timestamp() - $3::interval`

// turn is an advisory lock that a sink's writers take before any other, so that whoever holds up a
// node's successor can be found, and ended. That rolls its write back, and the position makes a repeat harmless.
type turn struct {
	identity string
	// silence doubles with each writer that is ended before a write succeeds. Two live ones with a
	// slow link would otherwise end each other for ever.
	silence time.Duration
}

// take holds the turn until the transaction ends.
func (t *turn) take(ctx context.Context, conn *pgconn.PgConn) error {
	if t.identity == "" {
		return nil
	}
	hash := xxhash.Sum64String(t.identity)
	// With 31 bits each, they are the same as integers and as the oids of pg_locks.
	high, low := strconv.FormatUint(hash>>33, 10), strconv.FormatUint(hash&(1<<31-1), 10)
	for {
		taken, err := query(ctx, conn, "SELECT WHERE pg_try_advisory_xact_lock($1::integer, $2::integer)", high, low)
		if err != nil || len(taken) > 0 {
			return err
		}
		// A transaction would otherwise keep its first view of pg_stat_activity.
		if _, err := query(ctx, conn, "SELECT pg_stat_clear_snapshot()"); err != nil {
			return err
		}
		silence := max(t.silence, leastSilence)
		ended, err := query(ctx, conn, endSilentHolder, high, low, strconv.Itoa(int(silence.Seconds()))+" seconds")
		if err != nil {
			return err
		}
		if len(ended) > 0 {
			t.silence = min(2*silence, mostSilence)
		}
		if !wake.After(ctx, turnPause) {
			return context.Cause(ctx)
		}
	}
}
