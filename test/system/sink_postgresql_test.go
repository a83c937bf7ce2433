package system

import (
	"fmt"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/connectors/connectortest"
	"github.com/blinklist/blinklist/connectors/postgres"
	"github.com/blinklist/blinklist/internal/pgtest"
)

type database struct{ *pgtest.Server }

func (db database) options(table string) connectors.Options {
	return connectors.Options{"url": db.URL, "username": pgtest.User, "password": pgtest.Password, "table-name": table}
}

func (db database) with(table string) string {
	return fmt.Sprintf("'connector' = 'jdbc', 'url' = '%s', 'username' = '%s', 'password' = '%s', 'table-name' = '%s'", db.URL, pgtest.User, pgtest.Password, table)
}

func (db database) text(query string) string {
	var lines []string
	for _, row := range db.Exec(query) {
		lines = append(lines, strings.Join(row, "|"))
	}
	return strings.Join(lines, "\n")
}

func TestSinkPostgreSQL(t *testing.T) {
	t.Parallel()
	db := database{pgtest.Start(t)}
	t.Run("every type", db.testTypes)
	t.Run("a user's own table", db.testOwnTable)
	t.Run("refusals", db.testRefusals)
	t.Run("the position", db.testPosition)
	t.Run("a node that is replaced", db.testReplacedNode)
	t.Run("what can be mended", db.testAdvice)
	t.Run("the Grafana example", db.testGrafanaExample)

	via := startRelay(t, db.Address())
	// The cloud dies just before a commit, and just after one.
	interrupt := func(step int) (<-chan struct{}, func()) {
		return via.interruptAt(1, []string{"UPDATE 1", "COMMIT"}[step-1])
	}
	exercise(t, destination{interrupt: interrupt, steps: []int{1, 2}, Destination: connectortest.Destination{
		Connector: postgres.Connector(), SetDown: via.setDown, Secret: pgtest.Password,
		Target: func(_ *testing.T, name string, keyed bool) connectortest.Target {
			db.Exec("CREATE TABLE " + name + " (device text CHECK (device <> 'unfit')" + map[bool]string{true: " PRIMARY KEY"}[keyed] + ", ts timestamptz, v bigint)")
			options := db.options(name)
			options["url"] = "jdbc:postgresql://" + via.address + "/postgres"
			return connectortest.Target{Options: options, Unfit: "unfit", Read: func() (readings []connectortest.Reading) {
				for _, row := range db.Exec("SELECT device, (extract(epoch FROM ts) * 1000)::bigint, v FROM " + name) {
					millis, _ := strconv.ParseInt(row[1], 10, 64)
					value, _ := strconv.ParseInt(row[2], 10, 64)
					readings = append(readings, connectortest.Reading{Device: row[0], Time: time.UnixMilli(millis), Value: value})
				}
				return readings
			}}
		},
	}})
}

func (db database) testTypes(t *testing.T) {
	const columns = "`Odd \"name\"; --` STRING, ok BOOLEAN, tiny TINYINT, big BIGINT, f FLOAT, d DOUBLE, price DECIMAL(30, 2), `day` DATE, `at` TIME(3), " +
		"ts TIMESTAMP(6), tags ARRAY<STRING>, grid ARRAY<ARRAY<INT>>, place ROW<x DOUBLE, name STRING>"
	db.Exec("CREATE SCHEMA made")
	runInto(t, columns, "big", db.with(`made."All"`), `{"big":1}`, `{"Odd \"name\"; --":"\\N","ok":true,"tiny":-128,"big":9223372036854775807,"f":0.1,"d":1e-300,`+
		`"price":1234567890123456789012345678.90,"day":"2026-02-28","at":"23:59:58.125","ts":"2026-03-01T01:02:03.000004+01:00",`+
		`"tags":["a,\"b\"",null,"NULL"],"grid":[[1],[2,3]],"place":{"x":1.5,"name":"é"}}`).output()
	equal(t, db.text(`SELECT * FROM made."All" ORDER BY big`), "NULL|NULL|NULL|1"+strings.Repeat("|NULL", 9)+"\n"+
		`\N|t|-128|9223372036854775807|0.1|1e-300|1234567890123456789012345678.90|2026-02-28|23:59:58.125|2026-03-01 00:02:03.000004+00|`+
		`{"a,\"b\"",NULL,"NULL"}|[[1], [2, 3]]|{"x": 1.5, "name": "é"}`)
	equal(t, db.text(`SELECT "Odd ""name""; --", pg_typeof(ts), pg_typeof(place), to_regclass('made.blinklist_positions') FROM made."All" WHERE ok`),
		`\N|timestamp with time zone|jsonb|NULL`)
}

