package ledger_test

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/blinklist/blinklist/flow"
	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/keyed"
	"github.com/blinklist/blinklist/internal/ledger"
	"github.com/blinklist/blinklist/internal/plan"
	"github.com/blinklist/blinklist/statecodec"
)

// A mix reads one row and writes two, in a way that any other order of conflicting events would show.
type mix struct{ Read, From, To, Salt int64 }

// trail has a slice, so it is packed through vectors.
type trail struct{ Salts []int64 }

var (
	numbers = flow.NewLedgerTable[int64, int64]("numbers")
	trails  = flow.NewLedgerTable[string, trail]("trails")
	mixing  = flow.NewTransaction("mix@1", func(a flow.Access, m mix) {
		numbers.Reads(a, m.Read)
		numbers.Writes(a, m.From)
		trails.Writes(a, fmt.Sprint(m.To))
	}, func(tx flow.Tx, m mix) (int64, error) {
		read, _ := numbers.Get(tx, m.Read)
		from, _ := numbers.Get(tx, m.From)
		to, _ := trails.Get(tx, fmt.Sprint(m.To))
		mixed := mixOf(read, from, to.Salts, m.Salt)
		if numbers.Put(tx, m.From, mixed); mixed%5 == 0 {
			numbers.Delete(tx, m.From)
		}
		trails.Put(tx, fmt.Sprint(m.To), trail{append(to.Salts[len(to.Salts)/3:], m.Salt)})
		if mixed%7 == 0 {
			return 0, errors.New("seven")
		}
		return mixed, nil
	}, numbers, trails)
)

func mixOf(read, from int64, salts []int64, salt int64) int64 {
	for _, s := range salts {
		salt = salt*3 + s
	}
	return (read*31 + from*17 + salt) % 1_000_003
}

// model runs events one at a time, on maps.
type model struct {
	numbers map[int64]int64
	trails  map[int64][]int64
	results []string
}

func (m *model) run(e mix) {
	mixed := mixOf(m.numbers[e.Read], m.numbers[e.From], m.trails[e.To], e.Salt)
	if mixed%7 == 0 {
		m.results = append(m.results, fmt.Sprint(len(m.results)+1, " seven 0"))
		return
	}
	if m.numbers[e.From] = mixed; mixed%5 == 0 {
		delete(m.numbers, e.From)
	}
	m.trails[e.To] = append(slices.Clone(m.trails[e.To][len(m.trails[e.To])/3:]), e.Salt)
	m.results = append(m.results, fmt.Sprint(len(m.results)+1, "  ", mixed))
}

const minute = 60_000_000

type shelter map[string][]byte

func (s shelter) Get(key string) []byte { return s[key] }

func (s shelter) Put(key string, value []byte) {
	if s[key] = slices.Clone(value); len(value) == 0 {
		delete(s, key)
	}
}

func (s shelter) Range(prefix string, yield func(string, []byte) bool) {
	for _, key := range slices.Sorted(maps.Keys(s)) {
		if rest, has := strings.CutPrefix(key, prefix); has && !yield(rest, s[key]) {
			return
		}
	}
}

// rig is a ledger, what it has given, and what it has saved.
type rig struct {
	*ledger.Ledger
	t       *testing.T
	job     *plan.Job
	saved   statecodec.Snapshot
	shelter shelter
	now     int64
	results []string
	mirror  map[int64]int64
}

func newRig(t *testing.T, serial bool) *rig {
	job := flow.NewJob("job")
	flow.Transact(flow.From[mix](job, flow.Table{Name: "mixes"}), mixing, "mixed")
	text, err := job.SQL()
	if err != nil {
		t.Fatal(err)
	}
	r := &rig{t: t, saved: statecodec.Snapshot{}, mirror: map[int64]int64{}}
	r.job, _ = plan.Compile("job.sql", text)
	r.Ledger = ledger.New(ledger.Config{Watched: map[string]bool{"numbers": true}, Output: r.output, Serial: serial}, ledger.Last{})
	r.restore()
	return r
}

func (r *rig) output(of *plan.Table, b *column.Batch) {
	for row := range b.Len {
		key, value := b.Columns[0].Ints[row], b.Columns[len(b.Columns)-1].Ints[row]
		switch had, has := r.mirror[key]; {
		case of.Ledger == plan.LedgerResults:
			r.results = append(r.results, fmt.Sprintf("%d %s %d", key, b.Columns[plan.ResultReason].Bytes(row), value))
		case has != b.Retracted(row) || has && had != value:
			r.t.Fatalf("the change of %d to or from %d doesn't follow from the earlier ones", key, value)
		case has:
			delete(r.mirror, key)
		default:
			r.mirror[key] = value
		}
	}
}

