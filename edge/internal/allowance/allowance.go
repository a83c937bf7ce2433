// Package allowance counts a gateway's link bytes over the last 24 hours, and holds them to a budget.
package allowance

import (
	"sync"
	"time"

	"github.com/blinklist/blinklist/internal/wake"
)

const (
	day = 24 * time.Hour
	// slack is what may follow the last piece of a backlog: its headers, and its acknowledgement.
	slack = 24 << 10
	// worthwhile is the room that lifts a level. Less would go on connecting.
	worthwhile = 16 << 10
)

// Level says what the budget still allows.
type Level int

// The levels, from the one that allows most.
const (
	Open Level = iota
	// Reserve allows only the priority lane and control messages.
	Reserve
	Spent
)

// Allowance is an offload.Meter. It is safe for concurrent use.
type Allowance struct {
	// Changed is raised when the level or the budget changes.
	Changed wake.Signal

	save func(State) error
	// turn is held to save.
	turn chan struct{}

	mutex          sync.Mutex
	budget         int64
	level          Level
	ledger         ledger
	sent, received int64
	// leased is the sum of sent and received up to which the saved state answers for them.
	leased int64
	pace
}

// New goes on from a saved state. It calls save before it lets bytes pass that the state doesn't
// cover, so that no crash makes it count too few.
func New(saved State, save func(State) error) *Allowance {
	a := &Allowance{save: save, turn: make(chan struct{}, 1), budget: saved.Budget, level: min(max(saved.Level, Open), Spent), pace: saved.Pace.load()}
	a.ledger.load(saved.Buckets)
	a.ledger.add(saved.Lease)
	return a
}

// ceiling returns the count at which a level ends.
func (a *Allowance) ceiling(level Level) int64 {
	if level == Open {
		return a.budget - a.budget/10 - slack
	}
	return a.budget - 2*a.margin()
}

// margin is left for hanging up, and once more for what the cloud has sent by then.
func (a *Allowance) margin() int64 { return 4<<10 + a.budget/400 }

// settle brings the level up to date.
func (a *Allowance) settle() {
	a.ledger.expire()
	level, counted := Open, a.ledger.counted
	for a.budget > 0 && level < Spent && (counted >= a.ceiling(level) || level < a.level && counted > a.ceiling(level)-worthwhile) {
		level++
	}
	if level != a.level {
		a.level = level
		a.Changed.Raise()
	}
}

// SetBudget sets the bytes for any 24 hours, or no limit with 0. What was used before a lower
// budget came never takes its reserve, or a slip could cut a gateway off for a day.
func (a *Allowance) SetBudget(bytes int64) {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	if bytes == a.budget {
		return
	}
	if a.ledger.expire(); bytes > 0 && (a.budget == 0 || bytes < a.budget) {
		a.ledger.waive(a.ledger.counted - (bytes - bytes/10))
	}
	a.budget, a.leased, a.pace = bytes, 0, pace{heardAt: a.heardAt}
	a.settle()
	a.Changed.Raise()
}

// SetTime tells the true time, in microseconds. The first time, it lets the bytes of earlier runs
// age by the time that the gateway was off.
func (a *Allowance) SetTime(now int64) {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	a.ledger.date(now)
	a.settle()
}

// Send implements offload.Meter.
func (a *Allowance) Send(bytes int) bool {
	a.mutex.Lock()
	a.settle()
	allowed := a.budget == 0 || a.ledger.counted+int64(bytes) <= a.budget-a.margin()
	if allowed {
		a.count(&a.sent, bytes)
	} else if a.level != Spent {
		a.level = Spent
		a.Changed.Raise()
	}
	a.mutex.Unlock()
	a.renewLease()
	return allowed
}

// Received implements offload.Meter.
func (a *Allowance) Received(bytes int) {
	a.mutex.Lock()
	a.count(&a.received, bytes)
	a.mutex.Unlock()
	a.renewLease()
}

func (a *Allowance) count(total *int64, bytes int) {
	*total += int64(bytes)
	a.ledger.add(int64(bytes))
	a.settle()
}

// Affords returns from when the budget would not be spent by some more bytes.
func (a *Allowance) Affords(bytes int64) time.Time {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	if a.settle(); a.level == Open {
		return time.Time{}
	}
	return a.ledger.fallsTo(a.ceiling(Reserve) - bytes - 1)
}

// Figures are an allowance at one moment.
type Figures struct {
	Budget int64
	// Sent and Received count since New, and Used both over the last 24 to 25 hours.
	Sent, Received, Used int64
	// Room is what remains of a budget, but for the reserve.
	Room  int64
	Level Level
	// Lifts is when the level will be the next better one, if no more is used.
	Lifts time.Time
}

// Figures never waits for the disk.
func (a *Allowance) Figures() Figures {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	a.settle()
	f := Figures{Budget: a.budget, Sent: a.sent, Received: a.received, Used: a.ledger.used(), Level: a.level}
	if a.level == Open {
		f.Room = a.ceiling(Open) - a.ledger.counted
	} else {
		f.Lifts = a.ledger.fallsTo(a.ceiling(a.level-1) - worthwhile)
	}
	return f
}

// Spacing returns how long it takes for bytes to be no more than some percent of the budget.
func (a *Allowance) Spacing(bytes int64, percent float64) time.Duration {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	return a.spacing(bytes, percent)
}

func (a *Allowance) spacing(bytes int64, percent float64) time.Duration {
	if a.budget == 0 {
		return 0
	}
	return time.Duration(min(1, float64(bytes)/(float64(a.budget)*percent/100)) * float64(day))
}
