package edge

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/blinklist/blinklist/internal/rejects"
	"github.com/blinklist/blinklist/internal/release"
	"github.com/blinklist/blinklist/internal/watermark"
	"github.com/blinklist/blinklist/offload"
)

// Status is what a gateway knows of itself. GET /status serves it as JSON.
type Status struct {
	// Name is empty until the gateway has joined.
	Name    string            `json:"name"`
	Labels  map[string]string `json:"labels,omitempty"`
	Release string            `json:"release"`
	// Ready says that the gateway holds its jobs, their sources are subscribed, and the cloud has
	// not refused it. It needs no link.
	Ready bool `json:"ready"`
	// Problems each name a cause and the way out. A link that is merely down is not one.
	Problems []string `json:"problems"`

	Connected bool `json:"connected"`
	// Link is the cloud's address while connected, and otherwise the reason why not.
	Link string `json:"link"`
	// LinkIP is the IP and port in use, if that address stands for several.
	LinkIP string `json:"link_ip,omitempty"`
	// LinkTransport is "quic" or "tcp" while connected.
	LinkTransport string `json:"link_transport,omitempty"`
	// LinkSentBytes and LinkReceivedBytes count since the start, and LinkUsedBytes both over the last 24 hours.
	LinkSentBytes     uint64 `json:"link_sent_bytes"`
	LinkReceivedBytes uint64 `json:"link_received_bytes"`
	LinkUsedBytes     int64  `json:"link_used_bytes"`
	// CertificateExpires is when its certificate does. It is renewed before then, or at the first contact after.
	CertificateExpires time.Time `json:"certificate_expires,omitzero"`
	// TimeKnown says that the cloud has told its time in this boot of the machine.
	TimeKnown       bool   `json:"time_known"`
	BacklogSegments uint64 `json:"backlog_segments"`
	BacklogBytes    int64  `json:"backlog_bytes"`
	// ResendBytes is about the size of the confirmed segments that are kept for a cloud that is
	// restored from a backup. They hold all results that were sealed after ResendFrom.
	ResendBytes int64     `json:"resend_bytes"`
	ResendFrom  time.Time `json:"resend_from,omitzero"`
	// DiskUsedBytes includes those and raw history, which both give way to a backlog.
	DiskUsedBytes   int64 `json:"disk_used_bytes"`
	DiskBudgetBytes int64 `json:"disk_budget_bytes"`
	// DiskLeftSeconds is when the backlog will fill the budget at its present growth; 0 if it isn't growing.
	DiskLeftSeconds int64 `json:"disk_left_seconds,omitempty"`
	// FoldedBytes is what folding has freed since the start.
	FoldedBytes int64 `json:"folded_bytes"`
	// HistoryFrom is when the oldest message in the raw history came.
	HistoryFrom time.Time `json:"history_from,omitzero"`

	// Settings are those in force.
	Settings offload.Settings `json:"settings"`
	// Moves counts the changes of cut since the start.
	Moves uint64 `json:"moves"`

	// Upgrade is how far it is with the cloud's order.
	Upgrade offload.UpgradeProgress `json:"upgrade,omitzero"`
	// EncryptionKey is the id of the key that the data folder is written with, or "none".
	EncryptionKey string `json:"encryption_key"`

	Jobs    []JobStatus   `json:"jobs"`
	Tables  []TableStatus `json:"tables"`
	Queries []QueryStatus `json:"queries"`
	Replies []ReplyStatus `json:"replies,omitempty"`
	// Rejects counts each kind of reject.
	Rejects map[string]uint64 `json:"rejects"`
}

// TableStatus describes one source table.
type TableStatus struct {
	// Name is job.table.
	Name       string `json:"name"`
	Subscribed bool   `json:"subscribed"`
	Messages   uint64 `json:"messages"`
	// Repeats are messages that the broker sent again, and rows whose primary key was known. Neither counted again.
	Repeats uint64 `json:"repeats"`
	// FutureRows were stamped so far ahead that they didn't move the watermark.
	FutureRows   uint64    `json:"future_rows"`
	Watermark    time.Time `json:"watermark,omitzero"`
	StateBytes   int       `json:"state_bytes"`
	QueuedAlerts int       `json:"queued_alerts"`
	// EmptyColumns have been NULL in every row since the gateway started.
	EmptyColumns []string `json:"empty_columns,omitempty"`
}

// QueryStatus describes the gateway's part of one view.
type QueryStatus struct {
	// Name is job.view.
	Name string `json:"name"`
	// Cut is "partials", "rows" or "raw", and Reason says why it last moved.
	Cut      string `json:"cut"`
	Reason   string `json:"reason,omitempty"`
	Priority bool   `json:"priority,omitempty"`
	// StateBytes is the memory that its partials last held at a seal, or what it holds now if that is more.
	StateBytes int `json:"state_bytes"`
	// CPU is in cores, at the partials cut. It is measured at the other cuts too, now and then.
	CPU float64 `json:"cpu"`
}

// workState is what the loop has published.
type workState struct {
	ready, stalled bool
	jobs           []JobStatus
	runs           []offload.Run
	tables         []TableStatus
	queries        []QueryStatus
	diskLeft       time.Duration
	problems       map[string]string
}

