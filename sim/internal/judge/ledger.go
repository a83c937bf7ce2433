package judge

import (
	"math"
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
)

// Ledger is the truth about one gateway: what its devices published, and what its broker saw of that.
type Ledger struct {
	judge  *Judge
	origin reference.Origin
	tables map[string]*tableLedger

	mutex sync.Mutex
	// fresh deliveries are not yet in any view's places. undelivered ones are not known to be in
	// the cloud, and unacknowledged ones may still be in the broker. All are oldest first.
	fresh, undelivered, unacknowledged []*delivery
	queued                             int
	figures                            Figures
	// rejectable counts the unreadable payloads and values that were acknowledged, and must be reported.
	rejectable uint64

	// sheds says that the gateway was told to give up rows when it is full.
	sheds bool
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

type tableLedger struct {
	*Ledger
	table  *reference.Table
	reader *reference.Reader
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
	*tableLedger
	rows []reference.Row
	// earlier has, by the index of a row whose primary key came before, the deliveries that had it.
	earlier map[int][]*delivery
	rejects uint64
	// ships says that some view in the cloud depends on it.
	ships                    bool
	step                     mqtttest.Step
	published, sentAt, acked time.Duration
	lead                     time.Duration
}

func (d *delivery) inBroker() bool { return d.step == mqtttest.Queued || d.step == mqtttest.Sent }

// lost reports whether the broker gave it up. If it was sent before that, it may count or not.
func (d *delivery) lost() bool { return d.step == 0 || d.step == mqtttest.Forgotten }

// Publish gives a message to the gateway's broker, for some tables. Each table's client has its name.
func (l *Ledger) Publish(broker interface{ Publish(...mqtttest.Message) }, tables []string, topic string, payload []byte) {
	now := l.judge.now()
	deliveries := make([]*delivery, len(tables))
	for i, name := range tables {
		t := l.tables[name]
		deliveries[i] = &delivery{tableLedger: t, published: now, sentAt: never, acked: never}
		rows, refused := t.reader.Read(topic, payload, l.judge.Start.Add(now))
		if deliveries[i].rows, deliveries[i].rejects = rows, uint64(t.reader.BadValues); refused {
			deliveries[i].rejects = 1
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
		d.figures.Dropped++
		return
	}
	d.undelivered, d.unacknowledged = append(d.undelivered, d), append(d.unacknowledged, d)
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
			d.tableLedger.lead = max(d.tableLedger.lead, min(d.judge.since(row.Time)-d.published, never/4))
		}
	}
	d.lead = d.tableLedger.lead
}

func (d *delivery) advance(step mqtttest.Step) {
	now := d.judge.now()
	d.mutex.Lock()
	defer d.mutex.Unlock()
	switch d.step = step; step {
	case mqtttest.Queued:
		d.queued++
		d.figures.PeakQueue = max(d.figures.PeakQueue, d.queued)
	case mqtttest.Sent:
		d.sentAt, d.lastPublished = min(d.sentAt, now), max(d.lastPublished, d.published)
	case mqtttest.Forgotten:
		d.queued--
		d.figures.Dropped++
	case mqtttest.Acknowledged:
		d.queued--
		d.acked, d.ackedAt = now, now
		d.noteAcknowledged()
	}
}

func (d *delivery) noteAcknowledged() {
	d.rejectable += d.rejects
	for i, row := range d.rows {
		if at := d.judge.since(row.Time); d.earlier[i] == nil && !row.Time.IsZero() && at < d.published+farFuture/2 {
			d.firstAckedAt, d.newest = min(d.firstAckedAt, d.acked), max(d.newest, min(at, d.published))
		}
	}
}

// Damage records a flipped bit, and whether it was in the journal.
func (l *Ledger) Damage(journal bool) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.damaged = append(l.damaged, span{l.delivered[true], l.judge.now()})
	if journal {
		l.tornCommits[l.ackedAt] = true
	}
}

// Misdate records how wrong the gateway's clock is after a step.
func (l *Ledger) Misdate(skew time.Duration) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if l.mostSkew == 0 {
		l.misdatesFrom = l.judge.now()
	}
	l.mostSkew = max(l.mostSkew, skew.Abs())
}

// Damaged reports whether a bit was ever flipped.
func (l *Ledger) Damaged() bool {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return len(l.damaged) > 0
}

// Figures returns the counts so far.
func (l *Ledger) Figures() Figures {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return l.figures
}

// Unacknowledged returns how many messages the broker holds, and when the oldest was published.
func (l *Ledger) Unacknowledged() (count int, since time.Duration) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	for len(l.unacknowledged) > 0 && !l.unacknowledged[0].inBroker() {
		l.unacknowledged = l.unacknowledged[1:]
	}
	if len(l.unacknowledged) == 0 {
		return 0, l.judge.now()
	}
	return l.queued, l.unacknowledged[0].published
}
