package flow

import (
	"reflect"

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

func (r relation) selectShown() string { return "SELECT " + selectList(r.shown) + " FROM " + r.name }
