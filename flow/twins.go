package flow

import (
	"cmp"
	"fmt"
	"slices"
	"time"
	"unsafe"

	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/custom"
	"github.com/blinklist/blinklist/internal/twin"
)

// TwinKind is the registered code of some digital twins, for [Twins] and SQL. docs/twins.md is their guide.
type TwinKind[In, Shared, Result any] struct{ f *custom.Function }

// TwinOptions bound the work of a kind of twin.
type TwinOptions struct {
	// Rounds, up to 64, is how many links a result can travel over. With 0, twins see no results but only what is shared.
	Rounds int
	// MaxLinks, up to 1024, bounds a twin's named, near and correlated links, each. It is 32 by default.
	MaxLinks int
	// MaxRadius is the most metres that [Links.Near] may ask for. It sets the size of the index's cells, so keep it small.
	MaxRadius float64
}

// NewTwinKind registers a kind of twin.
//
// update is given a twin's events in order of event time, as a processor is. share says, from the twin's State, what
// other twins see of it and how it links. Both run on the twin's gateway if they can, and only what share gives crosses the link.
//
// compute gives a twin's result from its own shared value and from the twins that it links to. It is called whenever
// one of those changes: first with no results of theirs, and then with those of the round before, up to Rounds times.
//
// All three must depend on nothing but their arguments, and share must not change the State. An error or a panic is
// reported as a reject. What update did before stands, and share and compute give NULL.
func NewTwinKind[In, State, Shared, Result any](
	name string,
	update func(Self[State], In) error,
	share func(State, Links) Shared,
	compute func(self Peer[Shared, Result], linked []Peer[Shared, Result]) (Result, error),
	options TwinOptions,
) TwinKind[In, Shared, Result] {
	const farthest = 20_100_000 // a little over half way round the Earth
	logic := twin.Logic{Rounds: options.Rounds, MaxLinks: cmp.Or(options.MaxLinks, 32), MaxRadius: options.MaxRadius}
	if logic.Rounds < 0 || logic.Rounds > twin.MaxRounds || logic.MaxLinks < 0 || logic.MaxLinks > twin.MaxLinks ||
		logic.MaxRadius != 0 && !(logic.MaxRadius >= 0.01 && logic.MaxRadius <= farthest) {
		panic(fmt.Sprintf("flow: %s has the options %+v; Rounds goes up to %d, MaxLinks up to %d, and MaxRadius is 0 or from 0.01 to %d",
			name, options, twin.MaxRounds, twin.MaxLinks, farthest))
	}
	code := custom.TwinCode[In, State, Shared, Result]{
		Update: func(life custom.Life[State], event In) error { return update(Self[State]{life}, event) },
		Share:  func(state State, claims *twin.Claims) Shared { return share(state, Links{claims}) },
		Compute: func(self custom.Peer[Shared, Result], linked []custom.Peer[Shared, Result]) (Result, error) {
			return compute(Peer[Shared, Result](self), unsafe.Slice((*Peer[Shared, Result])(unsafe.SliceData(linked)), len(linked)))
		},
	}
	return TwinKind[In, Shared, Result]{code.Register(name, logic)}
}

// Self is a twin while it takes an event. It is valid until the call returns.
type Self[State any] struct{ life custom.Life[State] }

// State returns the twin's own state, to read and change. It starts as the zero value.
func (s Self[State]) State() *State { return s.life.State() }

// Time returns the event's time.
func (s Self[State]) Time() time.Time { return s.life.Time() }

// ExpireAfter ends the twin, with its state and links, unless another event comes within so much event time.
// It holds only until that event.
func (s Self[State]) ExpireAfter(silence time.Duration) { s.life.ExpireAfter(silence) }

// Links takes all of a twin's links: one that is not given again is gone. It is valid until the call returns.
// A link lets one twin see another, and not the other way round.
type Links struct{ claims *twin.Claims }

// To has the twin see others by their names, whenever those exist.
func (l Links) To(names ...string) { l.claims.Named = append(l.claims.Named, names...) }

// In makes the twin a child of the first parent, and each parent a child of the next. A parent sees its children, and
// exists while it has any, also with no events of its own. A further call replaces the parents.
func (l Links) In(parents ...string) { l.claims.Parents = slices.Clone(parents) }

// At gives the twin a position, in degrees, at which others may find it near.
func (l Links) At(latitude, longitude float64) {
	l.claims.Place = &twin.Place{Latitude: latitude, Longitude: longitude}
}

// Near has the twin see those within so many metres of its position.
func (l Links) Near(metres float64) { l.claims.Radius = metres }

// Correlate has the twin see those of a group whose series correlate with its own by at least so much, from 0 to 1, of
// either sign. A twin joins a group by this call. With the group "" it compares itself with the twins that it sees as near.
func (l Links) Correlate(series Series, least float64, group string) {
	l.claims.Likeness = &twin.Likeness{Series: twin.Series(series), Least: least, Group: group}
}

// The kinds of link.
const (
	LinkNamed      = "named"
	LinkChild      = "child"
	LinkNear       = "near"
	LinkCorrelated = "correlated"
)

// Peer is a twin as compute sees it. One that is linked in several ways comes once for each.
type Peer[Shared, Result any] struct {
	// Kind is that of the link, or "" for the twin itself.
	Name, Kind string
	// Weight is the metres of a near link, and the correlation of a correlated one.
	Weight float64
	// Gateway and UpdatedAt are those of its last event. They and Shared are zero for a parent that has had none.
	Gateway   string
	UpdatedAt time.Time
	Shared    Shared
	// Result is that of the round before. It is nil in the first round, after a failure, and for the twin itself.
	Result *Result
}

// Twin is a twin's row.
type Twin[Shared, Result any] struct {
	Name    string `flow:"twin"`
	Gateway string
	// UpdatedAt is the time of its last event, and AsOf the oldest of its own and its links'.
	UpdatedAt, AsOf     time.Time
	Latitude, Longitude *float64
	Shared              Shared
	// Result is nil after a failure. Settled is false if the last round still changed it.
	Result  *Result
	Settled bool
	Links   []Link
	// LinksOver counts the links that a limit has left out.
	LinksOver int64
}

// Link is a twin that another one sees. Its fields are as in a [Peer].
type Link struct {
	Peer, Kind string
	Weight     float64
	Gateway    string
	UpdatedAt  time.Time
}

// Twins returns a row for each key's twin, and for each of their parents. The rows change as events come, and have no
// event time. A twin's name is its key as text, with slashes between several values. Its gateway is that in a field
// of T with the column name gateway, which a source's [Table.Metadata] can fill.
func Twins[K, T, Shared, Result any](k Keyed[K, T], kind TwinKind[T, Shared, Result]) Stream[Twin[Shared, Result]] {
	j, keys, list := k.job, "_key", "*"
	if k.needTime("Twins"); k.window != nil {
		j.fail("Twins takes no window; aggregate the window first, and key the results")
	}
	if k.key.Type.Kind == column.Row {
		keys = values(itemsOf("_key.", k.key.Type.Fields))
	}
	if i := slices.IndexFunc(k.fields, func(f column.Field) bool { return f.Name == "gateway" }); i >= 0 {
		list = fmt.Sprintf("*, _%d AS gateway", i)
	}
	events := j.view("events", "SELECT "+list+" FROM "+k.name)
	call := fmt.Sprintf("TABLE(%s(TABLE %s PARTITION BY %s, DESCRIPTOR(_time), %s))", j.declare(kind.f), events, keys, k.row(""))
	return step[Twin[Shared, Result]](j, "twins", itemsOf("", fieldsOf[Twin[Shared, Result]](j)), "", call)
}
