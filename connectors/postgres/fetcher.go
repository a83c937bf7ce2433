package postgres

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/connectors/internal/scalar"
	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/lookup/driver"
)

// maxValues bounds the parameters of one statement.
const maxValues = 500

// fetcher has the server spell each row as JSON, so that its types fit columns as a payload's do.
type fetcher struct {
	config  connectors.Config
	request driver.Request
	// conn is nil until it is needed, and after any failure.
	conn *pgconn.PgConn
	// names has each column's quoted name in the database.
	names map[string]string
}

func newFetcher(config connectors.Config, request driver.Request) (driver.Fetcher, error) {
	return &fetcher{config: config, request: request}, scalar.Check(knownOptions(), config.Options)
}

func (f *fetcher) MaxKeys() int { return max(2, maxValues/max(1, len(f.request.Keys))) }

func (f *fetcher) Fetch(ctx context.Context, keys *column.Batch, each func(driver.Record) error) (err error) {
	defer func() {
		if err != nil {
			f.Close()
		}
	}()
	if f.conn == nil {
		if err := f.connect(ctx); err != nil {
			return err
		}
	}
	if keys == nil {
		return f.query(ctx, nil, each)
	}
	var values [][]byte
	for row := range keys.Len {
		for _, v := range keys.Columns {
			values = append(values, v.AppendText([]byte{}, row)) // nil would be NULL
		}
	}
	return f.queryFitting(ctx, values, each)
}

func (f *fetcher) connect(ctx context.Context) (err error) {
	if f.conn, err = connect(ctx, f.config); err != nil {
		return err
	}
	table := f.config.Options["table-name"]
	described, err := f.conn.Prepare(ctx, "", "SELECT * FROM "+table, nil)
	if err != nil {
		return err
	}
	var known []string
	for _, field := range described.Fields {
		known = append(known, field.Name)
	}
	f.names = map[string]string{}
	for _, field := range f.request.Columns {
		i := indexOfColumn(known, field.Name)
		if i < 0 {
			return fmt.Errorf("%s has no column %s in the database; it has %s", table, field.Name, strings.Join(known, ", "))
		}
		f.names[field.Name] = quote(known[i])
	}
	return nil
}

func quote(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }

// queryFitting passes over the keys that the database's own types can't hold, such as a string that
// is no UUID. No row has such a key, but it fails the whole statement.
func (f *fetcher) queryFitting(ctx context.Context, values [][]byte, each func(driver.Record) error) error {
	if err := f.query(ctx, values, each); !isMisfit(err) {
		return err
	}
	fitting, err := f.withoutMisfits(ctx, values)
	if len(fitting) == 0 {
		return err
	}
	// One statement gives a row once, even if the database takes several of the keys for the same.
	return f.query(ctx, fitting, each)
}

// withoutMisfits takes the values of a statement that has failed for some of its keys, and returns those of the others.
func (f *fetcher) withoutMisfits(ctx context.Context, values [][]byte) (fitting [][]byte, err error) {
	width := len(f.request.Keys)
	half := len(values) / width / 2 * width
	if half == 0 {
		return nil, nil
	}
	for _, part := range [][][]byte{values[:half], values[half:]} {
		if err = f.query(ctx, part, func(driver.Record) error { return nil }); isMisfit(err) {
			part, err = f.withoutMisfits(ctx, part)
		}
		if err != nil {
			return nil, err
		}
		fitting = append(fitting, part...)
	}
	return fitting, nil
}

// isMisfit goes by the class 22, that of bad values. Only a parameter's has a context with a $; a view's own failure is reported.
func isMisfit(err error) bool {
	failure, ok := errors.AsType[*pgconn.PgError](err)
	return ok && strings.HasPrefix(failure.Code, "22") && strings.Contains(failure.Where, "$")
}

func (f *fetcher) query(ctx context.Context, values [][]byte, each func(driver.Record) error) error {
	rows := f.conn.ExecParams(ctx, f.statement(len(values)), values, nil, nil, nil)
	for rows.NextRow() {
		if err := each(driver.Record{Payload: rows.Values()[0]}); err != nil {
			return err
		}
	}
	_, err := rows.Close()
	return err
}

// statement leaves the types of its parameters to the server, which then uses the columns' indexes.
func (f *fetcher) statement(values int) string {
	var selected, keys, tuples []string
	for _, field := range f.request.Columns {
		selected = append(selected, f.names[field.Name]+" AS "+quote(field.Name))
	}
	for _, field := range f.request.Keys {
		keys = append(keys, f.names[field.Name])
	}
	for first := 1; first <= values; first += len(keys) {
		tuple := make([]string, len(keys))
		for i := range tuple {
			tuple[i] = fmt.Sprint("$", first+i)
		}
		tuples = append(tuples, "("+strings.Join(tuple, ", ")+")")
	}
	text := "SELECT " + strings.Join(selected, ", ") + " FROM " + f.config.Options["table-name"]
	if values > 0 {
		text += " WHERE (" + strings.Join(keys, ", ") + ") IN (" + strings.Join(tuples, ", ") + ")"
	}
	return "SELECT row_to_json(found.*) FROM (" + text + ") AS found"
}

func (f *fetcher) Close() {
	disconnect(f.conn)
	f.conn = nil
}
