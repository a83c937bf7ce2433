package judge

import (
	"maps"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/blinklist/blinklist/internal/mqtttest"
	"github.com/blinklist/blinklist/sim/internal/reference"
)

// Times are true, and count from the start of the data.
const (
	never = time.Duration(math.MaxInt64)
	// farFuture is how far ahead a row must be stamped for a gateway to disbelieve it.
	farFuture = 10 * time.Minute
	// longestDelay is how long a message of the cloud can be under way on a live connection.
	longestDelay = time.Minute
)

// Logbook is the truth about one gateway: what its devices published, and what its broker saw of that.
type Logbook struct {
	judge  *Judge
	origin reference.Origin
	// Each text has its own definition of a table. named has those of each name.
	tables map[*reference.Table]*tableLogbook
	named  map[string][]*tableLogbook

	mutex sync.Mutex
	// run is the version that it has had since switchedAt. That reads the tables in reads, which is nil until it is told.
	run        Run
	switchedAt time.Duration
	reads      map[string]bool
	// leftAt is when the job first ceased to be for it, and hasRun says that it has had any version.
	leftAt time.Duration
	hasRun bool
	// all has the deliveries that are in the views' places, if the job may change.
	all []*delivery
	// fresh deliveries are not yet in any view's places. undelivered ones are not known to be in
	// the cloud, and unacknowledged ones may still be in the broker. All are oldest first.
	fresh, undelivered, unacknowledged []*delivery
	queued                             int
	figures                            Figures
	// rejectable counts the unreadable payloads and values that were acknowledged, and must be reported.
	rejectable uint64

	// sheds says that the gateway was told to give up rows when it is full.
	sheds bool
	// wasFull says that it may have given up some of its history.
	wasFull bool
	// Its own clock has been wrong since misdatesFrom, by at most mostSkew.
	misdatesFrom, mostSkew time.Duration
	// damaged has, for each flipped bit, the time in which the rows came that only the gateway held.
	// Damage to a commit that was acknowledged at one of tornCommits can't be told from a power cut.
	damaged     []span
	ackedAt     time.Duration
	tornCommits map[time.Duration]bool

	// delivered is, for views without and with priority, the time by which the cloud claims to
	// have all that was acknowledged.
	delivered map[bool]time.Duration
	// claimed is the last claim as it stands, and unsteady says that a watermark may have been ahead of one.
	claimed  time.Duration
	unsteady bool
	drained  bool
	// clockLag is the most that the gateway's idea of the cloud's time, which no watermark passes, may have been behind.
	clockLag time.Duration
	// silence is the longest that the cloud may have gone without a word of the gateway.
	silence time.Duration
	// calm has the times in which nothing kept the gateway from its work.
	calm []span
	// reported has each kind of reject that the gateway or the cloud has shown for it.
	reported map[string]bool
}

type span struct{ from, to time.Duration }

// Figures count a gateway's messages.
type Figures struct{ Messages, Dropped, PeakQueue int }

type tableLogbook struct {
	*Logbook
	table  *reference.Table
	reader *reference.Reader
	// counts is set for one definition of each table, whose deliveries go into the logbook's figures.
	counts bool
	// transient says that the gateway need not always have the same subscription.
	transient bool
	// The watermark's delay is from leastDelay to mostDelay, as the text has it.
	leastDelay, mostDelay time.Duration
	// keys has the deliveries of each primary key.
	keys map[string][]*delivery
	// lead is the most that a row has been stamped ahead of its publication.
	lead time.Duration
	// Of believable rows: when the first was acknowledged, the newest of those that were, and when
	// the last was sent.
	firstAckedAt, newest, lastPublished time.Duration
	// heardAt is, by priority, when the cloud was known to have heard of a row. Until then it may
	// take the table for one that holds nothing back.
	heardAt map[bool]time.Duration
}

// delivery is one message on its way to one table.
type delivery struct {
	*tableLogbook
	rows []reference.Row
	// earlier has, by the index of a row whose primary key came before, the deliveries that had it.
	earlier map[int][]*delivery
	rejects uint64
	// runs are the versions to which the broker has sent it.
	runs []Run
	// ships says that some view in the cloud depends on it.
	ships                    bool
	step                     mqtttest.Step
	published, sentAt, acked time.Duration
	lead                     time.Duration
}

func (l *Logbook) addTable(table *reference.Table) error {
	reader, err := table.NewReader(l.origin)
	t := &tableLogbook{
		Logbook: l, table: table, reader: reader, counts: l.named[table.Name] == nil, keys: map[string][]*delivery{},
		firstAckedAt: never, newest: -never, heardAt: map[bool]time.Duration{}, leastDelay: never,
	}
	for _, text := range l.judge.Texts {
		other := sameTable(text, table.Name)
		if other != nil {
			t.leastDelay, t.mostDelay = min(t.leastDelay, other.Delay), max(t.mostDelay, other.Delay)
		}
		t.transient = t.transient || other == nil || other.Options["topic"] != table.Options["topic"] || !text.Where.Picks(l.origin.Labels)
	}
	l.tables[table], l.named[table.Name] = t, append(l.named[table.Name], t)
	return err
}

// Switch records the version that the gateway runs, and the tables that it reads.
func (l *Logbook) Switch(run Run, tables map[string]bool) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if l.reads = tables; run != l.run {
		l.run, l.switchedAt = run, l.judge.now()
	}
	l.hasRun = l.hasRun || run != Run{}
}

