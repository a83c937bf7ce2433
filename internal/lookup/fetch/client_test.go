package fetch_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/lookup/driver"
)

// naturals is a table with a row for each n from 0 on, which fails for 13.
type naturals struct {
	delay             time.Duration
	mutex             sync.Mutex
	asked             []int64
	inFlight, busiest int
}

func (*naturals) MaxKeys() int { return 10 }
func (*naturals) Close()       {}

func (s *naturals) Fetch(_ context.Context, keys *column.Batch, each func(driver.Record) error) (err error) {
	s.mutex.Lock()
	s.asked, s.inFlight, s.busiest = append(s.asked, keys.Columns[0].Ints...), s.inFlight+1, max(s.busiest, s.inFlight+1)
	s.mutex.Unlock()
	time.Sleep(s.delay)
	s.mutex.Lock()
	s.inFlight--
	s.mutex.Unlock()
	for _, n := range keys.Columns[0].Ints {
		if n == 13 {
			return errors.New("unlucky")
		} else if n >= 0 && err == nil {
			err = each(driver.Record{Payload: fmt.Appendf(nil, `{"n":%d}`, n)})
		}
	}
	return err
}

func (s *naturals) open(t *testing.T, options string) *fixture {
	return open(t, "n INT", "'connector' = 'naturals', "+options, []int{0}, connectors.Connector{Name: "naturals", Lookup: driver.Lookup{
		Format: "json", NewFetcher: func(connectors.Config, driver.Request) (driver.Fetcher, error) { return s, nil },
	}})
}

func TestCache(t *testing.T) {
	const partial = "'lookup.cache' = 'PARTIAL', 'lookup.partial-cache."
	// A step is a key, or a pause.
	for _, c := range []struct{ options, steps, asked string }{
		{"'lookup.cache' = 'NONE'", "1 1 -1 -1", "[1 1 -1 -1]"},
		{partial + "max-rows' = '2'", "1 2 1 3 1 2 -1 -1 1", "[1 2 3 2 -1 1]"},
		{partial + "expire-after-write' = '10 s'", "1 -1 9s 1 -1 2 1s 1 -1 2", "[1 -1 2 1 -1]"},
		{partial + "expire-after-access' = '10 s'", "1 2 9s 1 9s 1 2", "[1 2 2]"},
		{partial + "cache-missing-key' = 'false'", "1 -1 1 -1", "[1 -1 -1]"},
		{partial + "expire-after-write' = '1 h', 'lookup.partial-cache.expire-missing-key-after' = '5 s'", "1 -1 4s -1 1s 1 -1", "[1 -1 -1]"},
		{partial + "expire-after-write' = '5 s', 'lookup.partial-cache.expire-missing-key-after' = '1 h'", "1 -1 5s 1 -1", "[1 -1 1]"},
		{partial + "max-rows' = '9', 'lookup.max-retries' = '2'", "13 1 13", "[13 13 13 1 13 13 13]"},
	} {
		synctest.Test(t, func(t *testing.T) {
			table := &naturals{}
			f := table.open(t, c.options+", 'lookup.partitions' = '1'")
			for step := range strings.FieldsSeq(c.steps) {
				if pause, err := time.ParseDuration(step); err == nil {
					time.Sleep(pause)
				} else if got := f.get(step); step != "13" {
					equal(t, got, map[bool]string{true: "[]", false: "[{n:" + step + "}]"}[step == "-1"])
				}
			}
			equal(t, c.options+fmt.Sprint(table.asked), c.options+c.asked)
		})
	}
}

func TestPartitionsWorkAtOnceAndFailAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		table := &naturals{delay: time.Second}
		f := table.open(t, "'lookup.cache' = 'PARTIAL', 'lookup.partitions' = '4', 'lookup.max-retries' = '0'")
		got := f.get(numbers(400)...)
		mentions(t, got, "unlucky")
		if unanswered := strings.Count(got, "?"); table.busiest != 4 || unanswered < 50 || unanswered > 150 {
			t.Errorf("%d requests were in flight, and %d keys have no answer", table.busiest, unanswered)
		}
		f.get(numbers(400)...)
		equal(t, f.client.Hits.Load(), int64(400-strings.Count(got, "?")))
	})
}

func TestAKeyThatAlwaysFailsHoldsUpNoOtherForGood(t *testing.T) {
	f := (&naturals{}).open(t, "'lookup.partitions' = '1', 'lookup.max-retries' = '0'")
	equal(t, f.get("1", "2", "3", "13"), "? ? ? ? unlucky")
	equal(t, f.get("1", "2", "3", "13"), "[{n:1}] [{n:2}] ? ? unlucky")
	equal(t, f.get("3", "13"), "[{n:3}] ? unlucky")
	before := f.client.Requests.Load()
	f.get(numbers(41)[14:]...)
	equal(t, f.client.Requests.Load()-before, 6) // of 1, 2, 4, 8, 10 and 2 keys
}

func TestFiles(t *testing.T) {
	dir := t.TempDir()
	write := func(name, text string) { equal(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600), nil) }
	f := open(t, "id STRING, n INT", "'connector' = 'filesystem', 'format' = 'csv', 'path' = '"+dir+"'", nil)
	mentions(t, f.load(), "has no files")
	write("1.csv", "a,b,c\n")
	mentions(t, f.load(), "none of its 1 records")
	write("1.csv", "n,id\n1,a\n1,2,3\nx,b\n")
	write("2.csv", "c,3\n")
	equal(t, f.load(), "{id:a,n:1} {id:b,n:null} {id:c,n:3}")
	mentions(t, strings.Join(f.skipped, "\n"), "1.csv:3: ", "1.csv:4: column n")
	write("2.csv", strings.Repeat("c,3\n", 20_000))
	mentions(t, f.load(), "more than 1 MiB")
}

func TestWrongOptions(t *testing.T) {
	const (
		jdbc = "'connector' = 'jdbc', 'table-name' = 't', 'url' = 'jdbc:postgresql://127.0.0.1/db"
		web  = "'connector' = 'http', 'format' = 'json', 'url' = 'http://127.0.0.1/"
	)
	for options, want := range map[string]string{
		jdbc + "', 'lookup.cache' = 'LRU'":                    "'NONE' or 'PARTIAL' or 'FULL'",
		jdbc + "', 'lookup.partial-cache.max-rows' = '5'":     "set 'lookup.cache' = 'PARTIAL'",
		jdbc + "', 'lookup.max-retry' = '5'":                  "lookup.max-retries",
		jdbc + "', 'lookup.partitions' = '0'":                 "from 1 to 256",
		jdbc + "', 'lookup.timeout' = 'soon'":                 "a duration",
		jdbc + "', 'format' = 'json'":                         "has no format",
		jdbc + "?socketFactory=x'":                            "parameter that is not supported",
		strings.Replace(jdbc, "postgresql", "mysql", 1) + "'": "no other database",
		strings.Replace(jdbc, "'t'", "'t; DROP t'", 1) + "'":  "expected a table or view",
		web + "{name}'": "doesn't look up by",
		web + "{id}', 'http.source.lookup.batch-size' = '5'":                                  "room for one key",
		web + "', 'http.source.lookup.batch-size' = '5'":                                      "'POST'",
		strings.Replace(web, "127.0.0.1", "{id}", 1) + "'":                                    "expected a URL",
		"'connector' = 'filesystem', 'format' = 'csv', 'path' = 'x', 'lookup.cache' = 'NONE'": "only be read whole",
	} {
		_, err := find("id STRING, n INT, name STRING", options, []int{0, 1})
		mentions(t, fmt.Sprint(err), want)
	}
}