func (r *rig) save() (puts int) {
	for name, table := range r.Tables {
		table.Save(func(key string, value []byte) {
			puts++
			keyed.Into(r.saved)(key, value)
		}, name+"/", false)
	}
	return puts
}

func (r *rig) restore() {
	config := r.Config
	config.Tables, r.shelter = map[string]*ledger.Table{}, shelter{}
	for _, q := range r.job.Queries {
		if q.HoldsLedgerRows() {
			config.Tables[q.Name] = ledger.NewTable(q.Source)
		}
	}
	for key, value := range r.saved {
		if name, key, _ := strings.Cut(key, "/"); len(value) > 0 {
			if err := config.Tables[name].Restore(key, value); err != nil {
				r.t.Fatal(err)
			}
		}
	}
	r.Ledger = ledger.New(config, r.Last)
}

func (r *rig) run(events ...mix) {
	feed := r.job.Queries[1]
	b := column.NewBatch(feed.Shipped)
	for _, e := range events {
		for i, value := range []int64{e.Read, e.From, e.To, e.Salt} {
			b.Columns[i].AppendInt(value)
		}
		b.Len++
	}
	r.Take(feed, b, "gateway", r.now)
	r.Flush()
}

func TestAnyScheduleGivesTheSerialOutcome(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(4))
	for seed, keys := range []int64{2, 40, 3000, 3000} {
		random, r := rand.New(rand.NewPCG(uint64(seed), 1)), newRig(t, seed == 3)
		want := model{numbers: map[int64]int64{}, trails: map[int64][]int64{}}
		for round := range 24 {
			events := make([]mix, []int{1, 30, 2500}[random.IntN(3)])
			for i := range events {
				events[i] = mix{random.Int64N(keys), random.Int64N(keys), random.Int64N(keys), random.Int64N(1000)}
				want.run(events[i])
			}
			r.now = int64(round) * minute
			switch r.run(events...); round % 6 {
			case 1:
				r.save()
			case 3:
				for name, table := range r.Tables {
					table.Evict(r.shelter, name+"/", int64(round-round%4)*minute)
				}
			case 4:
				r.save()
				r.restore()
			}
		}
		rows := map[int64]int64{}
		r.Tables["numbers"].Scan(func(b *column.Batch) bool {
			for row := range b.Len {
				rows[b.Columns[0].Ints[row]] = b.Columns[1].Ints[row]
			}
			return true
		})
		if !slices.Equal(r.results, want.results) || !maps.Equal(rows, want.numbers) || !maps.Equal(r.mirror, want.numbers) {
			t.Errorf("with %d keys, the results, rows or changes are not those of one event at a time", keys)
		}
	}
}

func TestTimesRiseUnlessTheClockWasFarAhead(t *testing.T) {
	r := newRig(t, false)
	for _, step := range []struct{ now, want int64 }{{minute, minute + 1}, {minute, minute + 3}, {1, minute + 5}, {90 * minute, 90*minute + 1}, {2 * minute, 2*minute + 1}} {
		r.now = step.now
		if r.run(mix{}, mix{}); r.DecidedAt != step.want {
			t.Errorf("at %d the second of two events is decided at %d, and not %d", step.now, r.DecidedAt, step.want)
		}
	}
}

// A key that was packed in another way would no longer find its row.
func TestTheStoredFormOfARowStaysAsItIs(t *testing.T) {
	r := newRig(t, false)
	r.run(mix{From: -3, To: 12, Salt: 302})
	r.save()
	const want = `map["numbers/\x01\a\xfd":"\x01\x01\xf9\x01." "trails/\x01\v12":"\x01\x01\n\x01\xf9\x01."]`
	if got := fmt.Sprintf("%q", r.saved); got != want {
		t.Errorf("the rows are stored as %s", got)
	}
	for data, want := range map[string]error{"\x02\x01\x00": statecodec.ErrNewer, "\x01": statecodec.ErrCorrupt} {
		if err := r.Tables["numbers"].Restore("\x01\x00", []byte(data)); !errors.Is(err, want) {
			t.Errorf("%q gives %v", data, err)
		}
	}
}

func TestASaveHasOnlyTheRowsThatChanged(t *testing.T) {
	r := newRig(t, false)
	r.run(mix{1, 1, 1, 1}, mix{2, 2, 2, 2}, mix{3, 3, 3, 3})
	r.save()
	r.run(mix{Read: 1, From: 2, To: 2, Salt: 2}, mix{Read: 3, From: 3, To: 3, Salt: 7})
	if last, puts := r.results[4], r.save(); last != "5 seven 0" || puts != 2 {
		t.Errorf("after %q, %d rows were saved", r.results[3:], puts)
	}
}
