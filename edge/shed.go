package edge

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/plan"
	"github.com/blinklist/blinklist/internal/rejects"
	"github.com/blinklist/blinklist/offload"
)

// shedding makes a fold give up the rows of each view that has more than spareBytes of them, and
// keep only the times of their windows. So a large view doesn't take a small one with it.
type shedding struct {
	spareBytes int
	views      map[offload.QueryID]*shedView
	// unread says that parts were given up which the gateway could no longer read.
	unread bool
}

type shedView struct {
	name  string
	bytes int
	parts []offload.Part
	spans offload.Spans
}

func (s *shedding) add(id offload.QueryID, query *plan.Query, pane int64, b *column.Batch) {
	key := id
	if query.FeedsLedger() { // they stay in one list, and so in order
		key = 0
	}
	view := s.views[key]
	if view == nil {
		view = &shedView{name: query.Name}
		s.views[key] = view
	}
	if query.Window != nil {
		view.spans = view.spans.With(offload.Span{First: pane, Last: pane + query.Window.Pane - 1})
	}
	if view.bytes <= s.spareBytes {
		rows := b.Encode()
		view.bytes, view.parts = view.bytes+len(rows), append(view.parts, offload.Part{Query: id, Cut: offload.Partials, Pane: pane, Rows: rows})
	}
}

// shedUnread gives up a part that can't be folded.
func (f *fold) shedUnread(part offload.Part) {
	if query, _ := f.finisher.Plans.View(part.Query); query != nil && part.Cut == offload.Keyed {
		f.shedding.views[part.Query], f.lost = &shedView{name: query.Name, bytes: math.MaxInt}, true
	} else if f.shedding.unread = true; part.Cut == offload.Partials {
		f.gone[part.Query] = f.gone[part.Query].With(offload.Span{First: part.Pane, Last: part.Pane})
	} else {
		f.lost = true
	}
}

// finishShedding keeps what is spared, and reports the rest.
func (f *fold) finishShedding() {
	var names []string
	var spans offload.Spans
	for _, id := range slices.Sorted(maps.Keys(f.shedding.views)) {
		view := f.shedding.views[id]
		if view.bytes <= f.shedding.spareBytes {
			for _, part := range view.parts {
				f.sealer.addPart(part, false)
			}
			continue
		}
		names = append(names, view.name)
		for _, span := range view.spans {
			f.gone[id], spans = f.gone[id].With(span), spans.With(span)
		}
	}
	if f.shedding.unread {
		names = append(names, "an earlier version of a job")
	}
	if len(names) == 0 {
		return
	}
	when := ""
	if len(spans) > 0 {
		when = fmt.Sprintf(" from %s to %s", rejects.SpellTime(spans[0].First), rejects.SpellTime(spans[len(spans)-1].Last+1))
	}
	f.finisher.Reject(rejects.Reject{Time: time.UnixMicro(0), Gateway: f.finisher.Gateway.Name, Kind: rejects.Shed, Reason: fmt.Sprintf(
		"the disk budget was full, so the oldest rows%s were given up; restore the link, or raise --disk. "+
			"What is left of their windows names this gateway in _missing. They were of %s", when, strings.Join(names, ", "))})
}
