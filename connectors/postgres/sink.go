package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/connectors/internal/scalar"
)

// maxNameBytes is where PostgreSQL cuts a name off.
const maxNameBytes = 63

// begin makes settings that end with the transaction, as a pooler may give the next one to another session.
// The timeout frees the locks of a writer that vanishes and has no successor to end it.
const begin = `BEGIN ISOLATION LEVEL READ COMMITTED;
SET LOCAL timezone = 'UTC';
SET LOCAL idle_in_transaction_session_timeout = '1min';
SET CONSTRAINTS ALL IMMEDIATE;
SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off'`

// sink makes each Write one transaction. It remembers nothing of the table, which may be altered at any time.
type sink struct {
	config connectors.Config
	// conn is nil until it is needed, and after any failure.
	conn *pgconn.PgConn
	turn turn
}

func guarantee(config connectors.Config) (string, error) {
	for _, c := range config.Columns {
		if len(c.Name) > maxNameBytes {
			return "", fmt.Errorf("a name in PostgreSQL has at most %d bytes; shorten that of column %s", maxNameBytes, c.Name)
		}
	}
	return "exactly once", nil
}

func newSink(config connectors.Config) (connectors.Sink, error) {
	return &sink{config: config, turn: turn{identity: config.Identity}}, scalar.Check(knownOptions(), config.Options)
}

func (s *sink) Write(ctx context.Context, rows []connectors.Row) ([]connectors.Refusal, error) {
	if len(rows) == 0 {
		return nil, nil
	}
	refusals, err := s.write(ctx, rows)
	if err != nil {
		_ = s.Close()
		return nil, s.explain(err)
	}
	s.turn.silence = 0
	return refusals, nil
}

func (s *sink) write(ctx context.Context, rows []connectors.Row) ([]connectors.Refusal, error) {
	if err := s.begin(ctx); err != nil {
		return nil, err
	}
	if err := s.turn.take(ctx, s.conn); err != nil {
		return nil, err
	}
	target, err := openTable(ctx, s.conn, s.config)
	if err != nil {
		return nil, err
	}
	at := position{table: target.schema + "." + positionsTable, identity: s.config.Identity}
	if err := at.lock(ctx, s.conn); err != nil {
		return nil, err
	}
	w := writer{conn: s.conn, table: target, rows: rows, refusals: at.refusalsOf(rows)}
	if first := slices.IndexFunc(rows, at.isBefore); first >= 0 {
		if err := w.writeFrom(ctx, first); err != nil {
			return nil, err
		}
		if err := at.store(ctx, s.conn, rows, w.refusals); err != nil {
			return nil, err
		}
	}
	return w.refusals, s.conn.Exec(ctx, "COMMIT").Close()
}

// begin replaces a connection that has ended while it was idle.
func (s *sink) begin(ctx context.Context) (err error) {
	if s.conn != nil && s.conn.Exec(ctx, begin).Close() == nil {
		return nil
	}
	disconnect(s.conn)
	if s.conn, err = connect(ctx, s.config); err != nil {
		return err
	}
	return s.conn.Exec(ctx, begin).Close()
}

func (s *sink) Close() error {
	disconnect(s.conn)
	s.conn = nil
	return nil
}

// explain adds the way out to what an operator can mend.
func (s *sink) explain(err error) error {
	failure, ok := errors.AsType[*pgconn.PgError](err)
	if !ok {
		return err
	}
	table := s.config.Options["table-name"]
	var advice string
	switch failure.Code {
	case "28P01", "28000":
		advice = "check 'username' and 'password', and the server's pg_hba.conf"
	case "3D000":
		advice = "create the database, or correct its name in 'url'"
	case "3F000":
		advice = "create the schema, or correct 'table-name'"
	case "25006":
		advice = "let 'url' name the primary server"
	case "42501":
		advice = fmt.Sprintf("grant the user SELECT, INSERT, UPDATE and DELETE on %s and %s, USAGE on their schema, "+
			"and CREATE on it while either is missing", table, positionsTable)
	case "42P10":
		advice = fmt.Sprintf("run ALTER TABLE %s ADD UNIQUE (%s), or give the job's table the key that the database has", table, keyList(s.config.Columns))
	case "42804", "42846":
		advice = "change the column's type, in the database or in the job"
	case notNullViolation:
		advice = "give that column a default, or add it to the job's table"
	case checkViolation:
		advice = "add a partition for the row, or a DEFAULT one"
	default:
		return err
	}
	return fmt.Errorf("%w; %s", err, advice)
}
