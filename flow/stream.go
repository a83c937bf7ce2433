package flow

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/custom"
)

// timeColumn takes the event time through the steps whose rows may have no field for it.
const timeColumn = "_time"

// Stream is rows of the struct T, each field of which is a column. Any number of steps may read one.
type Stream[T any] struct{ relation }

// relation is a table or view with a column for each field of a stream's type.
type relation struct {
	job    *Job
	name   string
	fields []column.Field
	time   string // the column with the event time, if there is one
	// shown are the columns that a sink gets.
	shown []item
}

func newStream[T any](j *Job, name, time string) Stream[T] {
	fields := fieldsOf[T](j)
	return Stream[T]{relation{job: j, name: name, fields: fields, time: time, shown: itemsOf("", fields)}}
}

func fieldsOf[T any](j *Job) []column.Field {
	fields, err := custom.Columns(reflect.TypeFor[T]())
	if err != nil {
		j.fail("%v", err)
	}
	return fields
}

// step returns the rows of a SELECT with an item for each field of T. time, unless empty, is their event time.
func step[T any](j *Job, kind string, items []item, time, from string) Stream[T] {
	if time == "" {
		return newStream[T](j, j.view(kind, "SELECT "+selectList(items)+"\nFROM "+from), "")
	}
	return newStream[T](j, j.view(kind, "SELECT "+selectList(items)+", "+time+" AS "+timeColumn+"\nFROM "+from), timeColumn)
}

// eventTime spells the event time after a prefix, or is empty.
func (r relation) eventTime(prefix string) string {
	if r.time == "" {
		return ""
	}
	return prefix + quoted(r.time)
}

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
	// Key names the columns of its PRIMARY KEY. A sink needs one for rows that change for ever, as those of [Twins] do.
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

// Query returns the rows of a SELECT, which has a column for each field of T. It may read the job's
// tables, and other streams by [Stream.Name]. timeColumn names its event time, or is empty.
func Query[T any](j *Job, query, timeColumn string) Stream[T] {
	inner := newStream[T](j, j.view("query", query), timeColumn)
	items := itemsOf("", inner.fields)
	for i, it := range items {
		if it.Type.Kind != column.Timestamp { // a window's bounds are known as such only while they are unchanged
			items[i].value = "CAST(" + it.value + " AS " + typeName(it.Type) + ")"
		}
	}
	return step[T](j, "typed", items, inner.eventTime(""), inner.name)
}

// Name returns the name by which SQL reads the stream. It has a column for each field of T. Its
// event time is in _time, but a source's stays in its own column, also through a Filter.
func (s Stream[T]) Name() string { return s.name }

// Filter keeps the rows for which f returns true.
func (s Stream[T]) Filter(f Func[T, bool]) Stream[T] {
	call := s.job.declare(f.f) + "(" + values(itemsOf("", s.fields)) + ")"
	s.name = s.job.view("filter", "SELECT * FROM "+s.name+"\nWHERE "+call)
	return s
}

// Map returns a row for each row, with the same event time. A row for which f fails is reported and left out.
func Map[T, U any](s Stream[T], f Func[T, U]) Stream[U] { return expand[U](s.relation, "map", f.f) }

// FlatMap returns any number of rows for each row, with the same event time.
func FlatMap[T, U any](s Stream[T], f Func[T, []U]) Stream[U] {
	return expand[U](s.relation, "flat_map", f.f)
}

// expand joins rows with a function's results. In a select list it would be called once for each field.
func expand[U any](r relation, kind string, f *custom.Function) Stream[U] {
	from := fmt.Sprintf("%s AS i CROSS JOIN LATERAL TABLE(%s(%s)) AS o", r.name, r.job.declare(f), values(itemsOf("i.", r.fields)))
	return step[U](r.job, kind, itemsOf("o.", fieldsOf[U](r.job)), r.eventTime("i."), from)
}

// Union returns the rows of both streams. It has an event time if both have.
func (s Stream[T]) Union(other Stream[T]) Stream[T] {
	list, time, otherTime := selectList(itemsOf("", s.fields)), "", ""
	if s.job.owns(other.relation); s.time != "" && other.time != "" {
		time, otherTime = s.eventTime(""), ", "+other.eventTime("")
	}
	return step[T](s.job, "union", itemsOf("", s.fields), time, s.name+"\nUNION ALL SELECT "+list+otherTime+" FROM "+other.name)
}

func (j *Job) owns(r relation) {
	if r.job != j {
		j.fail("a step reads a stream of another job")
	}
}

// View keeps the rows in the cloud, as CREATE MATERIALIZED VIEW does, with its options, which may be nil.
func (s Stream[T]) View(name string, options map[string]string) {
	s.job.Statement("CREATE MATERIALIZED VIEW " + quoted(name) + with(options) + " AS\n" + s.selectShown())
}

// Into declares a sink and writes the rows to it, as INSERT INTO does: on each gateway, with no cloud.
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

func (r relation) selectShown() string { return "SELECT " + selectList(r.shown) + " FROM " + r.name }