func (db database) testOwnTable(t *testing.T) {
	db.Exec(`CREATE TYPE mood AS ENUM ('good', 'bad');
CREATE TABLE own (serial serial, deviceid uuid UNIQUE, ts timestamp, mean numeric(5, 1), whole int, mood mood, extra jsonb, list jsonb, note text DEFAULT 'new');
INSERT INTO own (deviceid, note) VALUES ('00000000-0000-0000-0000-00000000000a', 'kept')`)
	runInto(t, "deviceId STRING, ts TIMESTAMP(3), mean DOUBLE, whole DOUBLE, mood STRING, extra STRING, list ARRAY<INT>", "deviceId", db.with("own"),
		`{"deviceId":"00000000-0000-0000-0000-00000000000A","ts":0,"mean":1.26,"whole":2,"mood":"good","extra":"{\"a\":1}","list":[1]}`,
		`{"deviceId":"00000000-0000-0000-0000-00000000000b","ts":"2026-01-01 10:00:00"}`).output()
	equal(t, db.text("SELECT mean, whole, mood, extra->'a', list, note FROM own ORDER BY serial"), "1.3|2|good|1|[1]|kept\nNULL|NULL|NULL|NULL|NULL|new")
	equal(t, db.text("SELECT ts FROM own WHERE note = 'new'"), "2026-01-01 10:00:00")

	// A deletion finds its key as the column has rounded it, but doesn't cut it to fit.
	for _, c := range []struct{ kind, stored, left string }{{"numeric(2, -1)", "120", "0"}, {"varchar(2)", "12", "1"}} {
		db.Exec("DROP TABLE IF EXISTS keyed; CREATE TABLE keyed (v " + c.kind + " PRIMARY KEY); INSERT INTO keyed VALUES (" + c.stored + ")")
		t.Run(c.kind, func(t *testing.T) {
			sink := openDirectly(t, postgres.Connector(), db.options("keyed"), connectors.Column{Name: "v", Type: "BIGINT", Key: true})
			sink.refuses([]connectors.Row{keyedRow("", 123, connectors.Deleted)}, nil)
			equal(t, db.text("SELECT count(*) FROM keyed"), c.left)
		})
	}
}

func (db database) testRefusals(t *testing.T) {
	db.Exec(`CREATE TABLE numbers AS SELECT generate_series(1, 299) AS v; ALTER TABLE numbers ADD PRIMARY KEY (v);
CREATE TABLE picky (k varchar(5) UNIQUE, v bigint CHECK (v <> 100) REFERENCES numbers DEFERRABLE INITIALLY DEFERRED)`)
	var rows []connectors.Row
	for n := range int64(300) {
		rows = append(rows, keyedRow(fmt.Sprint(n), n+1, connectors.Added))
	}
	rows[0] = keyedRow("too long", 1, connectors.Added)
	rows[1].Payload = []byte(`{"k":"\u0000","v":2}`)
	rows[2].Payload, rows[2].Values[0] = []byte(`{"k":null,"v":3}`), nil
	want := map[int]string{0: "too long", 1: `\u0000`, 2: "k is NULL", 99: "picky_v_check", 299: "foreign key"}
	sink := openDirectly(t, postgres.Connector(), db.options("picky"), keyAndValue...)
	sink.refuses(rows, want)
	equal(t, db.text("SELECT count(*) FROM picky"), "295")

	// A repeat after a crash has the same refusals, and the next write has the table as it is then.
	db.Exec("ALTER TABLE picky ALTER k TYPE text, DROP CONSTRAINT picky_v_fkey")
	openDirectly(t, postgres.Connector(), db.options("picky"), keyAndValue...).refuses(rows, want)
	sink.refuses([]connectors.Row{keyedRow("too long", 301, connectors.Added)}, nil)
	equal(t, db.text("SELECT count(*) FROM picky"), "296")

	// Some types have error codes of their own for text that they can't parse.
	for kind, unfit := range map[string]string{"jsonb": strings.Repeat("[", 200_000), "tsvector": "'"} {
		t.Run(kind, func(t *testing.T) {
			db.Exec("DROP TABLE IF EXISTS parsed; CREATE TABLE parsed (k " + kind + ")")
			sink := openDirectly(t, postgres.Connector(), db.options("parsed"), connectors.Column{Name: "k", Type: "STRING"})
			sink.refuses([]connectors.Row{keyedRow(unfit, 1, connectors.Added), keyedRow("1", 2, connectors.Added)}, map[int]string{0: "PostgreSQL"})
			equal(t, db.text("SELECT count(*) FROM parsed"), "1")
		})
	}
}

