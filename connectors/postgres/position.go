package postgres

import (
	"context"
	"encoding/json"
	"fmt"
	"strconv"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/blinklist/blinklist/connectors"
)

const (
	positionsTable   = "blinklist_positions"
	positionsColumns = `sink text PRIMARY KEY, version integer NOT NULL, number bigint NOT NULL, refusals jsonb NOT NULL, written_at timestamptz NOT NULL`
	positionsVersion = "1"
)

// position is how far a sink has come. With no identity, none is kept.
type position struct {
	table, identity string
	// number is that of the last row that was written or refused.
	number int64
	// reasons are the last write's refusals, by their rows' numbers. A repeat of it must report them again.
	reasons map[int64]string
}

// lock reads the position, and keeps any other writer waiting until the transaction ends.
// That one then finds its rows written.
func (p *position) lock(ctx context.Context, conn *pgconn.PgConn) error {
	if p.identity == "" {
		return nil
	}
	found, err := query(ctx, conn, "SELECT WHERE to_regclass($1) IS NOT NULL", p.table)
	if err == nil && len(found) == 0 {
		err = create(ctx, conn, p.table, positionsColumns)
	}
	if err != nil {
		return err
	}
	stored, err := query(ctx, conn, "INSERT INTO "+p.table+` AS p (sink, version, number, refusals, written_at) VALUES ($1, $2, -1, '{}', now())
ON CONFLICT (sink) DO UPDATE SET version = p.version RETURNING version, number, refusals`, p.identity, positionsVersion)
	if err != nil {
		return err
	}
	if len(stored) != 1 || string(stored[0][0]) != positionsVersion {
		return fmt.Errorf("this sink's row in %s is of an unknown version; run the Blinklist that wrote it, or a newer one", p.table)
	}
	if p.number, err = strconv.ParseInt(string(stored[0][1]), 10, 64); err != nil {
		return err
	}
	return json.Unmarshal(stored[0][2], &p.reasons)
}

func (p *position) isBefore(row connectors.Row) bool {
	return p.identity == "" || p.number < row.Number
}

func (p *position) refusalsOf(rows []connectors.Row) (refusals []connectors.Refusal) {
	for i, row := range rows {
		if reason, refused := p.reasons[row.Number]; refused {
			refusals = append(refusals, connectors.Refusal{Row: i, Reason: reason})
		}
	}
	return refusals
}

// store moves the position to the last of the rows.
func (p *position) store(ctx context.Context, conn *pgconn.PgConn, rows []connectors.Row, refusals []connectors.Refusal) error {
	if p.identity == "" {
		return nil
	}
	reasons := map[int64]string{}
	for _, refusal := range refusals {
		reasons[rows[refusal.Row].Number] = refusal.Reason
	}
	text, _ := json.Marshal(reasons) // integers and strings only
	_, err := query(ctx, conn, "UPDATE "+p.table+" SET number = $2, refusals = $3, written_at = now() WHERE sink = $1",
		p.identity, strconv.FormatInt(rows[len(rows)-1].Number, 10), string(text))
	return err
}

// query prepares no named statement, which a pooler would lose.
func query(ctx context.Context, conn *pgconn.PgConn, statement string, parameters ...string) ([][][]byte, error) {
	values := make([][]byte, len(parameters))
	for i, parameter := range parameters {
		values[i] = []byte(parameter)
	}
	result := conn.ExecParams(ctx, statement, values, nil, nil, nil).Read()
	return result.Rows, result.Err
}
