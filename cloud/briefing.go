package cloud

import (
	"context"
	"slices"

	"github.com/blinklist/blinklist/cloud/internal/catalog"
	"github.com/blinklist/blinklist/cloud/internal/worker"
	"github.com/blinklist/blinklist/offload"
)

// briefing is what a session has told its gateway of the catalog and the views.
type briefing struct {
	*session
	revision string
	tables   tableSync
	waiting  map[offload.QueryID]int64
	settings offload.Settings
	fetches  []offload.Fetch // nil until some list has been sent
	// answered has the last want of each query that was.
	answered map[offload.QueryID]offload.StateWant
	// sequence is the catalog's when it was last looked at.
	sequence uint64
}

func (s *session) newBriefing(hello offload.Hello) *briefing {
	return &briefing{
		session: s, answered: map[offload.QueryID]offload.StateWant{}, revision: hello.Jobs, tables: tableSync{held: hello.Tables}, settings: hello.Settings,
	}
}

// addNews sends new settings, adds what else the gateway has yet to be told, and reports whether there was any.
// There may be more once the catalog's Changed or the worker's Asking is raised.
func (b *briefing) addNews(ctx context.Context, news *offload.Message) (added bool, err error) {
	offer, err := b.attach(ctx)
	if err != nil {
		return false, err
	}
	if err := b.sendSettings(); err != nil {
		return false, err
	}
	if offer, whole := b.withTables(offer); whole && offer.Revision != b.revision && len(b.tables.unsent) == 0 {
		news.Jobs, b.revision, added = b.tables.begin(offer), offer.Revision, true
	}
	if news.TablePiece = b.tables.next(); news.TablePiece != nil {
		b.progress.Raise() // for the next piece, and then for the news that may be about the new jobs
		return true, nil
	}
	if now, more := b.waitingWindows(b.waiting); more {
		news.Waiting, b.waiting, added = now, now, true
	}
	var fetches []offload.Fetch
	if b.worker.ReadRunning(func(state *worker.State) { fetches = state.Fetches(b.gateway.ID) }) != nil {
		return added, nil // an empty list would call off the gateway's scans
	}
	if b.fetches == nil || !slices.Equal(fetches, b.fetches) {
		news.Fetches, b.fetches, added = &fetches, fetches, true
	}
	news.Pieces = b.pieces()
	return added || news.Pieces != nil, nil
}

// pieces answers some of the gateway's wants for its states. Each answer brings a new report, and so the rest.
func (b *briefing) pieces() (pieces []offload.StatePiece) {
	const most = 2
	wants := b.wants.Load()
	if wants == nil || len(*wants) == 0 {
		return nil
	}
	_ = b.worker.ReadRunning(func(state *worker.State) { // these states never leave memory
		for _, want := range *wants {
			if v := state.Views[want.Query]; v != nil && b.answered[want.Query] != want && len(pieces) < most {
				if piece, data, known := v.Piece(b.gateway.ID, want); known {
					piece.Frame = b.framer.Append(nil, offload.PieceFormat, data)
					pieces, b.answered[want.Query] = append(pieces, piece), want
				}
			}
		}
	})
	return pieces
}

// sendSettings sends any change in a message of its own. A gateway acts only on whole messages, and
// its link budget may end before jobs do, which only new settings can mend.
func (b *briefing) sendSettings() error {
	told := b.settings
	b.catalog.Read(func(fleet *catalog.State) {
		if fleet.Sequence != b.sequence {
			b.sequence, b.settings = fleet.Sequence, fleet.SettingsFor(b.gateway)
		}
	})
	if b.settings == told {
		return nil
	}
	return b.send(offload.Message{Settings: new(b.settings)})
}

// attach returns the jobs to offer, once their views wait for this gateway.
func (s *session) attach(ctx context.Context) (offer offload.Jobs, err error) {
	decide := func(fleet *catalog.State) (*catalog.Event, error) {
		gateway, attached := fleet.Gateways[s.gateway.ID], catalog.Attached{Gateway: s.gateway.ID}
		if offer = fleet.Offer; gateway.Removed {
			return nil, errRemoved
		}
		for _, job := range offer.Jobs {
			if !slices.Contains(gateway.Jobs, job.ID) {
				attached.Jobs = append(attached.Jobs, job.ID)
			}
		}
		if attached.Jobs == nil {
			return nil, nil
		}
		return &catalog.Event{Attached: &attached}, nil
	}
	var needed *catalog.Event
	if s.catalog.Read(func(fleet *catalog.State) { needed, err = decide(fleet) }); needed != nil {
		err = s.change(ctx, decide)
	}
	return offer, err
}

// waitingWindows reports whether any window waits for this gateway that it has not been told of.
func (s *session) waitingWindows(told map[offload.QueryID]int64) (waiting map[offload.QueryID]int64, more bool) {
	waiting = map[offload.QueryID]int64{}
	_ = s.worker.ReadRunning(func(state *worker.State) { // stopped views ask for nothing
		for id, v := range state.Views {
			if end, waits := v.Waiting(s.gateway.ID); waits {
				known, wasTold := told[id]
				waiting[id], more = end, more || !wasTold || end > known
			}
		}
	})
	return waiting, more
}
