package flow

import (
	"fmt"

	"github.com/blinklist/blinklist/internal/custom"
)

// Func is a registered function, for [Map], [FlatMap], [Stream.Filter] and SQL.
type Func[In, Out any] struct{ f *custom.Function }

// NewFunc registers a function under a name and a version, such as "split@1". In SQL its arguments
// are the fields of In, or In itself if that is no struct. An error or a panic is reported as a
// reject, and gives NULL.
//
// f must give equal results for equal arguments. It may be called again for a row, and from several goroutines at once.
func NewFunc[In, Out any](name string, f func(In) (Out, error)) Func[In, Out] {
	return Func[In, Out]{custom.RegisterScalar(name, f)}
}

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
