package flow

import (
	"fmt"
	"reflect"
	"strings"
	"time"

	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/custom"
)

// Keyed is a stream whose rows are grouped by a key of type K, and perhaps by window.
type Keyed[K, T any] struct{ grouped }

// grouped is a view with the columns _key, _0, _1 and so on, and perhaps _time. So no name clashes with a window's.
type grouped struct {
	relation
	key    column.Field
	window *Window
}

// KeyBy groups rows by the field that key points to, as in func(e *Event) *string { return &e.Site }.
// That is called once, now. For a key of several values, point to a field that is a struct.
func KeyBy[T, K any](s Stream[T], key func(*T) *K) Keyed[K, T] {
	var row T
	offset := reflect.ValueOf(key(&row)).Pointer() - reflect.ValueOf(&row).Pointer()
	found, isField := fieldAt(reflect.TypeFor[T](), s.fields, offset, reflect.TypeFor[K]())
	if !isField {
		s.job.fail("KeyBy's function must return the address of a field of %s; to compute a key, Map first", reflect.TypeFor[T]())
	}
	items := []item{{found.value, column.Field{Name: "_key"}}}
	for i, it := range itemsOf("", s.fields) {
		items = append(items, item{it.value, column.Field{Name: fmt.Sprint("_", i)}})
	}
	return Keyed[K, T]{grouped{relation: step[T](s.job, "key_by", items, s.eventTime(""), s.name).relation, key: found.Field}}
}

// fieldAt finds the field of a type at an offset in a struct, or in the structs inside it.
func fieldAt(t reflect.Type, columns []column.Field, offset uintptr, want reflect.Type) (item, bool) {
	for i, it := range itemsOf("", columns) {
		switch f := t.Field(i); {
		case f.Offset == offset && f.Type == want:
			return it, true
		case f.Type.Kind() == reflect.Struct && offset >= f.Offset:
			if inner, found := fieldAt(f.Type, it.Type.Fields, offset-f.Offset, want); found {
				return item{it.value + "." + inner.value, inner.Field}, true
			}
		}
	}
	return item{}, false
}

// row spells the values of the row's fields, each after a prefix.
func (g grouped) row(prefix string) string {
	names := make([]string, len(g.fields))
	for i := range names {
		names[i] = fmt.Sprint(prefix, "_", i)
	}
	return strings.Join(names, ", ")
}

func (g grouped) needTime(step string) {
	if g.time == "" {
		g.job.fail("%s needs event time: set its source's Time; an aggregate or join with no window has none", step)
	}
}

// Window says which windows of event time rows belong to.
type Window struct{ size, slide, gap time.Duration }

// Tumbling returns windows that follow each other.
func Tumbling(size time.Duration) Window { return Window{size: size, slide: size} }

// Sliding returns windows of a size, one of which starts at each multiple of slide.
func Sliding(size, slide time.Duration) Window { return Window{size: size, slide: slide} }

// Session returns windows that end when a key has had no row for the gap.
func Session(gap time.Duration) Window { return Window{gap: gap} }

// Window groups the rows by window too, for [Aggregate], [Keyed.Reduce] and [Join].
func (k Keyed[K, T]) Window(w Window) Keyed[K, T] {
	if k.needTime("a window"); k.window != nil {
		k.job.fail("the stream already has a window; aggregate it, and then key the results")
	}
	k.window = &w
	return k
}

// table spells the rows with their windows' columns, if they have any.
func (g grouped) table() string {
	switch w, j := g.window, g.job; {
	case w == nil:
		return g.name
	case w.gap != 0:
		return fmt.Sprintf("TABLE(SESSION(TABLE %s PARTITION BY _key, DESCRIPTOR(_time), %s))", g.name, j.interval(w.gap))
	case w.slide == w.size:
		return fmt.Sprintf("TABLE(TUMBLE(TABLE %s, DESCRIPTOR(_time), %s))", g.name, j.interval(w.size))
	default:
		return fmt.Sprintf("TABLE(HOP(TABLE %s, DESCRIPTOR(_time), %s, %s))", g.name, j.interval(w.slide), j.interval(w.size))
	}
}

// call spells a table function over each key's rows.
func (g grouped) call(f *custom.Function, args string) string {
	return fmt.Sprintf("TABLE(%s(TABLE %s PARTITION BY _key, DESCRIPTOR(_time), %s))", g.job.declare(f), g.name, args)
}