// Status never waits for the disk or the link.
func (g *Gateway) Status() Status {
	link := g.linkFigures()
	s := Status{
		Release: release.Own().Version, Problems: []string{}, TimeKnown: g.clock.now().Trusted,
		Connected: link.connected, Link: link.description, LinkIP: link.ip, LinkTransport: link.transport,
		LinkSentBytes: link.sent, LinkReceivedBytes: link.received, LinkUsedBytes: link.usedToday,
		DiskUsedBytes: g.loop.diskUsed(), DiskBudgetBytes: int64(g.disk()), HistoryFrom: g.historyFrom(), Settings: g.settings(),
		FoldedBytes: g.folder.freed.Load(), Moves: g.loop.steering.moves.Load(),
		Upgrade: g.upgrader.reported(), Rejects: map[string]uint64{}, EncryptionKey: g.stored.Keys().Current().String(),
	}
	s.Replies = g.replies.describe()
	for _, o := range g.outboxes {
		backlog := o.state()
		s.BacklogSegments += backlog.Last.Number - backlog.Confirmed
		bytes := o.backlogBytes()
		s.BacklogBytes, s.ResendBytes = s.BacklogBytes+bytes, s.ResendBytes+max(0, o.Size()-bytes)
	}
	for kind, count := range g.rejects.Counts() {
		s.Rejects[string(kind)] = count
	}
	g.mutex.Lock()
	defer g.mutex.Unlock()
	s.CertificateExpires = g.identity.Expires
	s.ResendFrom, s.Jobs = g.resendFrom(), slices.Clone(g.work.jobs)
	s.Name, s.Labels, s.Tables = g.identity.Name, maps.Clone(g.identity.Labels), slices.Clone(g.work.tables)
	s.Ready, s.Queries, s.DiskLeftSeconds = g.work.ready && !link.refused, slices.Clone(g.work.queries), int64(g.work.diskLeft.Seconds())
	for _, about := range slices.Sorted(maps.Keys(g.work.problems)) {
		s.Problems = append(s.Problems, about+": "+g.work.problems[about])
	}
	if link.refused {
		s.Problems = append(s.Problems, "link: "+link.description)
	}
	return s
}

// publish shows the loop's state to Status, and has a change of the cuts or the jobs reported to the cloud.
func (l *loop) publish() {
	tables := make([]TableStatus, len(l.task.tables))
	var queries []QueryStatus
	ready := l.holdsJobs && !l.unplanned
	for i, t := range l.task.tables {
		status := TableStatus{StateBytes: t.raw.size(), Name: t.name, Messages: t.Messages, Repeats: t.Repeats, FutureRows: t.Time.FutureRows, EmptyColumns: t.reader.EmptyColumns()}
		status.Subscribed = slices.ContainsFunc(l.sources, func(s *source) bool { return s.table == t && !s.subscribedAt.IsZero() })
		if t.keys != nil {
			status.Repeats, status.StateBytes = status.Repeats+t.keys.Repeats, status.StateBytes+t.keys.Size()
		}
		if mark := t.provisional(); mark != watermark.None {
			status.Watermark = time.UnixMicro(mark).UTC()
		}
		for _, view := range t.views {
			status.StateBytes += view.heldBytes()
			queries = append(queries, t.describe(view))
		}
		for _, alert := range t.alerts {
			status.StateBytes += alert.stream.Size()
			status.QueuedAlerts += alert.queue.length()
		}
		tables[i], ready = status, ready && status.Subscribed
	}
	left, moved := l.timeLeft(), false
	jobs, runs := l.describeJobs(tables)
	l.update(func() {
		moved = !slices.EqualFunc(l.work.queries, queries, samePlacement) || !slices.Equal(l.work.runs, runs) || l.work.stalled != l.diskFull
		l.work.jobs, l.work.runs, l.work.stalled = jobs, runs, l.diskFull
		l.work.ready, l.work.tables, l.work.queries, l.work.diskLeft, l.revision = ready, tables, queries, left, l.jobs.Revision
	})
	if moved {
		l.reports.Raise()
	}
}

func samePlacement(a, b QueryStatus) bool {
	return a.Name == b.Name && a.Cut == b.Cut && a.Reason == b.Reason
}

func (t *table) describe(view *viewQuery) QueryStatus {
	return QueryStatus{
		Name: view.name, Cut: t.cutFor(view, true).String(), Reason: view.Reason, Priority: view.plan.Priority,
		StateBytes: max(view.heldBytes(), view.costs.stateBytes), CPU: max(0, view.costs.at[offload.Partials].cpu(t.costs.rate)),
	}
}

// setProblem records what is wrong with one thing or, with a nil err, that it works again.
func (g *Gateway) setProblem(about string, err error) {
	var was, is string
	if err != nil {
		is = rejects.Text(err.Error())
	}
	g.update(func() {
		if was = g.work.problems[about]; err == nil {
			delete(g.work.problems, about)
		} else {
			g.work.problems[about] = is
		}
	})
	switch {
	case is == was:
		return
	case err == nil:
		g.log.Info(about + " works again")
	default:
		g.log.Error(about + ": " + is)
	}
	g.reports.Raise()
}

func (g *Gateway) clearProblems(prefixes ...string) {
	g.update(func() {
		for _, prefix := range prefixes {
			maps.DeleteFunc(g.work.problems, func(about, _ string) bool { return strings.HasPrefix(about, prefix) })
		}
	})
	g.reports.Raise()
}
