package edge

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/blinklist/blinklist/internal/emit"
	"github.com/blinklist/blinklist/internal/rejects"
	"github.com/blinklist/blinklist/offload"
	"github.com/blinklist/blinklist/statecodec"
)

const (
	// Rejects of single messages reach the cloud as a sample, so that a broken sensor can't run
	// up the link bill. Their count always does.
	samplesPerHour = 100
	maxSamples     = 32
)

// task is the gateway's state as a function of its journal. It does no I/O, and no clock affects it.
type task struct {
	tables  []*table
	gateway string
	rejects *rejects.List
	log     *slog.Logger
	// watch is nil during a replay.
	watch *stopwatch

	// What the next segment must tell, besides rows and progress.
	samples []rejects.Reject
	lost    [offload.Lanes]bool

	sampleHour   time.Time
	sampledCount int
}

func (t *task) table(id uint64) *table {
	if i := slices.IndexFunc(t.tables, func(table *table) bool { return table.id == id }); i >= 0 {
		return t.tables[i]
	}
	return nil
}

// apply takes in one entry, and reports whether it had rows that showed event time.
func (t *task) apply(e *entry) (sawTime bool) {
	if e.kind == entryAlertsSent {
		for _, table := range t.tables {
			for _, alert := range table.alerts {
				if uint64(alert.id) == e.subject {
					alert.queue.dropBelow(e.count)
				}
			}
		}
		return false
	}
	table := t.table(e.subject)
	if table == nil {
		return false
	}
	if e.now.Trusted {
		table.checkArrivals(e)
		table.settle(e.now.Time)
	}
	switch e.kind {
	case entryMessages:
		t.takeTurn(table)
		sawTime = table.receive(e, t.watch)
	case entryIdle:
		table.reader.Read(nil, e.now.Time, nil) // dates any reject that a closing window causes
		table.Time.Elapse(time.Duration(e.count)*time.Microsecond, e.now)
	case entryNewSession:
		if table.Session != nil {
			t.notice(e.now.Time, rejects.Gap, table.name, fmt.Sprintf(
				"the broker had no session for this gateway, so what was published between %s and now may be missing; "+
					"unless the broker or the client id was changed, turn on the broker's persistence", rejects.SpellTime(table.LastHeard)))
		}
		table.Session = nil
		table.repeats.forgetSession()
	case entryTableState:
		state := tableState{}
		if json.Unmarshal(e.state, &state) == nil {
			table.tableState = state
		}
	case entrySourceState:
		table.Session = append([]byte{}, e.state...)
	case entryPosition:
		table.moveTo(e.state, e.count > 0)
	case entryGap:
		t.notice(e.now.Time, rejects.Gap, table.name, string(e.state))
	case entrySubscribed:
		if e.count > 0 && table.Session != nil {
			t.notice(e.now.Time, rejects.Gap, table.name, fmt.Sprintf(
				"a connection to the broker broke as it was made. If the broker had lost this gateway's session by then, "+
					"what was published between %s and now is missing", rejects.SpellTime(table.LastHeard)))
		}
		if table.LastHeard = e.now.Time; len(e.state) > 0 || table.Session == nil {
			table.Session = append([]byte{}, e.state...)
		}
	}
	for _, state := range table.keyed {
		state.Advance(table.Time.Watermark(table.endpoint.Table.WatermarkDelay), e.now.Time)
	}
	for _, inlet := range table.inlets {
		inlet.Advance(emit.Progress{Mark: table.provisional(), Now: e.now.Time, Idle: table.Time.Idle})
	}
	return sawTime
}

// reject records a problem with a message or a row.
func (t *task) reject(r rejects.Reject) {
	t.rejects.Add(r)
	if hour := r.Time.Truncate(time.Hour); !hour.Equal(t.sampleHour) {
		t.sampleHour, t.sampledCount = hour, 0
		t.log.Warn("rejected; `blinklist-edge rejects` lists this and any more", "source", r.Source, "reason", r.Reason)
	}
	if t.sampledCount < samplesPerHour && len(t.samples) < maxSamples/2 {
		t.sampledCount++
		t.samples = append(t.samples, r.Bounded())
	}
}

// notice records a problem with the gateway or its broker.
func (t *task) notice(at int64, kind rejects.Kind, source, reason string) {
	r := rejects.Reject{Time: time.UnixMicro(at), Gateway: t.gateway, Kind: kind, Source: source, Reason: reason}
	t.rejects.Add(r)
	t.log.Warn(reason, "source", source)
	if len(t.samples) < maxSamples {
		t.samples = append(t.samples, r.Bounded())
	}
}

// unsealedBytes returns the memory that a lane's next seal will free.
func (t *task) unsealedBytes(lane offload.Lane) (size int) {
	for _, table := range t.tables {
		if lane == offload.Bulk {
			size += table.raw.size()
		}
		for view := range table.viewsOn(lane) {
			size += view.unsealedBytes(offload.Partials) + view.unsealedBytes(offload.Rows) + len(view.lacks)
		}
	}
	return size
}

func (t *task) hasWindowsOn(lane offload.Lane) bool {
	for _, table := range t.tables {
		for view := range table.viewsOn(lane) {
			if view.plan.Window != nil {
				return true
			}
		}
	}
	return false
}

// consumption holds, by job and table, the time of the newest row. It outlives a table by one
// switch of jobs, as the table that takes its place lacks those rows.
type consumption map[uint64]map[uint64]consumedTime

type consumedTime struct {
	Through int64  `json:"through"`
	Timing  uint64 `json:"timing,omitempty"`
}

const consumptionKey = "consumed"

// snapshot returns the task's state. It must follow a seal: unsealed rows are not part of it.
func (t *task) snapshot() statecodec.Snapshot {
	state := statecodec.Snapshot{}
	t.rejects.Save(state)
	consumed := consumption{}
	for _, table := range t.tables {
		table.save(state)
		if consumed[table.job] == nil {
			consumed[table.job] = map[uint64]consumedTime{}
		}
		consumed[table.job][table.id] = consumedTime{table.consumedThrough(), table.Timing}
	}
	state.Put(consumptionKey, consumed)
	return state
}