func (l *Logbook) changesTables() bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(l.tables)), func(t *tableLogbook) bool { return t.transient })
}

func (d *delivery) inBroker() bool { return d.step == mqtttest.Queued || d.step == mqtttest.Sent }

// lost reports whether the broker gave it up. If it was sent before that, it may count or not.
func (d *delivery) lost() bool { return d.step == 0 || d.step == mqtttest.Forgotten }

// Publish gives a message to the gateway's broker, for some tables. Each table's client has its name.
func (l *Logbook) Publish(broker interface{ Publish(...mqtttest.Message) }, tables []string, topic string, payload []byte) {
	now := l.judge.now()
	var deliveries []*delivery
	for _, name := range tables {
		first := len(deliveries)
		for _, t := range l.named[name] {
			rows, refused := t.reader.Read(topic, payload, l.judge.Start.Add(now))
			d := &delivery{tableLogbook: t, rows: rows, rejects: uint64(t.reader.BadValues), published: now, sentAt: never, acked: never}
			if refused {
				d.rejects = 1
			}
			deliveries = append(deliveries, d)
			deliveries[first].rejects = min(deliveries[first].rejects, d.rejects)
		}
	}
	broker.Publish(mqtttest.Message{Topic: topic, Payload: payload, Watch: func(client string, step mqtttest.Step) {
		for _, d := range deliveries {
			if d.table.Name == client {
				d.advance(step)
			}
		}
	}})
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.figures.Messages++
	for _, d := range deliveries {
		d.enter()
	}
}

func (d *delivery) enter() {
	d.fresh = append(d.fresh, d)
	if d.step == 0 {
		d.noteDropped()
		return
	}
	if d.undelivered = append(d.undelivered, d); d.counts {
		d.unacknowledged = append(d.unacknowledged, d)
	}
	for i, row := range d.rows {
		earlier := d.keys[row.Key]
		if row.Key != "" {
			d.keys[row.Key] = append(earlier, d)
		}
		if earlier != nil {
			if d.earlier == nil {
				d.earlier = map[int][]*delivery{}
			}
			d.earlier[i] = earlier
			continue
		}
		if d.judge.since(row.Time) > d.published+farFuture/2 {
			d.judge.futureRows.Add(1)
		}
		if !row.Time.IsZero() {
			d.tableLogbook.lead = max(d.tableLogbook.lead, min(d.judge.since(row.Time)-d.published, never/4))
		}
	}
	d.lead = d.tableLogbook.lead
}

func (d *delivery) advance(step mqtttest.Step) {
	now := d.judge.now()
	d.mutex.Lock()
	defer d.mutex.Unlock()
	switch d.step = step; step {
	case mqtttest.Queued:
		d.queue(1)
		d.figures.PeakQueue = max(d.figures.PeakQueue, d.queued)
	case mqtttest.Sent:
		d.sentAt, d.lastPublished = min(d.sentAt, now), max(d.lastPublished, d.published)
		if !slices.Contains(d.runs, d.run) {
			d.runs = append(d.runs, d.run)
		}
	case mqtttest.Forgotten:
		d.queue(-1)
		d.noteDropped()
	case mqtttest.Acknowledged:
		d.queue(-1)
		d.acked, d.ackedAt = now, now
		d.noteAcknowledged()
	}
}

func (d *delivery) queue(by int) {
	if d.counts {
		d.queued += by
	}
}

func (d *delivery) noteDropped() {
	if d.counts && !d.transient {
		d.figures.Dropped++
	}
}

func (d *delivery) noteAcknowledged() {
	if d.counts {
		d.rejectable += d.rejects
	}
	for i, row := range d.rows {
		if at := d.judge.since(row.Time); d.earlier[i] == nil && !row.Time.IsZero() && at < d.published+farFuture/2 {
			d.firstAckedAt, d.newest = min(d.firstAckedAt, d.acked), max(d.newest, min(at, d.published))
		}
	}
}

// Damage records a flipped bit, and whether it was in the journal.
func (l *Logbook) Damage(journal bool) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.damaged = append(l.damaged, span{l.delivered[true], l.judge.now()})
	if journal {
		l.tornCommits[l.ackedAt] = true
	}
}

// Misdate records how wrong the gateway's clock is after a step.
func (l *Logbook) Misdate(skew time.Duration) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if l.mostSkew == 0 {
		l.misdatesFrom = l.judge.now()
	}
	l.mostSkew = max(l.mostSkew, skew.Abs())
}

// Damaged reports whether a bit was ever flipped.
func (l *Logbook) Damaged() bool {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return len(l.damaged) > 0
}

// Figures returns the counts so far.
func (l *Logbook) Figures() Figures {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return l.figures
}

// Unacknowledged returns how many messages the broker holds for the gateway, and since when it could have taken the oldest.
func (l *Logbook) Unacknowledged() (count int, since time.Duration) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return l.held()
}

// held leaves out the session of a table that the gateway no longer reads, which its broker may keep.
func (l *Logbook) held() (count int, since time.Duration) {
	for len(l.unacknowledged) > 0 && !l.unacknowledged[0].inBroker() {
		l.unacknowledged = l.unacknowledged[1:]
	}
	if len(l.unacknowledged) > 0 && !l.changesTables() {
		return l.queued, l.unacknowledged[0].published
	}
	since = l.judge.now()
	for _, d := range l.unacknowledged {
		if d.inBroker() && l.reads[d.table.Name] {
			count, since = count+1, min(since, max(d.published, l.switchedAt))
		}
	}
	return count, since
}
