package encrypted

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/blinklist/blinklist/internal/keyring"
	"github.com/blinklist/blinklist/internal/streamlog"
	"github.com/blinklist/blinklist/statecodec"
)

const streamName, subject = "keys", "used"

var usedFormat = statecodec.Format{Kind: 'k', Version: 1, MaxBytes: 64 << 10, Plain: true}

// used is stored as JSON, and not encrypted. It has each key before anything is written with that, and never loses one,
// as the catalog is never rewritten. A store that was never encrypted has none.
type used struct {
	Keys []keyring.ID `json:"keys"`
}

// Admit fails, having written nothing, unless keys can read all that a log holds. If the current one is new to the log,
// it asks introduce, which may be nil, and notes that key as used.
func Admit(ctx context.Context, log streamlog.Log, keys *keyring.Ring, introduce func(context.Context) error) error {
	notes, err := log.Stream(ctx, streamName)
	if err != nil {
		return err
	}
	for {
		u, after, err := findUsed(ctx, log, notes)
		if err != nil {
			return err
		}
		if err := keys.Require(u.Keys...); err != nil {
			return fmt.Errorf("the store is left as it is: %w", err)
		}
		if slices.Contains(u.Keys, keys.Current()) || len(u.Keys) == 0 && keys.Current() == keyring.None {
			return nil
		}
		if introduce != nil {
			if err := introduce(ctx); err != nil {
				return err
			}
		}
		data, _ := json.Marshal(used{append(u.Keys, keys.Current())}) // integers only
		if _, err := notes.Append(ctx, subject, new(statecodec.Framer).Append(nil, usedFormat, data), after); !errors.Is(err, streamlog.ErrConflict) {
			return err
		}
	}
}

// findUsed also looks at the catalog's first event, which tells a store that is not encrypted from one that is empty.
func findUsed(ctx context.Context, log streamlog.Log, notes streamlog.Stream) (u used, sequence uint64, err error) {
	catalog, err := log.Stream(ctx, "catalog")
	if err != nil {
		return u, 0, err
	}
	first, err := catalog.Next(ctx, streamlog.AnySubject, 0)
	if err != nil {
		return u, 0, err
	}
	last, err := notes.Last(ctx, subject)
	if err != nil {
		return u, 0, err
	}
	if data, _, err := new(statecodec.Framer).Read(last.Data, usedFormat); errors.Is(err, statecodec.ErrNewer) {
		return u, 0, err
	} else if err != nil || json.Unmarshal(data, &u) != nil { // a record under a key that is lacking still stops the node
		u = used{}
	}
	if id, _, err := statecodec.KeyOf(first.Data); err == nil && !slices.Contains(u.Keys, id) {
		u.Keys = append(u.Keys, id)
	}
	return u, last.Sequence, nil
}
