package cloud

import (
	"context"
	"math"
	"slices"

	"github.com/blinklist/blinklist/cloud/internal/catalog"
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
	orders   orderSync
	// budgeted says that the gateway has a link budget of its own.
	budgeted bool
	// sequence is the catalog's when it was last looked at.
	sequence uint64
}

func (s *session) newBriefing(hello offload.Hello) *briefing {
	return &briefing{
		session: s, revision: hello.Jobs, tables: tableSync{whole: hello.Tables, coming: hello.Coming}, settings: hello.Settings,
		orders: orderSync{hello: hello}, budgeted: hello.Budgeted,
	}
}

// addNews sends new settings, adds what else the gateway has yet to be told, and reports whether there was any.
// There may be more once the catalog has News, or the board has some for the gateway.
func (b *briefing) addNews(ctx context.Context, news *offload.Message) (added bool, err error) {
	offer, err := b.attach(ctx, b.gateway.ID)
	if err != nil {
		return false, err
	}
	if err := b.sendSettings(); err != nil {
		return false, err
	}
	if news.Upgrade = b.orders.next(b.catalog, b.gateway); news.Upgrade != nil {
		added = true
	}
	if full, whole := b.board.withTables(offer); whole && full.Revision != b.revision && (len(b.tables.unsent) == 0 || offer.Revision != b.tables.jobs) {
		news.Jobs, b.revision, b.tables.jobs, added = b.tables.begin(b.withModules(full)), full.Revision, offer.Revision, true
	}
	if news.TablePiece = b.tables.next(b.roomForTables()); news.TablePiece != nil {
		b.progress.Raise() // for the next piece, and then for the news that may be about the new jobs
		return true, nil
	}
	var ordered uint64
	b.catalog.Read(func(fleet *catalog.State) { ordered = fleet.Ordered })
	waiting, fetches, known := b.board.read(b.gateway.ID, ordered)
	for id, end := range waiting {
		if told, wasTold := b.waiting[id]; !wasTold || end > told {
			news.Waiting, added = waiting, true
		}
	}
	if news.Waiting != nil {
		b.waiting = waiting
	}
	// A list that lacks some partition's, or is older than what another node has sent, would call off the gateway's scans.
	if known && (b.fetches == nil || !slices.Equal(fetches, b.fetches)) {
		news.Fetches, b.fetches, added = &fetches, fetches, true
	}
	return added, nil
}

func (b *briefing) roomForTables() int64 {
	if budget := b.settings.LinkBytes; budget < 0 || budget == 0 && !b.budgeted {
		return math.MaxInt64
	}
	if room := b.tableRoom.Load(); room != nil && room.Revision == b.revision {
		return room.Bytes
	}
	return 0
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