func (db database) testPosition(t *testing.T) {
	db.Exec("CREATE SCHEMA rivals")
	var writers sync.WaitGroup
	for range 4 {
		sink := openDirectly(t, postgres.Connector(), db.options("rivals.log"), connectors.Column{Name: "v", Type: "BIGINT"})
		writers.Go(func() {
			for n := range int64(10) {
				if _, err := sink.Write(t.Context(), []connectors.Row{keyedRow("", n+1, connectors.Added)}); err != nil {
					t.Error(err)
				}
			}
		})
	}
	writers.Wait()
	equal(t, db.text("SELECT count(*), sum(v), (SELECT number FROM rivals.blinklist_positions) FROM rivals.log"), "10|55|10")

	sink := openDirectly(t, postgres.Connector(), db.options("rivals.latest"), keyAndValue...)
	sink.refuses([]connectors.Row{keyedRow("a", 20, connectors.Deleted)}, nil)
	sink.refuses([]connectors.Row{keyedRow("a", 19, connectors.Added)}, nil)
	db.Exec("SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity WHERE application_name = 'blinklist'")
	sink.refuses([]connectors.Row{keyedRow("b", 21, connectors.Added)}, nil)
	equal(t, db.text("SELECT * FROM rivals.latest"), "b|21")
	db.Exec("UPDATE rivals.blinklist_positions SET version = 2")
	sink.waits([]connectors.Row{keyedRow("b", 22, connectors.Added)}, "unknown version")
}

func (db database) testAdvice(t *testing.T) {
	db.Exec("CREATE USER guest PASSWORD 'guest'")
	for i, c := range []struct{ table, user, password, words, mend string }{
		{"(k text PRIMARY KEY)", pgtest.User, pgtest.Password, `ALTER TABLE mended ADD "v" bigint`, "ALTER TABLE mended ADD v bigint"},
		{"(k text, v bigint)", pgtest.User, pgtest.Password, `ALTER TABLE mended ADD UNIQUE ("k")`, "ALTER TABLE mended ADD UNIQUE (k)"},
		{"(k text PRIMARY KEY, v date)", pgtest.User, pgtest.Password, "change the column's type", "ALTER TABLE mended ALTER v TYPE int USING 0"},
		{"(k text PRIMARY KEY, v bigint, w int NOT NULL)", pgtest.User, pgtest.Password, "a default", "ALTER TABLE mended ALTER w SET DEFAULT 0"},
		{"(k text PRIMARY KEY, v bigint) PARTITION BY LIST (k)", pgtest.User, pgtest.Password, "add a partition", "CREATE TABLE rest PARTITION OF mended DEFAULT"},
		{"(k text PRIMARY KEY, v bigint)", "guest", "guest", "grant the user", "GRANT SELECT, INSERT, UPDATE, DELETE ON mended, blinklist_positions TO guest"},
		{"(k text PRIMARY KEY, v bigint)", "guest", "other", "check 'username' and 'password'",
			"ALTER USER guest PASSWORD 'other'; GRANT ALL ON mended TO guest"},
	} {
		db.Exec("DROP TABLE IF EXISTS mended; CREATE TABLE mended " + c.table)
		options, rows := db.options("mended"), []connectors.Row{keyedRow("a", int64(i+1), connectors.Added)}
		options["username"], options["password"] = c.user, c.password
		sink := openDirectly(t, postgres.Connector(), options, keyAndValue...)
		sink.waits(rows, c.words)
		db.Exec(c.mend)
		sink.refuses(rows, nil)
		equal(t, db.text("SELECT k, v FROM mended"), fmt.Sprint("a|", i+1))
	}
	runInto(t, strings.Repeat("n", 64)+" INT", "", db.with("t")).fails("at most 63 bytes")
}
