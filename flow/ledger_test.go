package flow_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/blinklist/blinklist/connectors/standard"
	"github.com/blinklist/blinklist/flow"
)

type instruction struct {
	Do, Name string
	N        int64
}

type shelf struct {
	Count int64
	Tags  []string
	At    time.Time
}

var (
	shelves = flow.NewLedgerTable[string, shelf]("shelves")
	aside   = flow.NewLedgerTable[struct{ A, B int32 }, bool]("aside")
	obey    = flow.NewTransaction("obey@1", func(a flow.Access, in instruction) {
		switch shelves.Writes(a, in.Name); in.Do {
		case "write the read":
			shelves.Reads(a, "other")
		case "many":
			for i := range in.N {
				shelves.Reads(a, fmt.Sprint(i))
			}
		case "long key":
			shelves.Reads(a, strings.Repeat("k", int(in.N)))
		case "panic early":
			panic("early")
		}
	}, func(tx flow.Tx, in instruction) (int64, error) {
		s, _ := shelves.Get(tx, in.Name)
		s.Count, s.Tags, s.At = s.Count+1, append(s.Tags, in.Do), time.Unix(in.N, 999)
		switch shelves.Put(tx, in.Name, s); in.Do {
		case "fail":
			return 0, errors.New("no")
		case "panic":
			panic("late")
		case "undeclared":
			shelves.Get(tx, "other")
		case "write the read":
			shelves.Delete(tx, "other")
		case "other table":
			aside.Get(tx, struct{ A, B int32 }{})
		case "large":
			shelves.Put(tx, in.Name, shelf{Tags: []string{strings.Repeat("x", int(in.N))}})
		case "not text":
			shelves.Put(tx, in.Name, shelf{Tags: []string{"\xff"}})
		case "delete":
			shelves.Delete(tx, in.Name)
		}
		s, _ = shelves.Get(tx, in.Name)
		return s.Count, nil
	}, shelves)
	isEven  = flow.NewFunc("is_even@1", func(in instruction) (bool, error) { return in.N%2 == 0, nil })
	doubler = flow.NewFunc("doubler@1", func(in instruction) ([]instruction, error) { return []instruction{in, in}, nil })
)

// instructions returns a job with a source of some lines of CSV.
func instructions(t *testing.T, lines string) (*flow.Job, flow.Stream[instruction]) {
	path, job := filepath.Join(t.TempDir(), "in.csv"), flow.NewJob("job")
	if err := os.WriteFile(path, []byte("do,name,n\n"+lines), 0o600); err != nil {
		t.Fatal(err)
	}
	return job, flow.From[instruction](job, flow.Table{Name: "instructions", Options: map[string]string{"connector": "filesystem", "path": path, "format": "csv"}})
}

func expectPrinted(t *testing.T, job *flow.Job, want ...string) {
	t.Helper()
	var out strings.Builder
	if err := job.Run(t.Context(), standard.Connectors(), "csv", &out); err != nil {
		t.Fatal(err)
	}
	got := strings.Split(strings.NewReplacer(`"`, "", "\r", "").Replace(strings.TrimSpace(out.String())), "\n")
	for i, line := range want {
		if prefix, suffix, _ := strings.Cut(line, "…"); len(got) != len(want) || !strings.HasPrefix(got[i], prefix) || !strings.HasSuffix(got[i], suffix) {
			t.Fatalf("line %d is not %q:\n%s", i+1, line, out.String())
		}
	}
}

func TestATransactionThatBreaksARuleAbortsWithNoEffect(t *testing.T) {
	job, in := instructions(t, "add,a,1\nfail,a,1\npanic,a,1\npanic early,a,1\nundeclared,a,1\nwrite the read,a,1\nother table,a,1\n"+
		"large,a,70000\nnot text,a,1\nmany,a,256\nlong key,a,1100\nmany,a,255\ndelete,a,1\nadd,a,1\n")
	flow.Transact(in, obey, "done")
	job.Statement("SELECT number, committed, result, reason FROM done")
	expectPrinted(t, job, "number,committed,result,reason", "1,true,1,", "2,false,,no", "3,false,,panic at ledger_test.go:…late", "4,false,,panic at…early",
		"5,false,,the row {key:other} of shelves was not declared", "6,false,,the row {key:other} of shelves was declared only for reading",
		"7,false,,the table aside is not among…", "8,false,,a row of shelves can't be stored: it takes…the limit is 65536", "9,false,,a row of shelves…not UTF-8",
		"10,false,,the transaction declares more than 256 rows", "11,false,,a key of shelves…the limit is 1024", "12,true,2,", "13,true,0,", "14,true,1,")
}

func TestTheStreamsOfOneSourceRunInTheOrderOfItsRows(t *testing.T) {
	job, in := instructions(t, "x,a,1\ny,a,2\nz,a,3\n")
	flow.Transact(in.Filter(isEven), obey, "evens")
	flow.Transact(flow.FlatMap(in, doubler), obey, "twice")
	job.Statement("SELECT * FROM (SELECT number, 'even' AS s, event.do, result FROM evens UNION ALL SELECT number, 'twice', event.do, result FROM twice) ORDER BY 1")
	expectPrinted(t, job, "number,s,do,result", "1,twice,x,1", "2,twice,x,2", "3,even,y,3", "4,twice,y,4", "5,twice,y,5", "6,twice,z,6", "7,twice,z,7")
}

