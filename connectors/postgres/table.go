package postgres

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/blinklist/blinklist/connectors"
)

const describeTable = `SELECT attname, format_type(atttypid, atttypmod), relnamespace::regnamespace
FROM pg_attribute JOIN pg_class ON pg_class.oid = attrelid
WHERE attrelid = to_regclass($1) AND attnum > 0 AND NOT attisdropped ORDER BY attnum`

// table is a sink's destination, as the database has it now.
type table struct {
	// name and schema are fit for SQL.
	name, schema string
	// fields has one for each of the sink's columns.
	fields []field
}

type field struct {
	connectors.Column
	// storedName is not quoted.
	storedName, storedType string
}

// openTable creates the table if it is missing.
func openTable(ctx context.Context, conn *pgconn.PgConn, config connectors.Config) (t table, err error) {
	t.name = config.Options["table-name"]
	stored, err := query(ctx, conn, describeTable, t.name)
	if err == nil && len(stored) == 0 {
		if err = create(ctx, conn, t.name, definition(config.Columns)); err == nil {
			stored, err = query(ctx, conn, describeTable, t.name)
		}
	}
	if err != nil {
		return t, err
	}
	var names []string
	for _, row := range stored {
		names, t.schema = append(names, string(row[0])), string(row[2])
	}
	for _, c := range config.Columns {
		i := indexOfColumn(names, c.Name)
		if i < 0 {
			return t, fmt.Errorf("%[1]s has no column %[2]s in the database, only %[3]s; run ALTER TABLE %[1]s ADD %[4]s %[5]s",
				t.name, c.Name, strings.Join(names, ", "), quote(c.Name), typeOf(c))
		}
		t.fields = append(t.fields, field{c, names[i], string(stored[i][1])})
	}
	return t, nil
}

// indexOfColumn finds the same name, or else that name in lower case.
func indexOfColumn(names []string, name string) int {
	if i := slices.Index(names, name); i >= 0 {
		return i
	}
	return slices.Index(names, strings.ToLower(name))
}

// create takes a lock, without which one of two sinks that start together would fail.
func create(ctx context.Context, conn *pgconn.PgConn, name, columns string) error {
	return conn.Exec(ctx, "SELECT pg_advisory_xact_lock(hashtext('blinklist')); CREATE TABLE IF NOT EXISTS "+name+" ("+columns+")").Close()
}

func definition(columns []connectors.Column) string {
	var parts []string
	for _, c := range columns {
		parts = append(parts, quote(c.Name)+" "+typeOf(c))
	}
	if key := keyList(columns); key != "" {
		parts = append(parts, "PRIMARY KEY ("+key+")")
	}
	return strings.Join(parts, ", ")
}

func keyList(columns []connectors.Column) string {
	var names []string
	for _, c := range columns {
		if c.Key {
			names = append(names, quote(c.Name))
		}
	}
	return strings.Join(names, ", ")
}

var scalarTypes = map[string]string{
	"BOOLEAN": "boolean", "TINYINT": "smallint", "SMALLINT": "smallint", "INT": "integer", "BIGINT": "bigint",
	"FLOAT": "real", "DOUBLE": "double precision", "STRING": "text", "DATE": "date", "TIME": "time", "TIMESTAMP": "timestamptz",
}

// typeOf gives nested arrays jsonb, as PostgreSQL's own can't differ in length.
func typeOf(c connectors.Column) string {
	switch {
	case c.Type == "DECIMAL":
		return fmt.Sprintf("numeric(%d, %d)", c.Precision, c.Scale)
	case c.Type == "ARRAY" && len(c.Fields[0].Fields) == 0:
		return typeOf(c.Fields[0]) + "[]"
	case len(c.Fields) > 0:
		return "jsonb"
	}
	return scalarTypes[c.Type]
}

// read returns the type that a field's JSON is read as, and the value to store. Text is parsed as the
// column's type, since a cast would cut it to a varchar's length. Numbers and times keep their own
// type, so that a column which can hold none of them is one error, and not a refusal of every row.
func (f field) read() (as, value string) {
	value = "given." + quote(f.Name)
	switch isJSON := f.storedType == "json" || f.storedType == "jsonb"; {
	case f.Type == "STRING" && isJSON:
		return "text", value + "::" + f.storedType
	case f.Type == "STRING" || isJSON || len(f.Fields) > 0:
		return f.storedType, value
	}
	return typeOf(f.Column), value
}

// given is the rows in a statement's one parameter, a JSON array.
func given(fields []field) string {
	var columns []string
	for _, f := range fields {
		as, _ := f.read()
		columns = append(columns, quote(f.Name)+" "+as)
	}
	return "json_to_recordset($1) AS given (" + strings.Join(columns, ", ") + ")"
}

func (t table) insertion() string {
	var names, values, keys, updates []string
	for _, f := range t.fields {
		name := quote(f.storedName)
		_, value := f.read()
		if names, values = append(names, name), append(values, value); f.Key {
			keys = append(keys, name)
		} else {
			updates = append(updates, name+" = excluded."+name)
		}
	}
	text := fmt.Sprintf("INSERT INTO %s AS stored (%s) SELECT %s FROM %s", t.name, strings.Join(names, ", "), strings.Join(values, ", "), given(t.fields))
	if keys == nil {
		return text
	}
	if text += " ON CONFLICT (" + strings.Join(keys, ", ") + ") DO "; updates == nil {
		return text + "NOTHING"
	}
	return text + "UPDATE SET " + strings.Join(updates, ", ")
}

// deletion rounds a key as its column did, but cuts none to a length, which would make it another row's.
func (t table) deletion() string {
	var keys []field
	var conditions []string
	for _, f := range t.fields {
		as := f.storedType
		if f.Type != "STRING" && strings.HasPrefix(as, "character") {
			as = "text"
		}
		if _, value := f.read(); f.Key {
			keys, conditions = append(keys, f), append(conditions, fmt.Sprintf("stored.%s = %s::%s", quote(f.storedName), value, as))
		}
	}
	return fmt.Sprintf("DELETE FROM %s AS stored USING %s WHERE %s", t.name, given(keys), strings.Join(conditions, " AND "))
}
