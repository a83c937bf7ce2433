package cloud

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/blinklist/blinklist/cloud/internal/audit"
	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/plan"
	"github.com/blinklist/blinklist/internal/rejects"
)

const (
	// A call takes two records. Refusals have a stream of their own, so that strangers push out nothing else.
	auditRecords, refusalRecords = 100_000, 10_000
	// A node records so many refusals of one token, or of all strangers, at once, and then one in each interval.
	refusalBurst, refusalInterval = 20, 10 * time.Second
	auditTimeout                  = 15 * time.Second

	// No token's name has parentheses.
	theCloud = "(cloud)"
)

var auditColumns = []column.Field{
	{Name: "began_at", Type: column.Type{Kind: column.Timestamp, Precision: 6}}, {Name: "who", Type: textType}, {Name: "address", Type: textType},
	{Name: "node", Type: textType}, {Name: "action", Type: textType}, {Name: "detail", Type: textType}, {Name: "outcome", Type: textType},
	{Name: "status", Type: countType}, {Name: "problem", Type: textType},
}

type auditing struct {
	actions, refusals *audit.Log

	mutex sync.Mutex
	paces map[string]*refusalPace // by the token's name
}

type refusalPace struct {
	*rate.Limiter
	skipped int
}

func (c *Cloud) openAudit(ctx context.Context) error {
	actions, err := c.guard.Stream(ctx, "audit")
	if err != nil {
		return err
	}
	refusals, err := c.guard.Stream(ctx, "refusals")
	c.auditing.actions, c.auditing.refusals = audit.New(actions, &c.framer, auditRecords), audit.New(refusals, &c.framer, refusalRecords)
	c.auditing.paces = map[string]*refusalPace{}
	return err
}

// audit records what the cloud has done by itself, such as the action "gateway joined". It returns once that is stored.
func (c *Cloud) audit(ctx context.Context, action, format string, args ...any) {
	_ = c.record(ctx, c.auditing.actions, audit.Entry{ // it has logged any failure
		ID: c.newID(), At: c.now(), Who: theCloud, Action: action, Detail: fmt.Sprintf(format, args...), Outcome: audit.Done,
	})
}

// auditDetail says, for the audit log, what a request is about. It must be given no secret. A later call replaces it.
func auditDetail(r *http.Request, format string, args ...any) {
	callOf(r).detail = fmt.Sprintf(format, args...)
}

// record outlasts a caller who has gone. An entry that the store won't take goes to the node's log.
func (c *Cloud) record(ctx context.Context, to *audit.Log, entry audit.Entry) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), auditTimeout)
	defer cancel()
	entry.Node = c.config.Name
	for _, text := range []*string{&entry.Action, &entry.Detail, &entry.Error} {
		*text = rejects.Text(withoutTokens(*text))
	}
	err := to.Add(ctx, entry)
	if err != nil {
		c.log.Error("the audit log lacks an entry", "who", entry.Who, "address", entry.Address, "action", entry.Action,
			"detail", entry.Detail, "outcome", entry.Outcome, "error", err)
	}
	return err
}

// audited records a call before it is served, so that not even a crash leaves a change without a trace, and again after.
func (c *Cloud) audited(r *http.Request, serve func() error) error {
	call := callOf(r)
	entry := audit.Entry{ID: c.newID(), At: c.now(), Who: call.name, Address: r.RemoteAddr, Action: r.Method + " " + r.URL.Path, Outcome: audit.Unfinished}
	// A store that is too full for the entry must still be backed up.
	if err := c.record(r.Context(), c.auditing.actions, entry); err != nil && r.Method != http.MethodGet {
		return fmt.Errorf("nothing was done, as the audit log can't be written: %w", err)
	}
	err := serve()
	if entry.Detail, entry.Outcome, entry.Status = call.detail, audit.Done, http.StatusOK; err != nil {
		entry.Outcome, entry.Status, entry.Error = audit.Failed, statusOf(err), spellProblem(err)
	}
	_ = c.record(r.Context(), c.auditing.actions, entry) // it has logged any failure, and what is done is done
	return err
}

// auditRefusal records the route and not the path, which is a stranger's text.
func (c *Cloud) auditRefusal(r *http.Request, who string, refusal error) {
	skipped, due := c.auditing.pace(who)
	if !due || c.unfit() != nil {
		return
	}
	entry := audit.Entry{ID: c.newID(), At: c.now(), Who: who, Address: r.RemoteAddr, Action: r.Pattern, Outcome: audit.Refused, Status: statusOf(refusal)}
	if entry.Error = firstClause(refusal); skipped > 0 {
		entry.Detail = fmt.Sprintf("after %d more refusals that were not recorded", skipped)
	}
	_ = c.record(r.Context(), c.auditing.refusals, entry) // it has logged any failure
}

func (a *auditing) pace(who string) (skipped int, due bool) {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	pace := a.paces[who]
	if pace == nil {
		pace = &refusalPace{Limiter: rate.NewLimiter(rate.Every(refusalInterval), refusalBurst)}
		a.paces[who] = pace
	}
	if !pace.Allow() {
		pace.skipped++
		return 0, false
	}
	skipped, pace.skipped = pace.skipped, 0
	return skipped, true
}

func (c *Cloud) auditTable() relation {
	table := tableOf(plan.Relation{Name: "_audit", Columns: auditColumns}, auditRows)
	table.adminOnly = true
	table.fetch = func(ctx context.Context, r *reading) error {
		for _, log := range []*audit.Log{c.auditing.actions, c.auditing.refusals} {
			entries, err := log.Entries(ctx)
			if err != nil {
				return err
			}
			r.audit = append(r.audit, entries...)
		}
		slices.SortStableFunc(r.audit, func(a, b audit.Entry) int { return cmp.Compare(a.At, b.At) })
		return nil
	}
	return table
}

func auditRows(r *reading) *column.Batch {
	b := column.NewBatch(auditColumns)
	for _, e := range r.audit {
		appendTime(b.Columns[0], e.At)
		for i, text := range []string{e.Who, e.Address, e.Node, e.Action, e.Detail, string(e.Outcome)} {
			appendText(b.Columns[1+i], text)
		}
		if e.Status == 0 {
			b.Columns[7].AppendNull()
		} else {
			b.Columns[7].AppendInt(int64(e.Status))
		}
		appendText(b.Columns[8], e.Error)
		b.Len++
	}
	return b
}
