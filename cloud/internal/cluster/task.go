package cluster

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"sync"
	"time"
)

// Kind says what a task does.
type Kind string

// The kinds of task.
const (
	Intake Kind = "intake"
	Views  Kind = "views"
)

// Task is what is placed on a node.
type Task struct {
	Kind      Kind
	Partition int
}

// First is the task that also has all that is not spread: sources, lookup tables, ledgers and requests for history.
var First = Task{Views, 0}

// Tasks returns those of so many partitions. With one, its view task does the work of both.
func Tasks(partitions int) (tasks []Task) {
	for partition := range partitions {
		if tasks = append(tasks, Task{Views, partition}); partitions > 1 {
			tasks = append(tasks, Task{Intake, partition})
		}
	}
	return tasks
}

func (t Task) String() string { return fmt.Sprintf("%s-%d", t.Kind, t.Partition) }

// MarshalText makes a task a key in JSON.
func (t Task) MarshalText() ([]byte, error) { return []byte(t.String()), nil }

// UnmarshalText reads what String gives.
func (t *Task) UnmarshalText(text []byte) error {
	kind, number, _ := strings.Cut(string(text), "-")
	partition, err := strconv.Atoi(number)
	*t = Task{Kind(kind), partition}
	return err
}

// loadMemory is how long work counts towards a load.
const loadMemory = 30 * time.Second

// Work is what a task has done on its present node.
type Work struct {
	// Load is the share of a core that it has used lately.
	Load float64       `json:"load"`
	Busy time.Duration `json:"busy"`
	// Bytes are those of the records that it has read, and of the parts that it has finished or merged.
	Bytes uint64 `json:"bytes"`
}

// Meter measures a task's Work. Its zero value is ready.
type Meter struct {
	mutex sync.Mutex
	work  Work
	at    time.Time
}

// StartAt gives a task that has moved the load that it had.
func (m *Meter) StartAt(load float64) { m.work.Load, m.at = load, time.Now() }

// Add counts work that began at a time, and ends now.
func (m *Meter) Add(began time.Time, bytes int) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	now := time.Now()
	busy := now.Sub(began)
	m.work, m.at = Work{m.loadAt(now) + busy.Seconds()/loadMemory.Seconds(), m.work.Busy + busy, m.work.Bytes + uint64(bytes)}, now
}

func (m *Meter) loadAt(now time.Time) float64 {
	return m.work.Load * math.Exp(-now.Sub(m.at).Seconds()/loadMemory.Seconds())
}

// Work returns the figures as they are now.
func (m *Meter) Work() Work {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	return Work{m.loadAt(time.Now()), m.work.Busy, m.work.Bytes}
}
