package flow

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/blinklist/blinklist/internal/column"
)

// Table describes a source or a sink, as CREATE TABLE does.
type Table struct {
	Name string
	// Options are those of the WITH clause: 'connector', 'format' and so on.
	Options map[string]string
	// Time names a source's column with the event time, and Delay is how far its watermark stays behind.
	Time  string
	Delay time.Duration
	// Metadata has, for each of a source's columns that is not in the payload, its key: "topic", "gateway" and so on.
	Metadata map[string]string
	// Key names the columns of its PRIMARY KEY. A source drops the rows that repeat one. A sink needs one for rows
	// that change for ever, as those of [Twins] and [LedgerTable.Rows] do.
	Key []string
}

// From declares a source whose columns are the fields of T.
func From[T any](j *Job, source Table) Stream[T] {
	s := newStream[T](j, quoted(source.Name), source.Time)
	for _, name := range slices.Sorted(maps.Keys(source.Metadata)) {
		if !slices.ContainsFunc(s.fields, func(f column.Field) bool { return f.Name == name }) {
			j.fail("the metadata of %s names the column %s, which %s lacks", source.Name, name, reflect.TypeFor[T]())
		}
	}
	var lines []string
	for _, f := range s.fields {
		if key, isMetadata := source.Metadata[f.Name]; isMetadata {
			lines = append(lines, definition(f)+" METADATA FROM "+literal(key))
		} else {
			lines = append(lines, definition(f))
		}
	}
	if source.Time != "" {
		lines = append(lines, fmt.Sprintf("WATERMARK FOR %[1]s AS %[1]s - %s", quoted(source.Time), j.interval(source.Delay)))
	}
	j.createTable(source, lines)
	return s
}

func (j *Job) createTable(t Table, lines []string) {
	if len(t.Key) > 0 {
		lines = append(lines, "PRIMARY KEY ("+joined(t.Key, quoted)+") NOT ENFORCED")
	}
	j.Statement("CREATE TABLE " + quoted(t.Name) + " (\n  " + strings.Join(lines, ",\n  ") + "\n)" + with(t.Options))
}

// Into declares a sink and writes the rows to it, as INSERT INTO does. Each gateway writes its own to an MQTT sink,
// and the cloud writes any other, unless the option 'runs-on' says otherwise.
func (s Stream[T]) Into(sink Table) {
	if sink.Time != "" || sink.Delay != 0 || len(sink.Metadata) > 0 {
		s.job.fail("the sink %s can have only a name and options, and a key", sink.Name)
	}
	var lines []string
	for _, it := range s.shown {
		lines = append(lines, definition(it.Field))
	}
	s.job.createTable(sink, lines)
	s.job.Statement("INSERT INTO " + quoted(sink.Name) + "\n" + s.selectShown())
}