func TestALedgersTablesAreReadAsTheyEnd(t *testing.T) {
	lines := "x,a,1\n" + strings.Repeat("y,b,2\ndelete,b,2\n", 10_000) + "z,a,3\n" // in several batches
	job, in := instructions(t, lines)
	flow.Transact(in, obey, "done")
	job.Statement("SELECT key, `count`, tags[2], at FROM shelves")
	expectPrinted(t, job, "key,count,…", "a,2,z,1970-01-01T00:00:03.000000Z")

	job, in = instructions(t, lines)
	flow.Transact(in, obey, "done")
	shelves.Rows(job).View("copy", nil)
	aside.Rows(job).View("none", nil)
	job.Statement("SELECT COUNT(*), MAX(`count`), MIN(key) FROM copy")
	expectPrinted(t, job, "…", "1,2,a")
	explained, err := job.Check(standard.Connectors())
	for _, want := range []string{"run obey@1 over shelves, and add its outcome to done", "ledger table aside (a INT, b INT, value BOOLEAN, PRIMARY KEY (a, b))"} {
		if !strings.Contains(explained, want) {
			t.Errorf("the check lacks %q: %v\n%s", want, err, explained)
		}
	}
}

// A run that never ends gives each result as it comes, and each change to a table.
func TestARunFollowsALiveLedger(t *testing.T) {
	path, job := filepath.Join(t.TempDir(), "in.jsonl"), flow.NewJob("job")
	if err := os.WriteFile(path, []byte(`{"do":"x","name":"a","n":1}`+"\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	options := map[string]string{"connector": "filesystem", "path": path, "format": "json", "source.monitor-interval": "100 ms"}
	flow.Transact(flow.From[instruction](job, flow.Table{Name: "instructions", Options: options}), obey, "done")
	job.Statement("CREATE MATERIALIZED VIEW total AS SELECT SUM(`count`) AS n FROM shelves")
	ctx, stop := context.WithTimeout(t.Context(), time.Minute)
	printed, out := io.Pipe()
	go func() { _ = out.CloseWithError(job.Run(ctx, standard.Connectors(), "jsonl", out)) }()
	defer func() {
		stop()
		_, _ = io.Copy(io.Discard, printed) // until the run has ended
	}()
	lines := bufio.NewScanner(printed)
	expect := func(wanted ...string) {
		for _, want := range wanted {
			for !strings.Contains(lines.Text(), want) {
				if !lines.Scan() {
					t.Fatalf("no line has %s: %v", want, lines.Err())
				}
			}
		}
	}
	expect(`"shelves","key":"a","count":1`, `"done","number":1,`, `"total","n":1`)
	file, err := os.OpenFile(path, os.O_APPEND|os.O_WRONLY, 0)
	if err == nil {
		_, err = file.WriteString(`{"do":"y","name":"a","n":1}` + "\n")
	}
	if err = errors.Join(err, file.Close()); err != nil {
		t.Fatal(err)
	}
	expect(`"_change":"retracted"`, `"shelves","key":"a","count":2`, `"done","number":2,`, `"total","n":2`)
}

func TestALedgersMistakesAreExplained(t *testing.T) {
	const stream = "CREATE LEDGER STREAM s USING obey_v1 AS SELECT "
	for statement, want := range map[string]string{
		stream + "do, name, SUM(n) FROM instructions GROUP BY do, name":                            "the rows of one source",
		stream + "event.do, event.name, event.n FROM done":                                         "the rows of one source",
		stream + "key, key, `count` FROM shelves":                                                  "the rows of one source",
		stream + "do FROM instructions":                                                            "OBEY_V1(do STRING, name STRING, n BIGINT)",
		"CREATE LEDGER STREAM s USING obey AS SELECT * FROM instructions":                          "there is no function OBEY",
		"CREATE LEDGER STREAM done USING obey_v1 AS SELECT * FROM instructions":                    "already a table or view named done",
		"CREATE LEDGER VIEW v":                                                                     "expected STREAM",
		"CREATE LEDGER TABLE t (a INT, b INT, PRIMARY KEY (b))":                                    "starts with the columns of its PRIMARY KEY",
		"CREATE LEDGER TABLE t (a INT PRIMARY KEY, b INT) WITH ('connector' = 'kafka')":            "only plain columns",
		"CREATE LEDGER TABLE _t (a INT PRIMARY KEY, b INT)":                                        "can't start with _",
		"SELECT obey_v1(do, name, n) FROM instructions":                                            "OBEY_V1 is a transaction",
		"INSERT INTO shelves SELECT * FROM shelves":                                                "there is no table shelves to insert into",
		"CREATE MATERIALIZED VIEW v WITH ('priority' = 'true') AS SELECT * FROM done":              "SET 'ledger.priority' = 'true'",
		"CREATE TABLE _transactions (n INT); INSERT INTO _transactions SELECT n FROM instructions": "kept for the ledger",
		"SET 'ledger.schedule' = 'fast'":                                                           "write 'parallel' or 'serial'",
	} {
		job, in := instructions(t, "")
		flow.Transact(in, obey, "done")
		job.Statement(statement)
		if _, err := job.SQL(); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s gives %v, and not %q", statement, err, want)
		}
	}
	job, _ := instructions(t, "")
	job.Statement("CREATE FUNCTION obey_v1 AS 'obey@1' LANGUAGE GO; CREATE LEDGER TABLE shelves (key INT PRIMARY KEY, n INT); " + stream + "* FROM instructions")
	if _, err := job.SQL(); !strings.Contains(fmt.Sprint(err), "write CREATE LEDGER TABLE shelves (key STRING, count BIGINT") {
		t.Errorf("a table of other types gives %v", err)
	}
}
