package commits

import (
	"context"
	"errors"
	"math/rand/v2"
	"path/filepath"
	"reflect"
	"testing"
	"testing/synctest"

	"github.com/blinklist/blinklist/internal/disk"
	"github.com/blinklist/blinklist/internal/keyed"
	"github.com/blinklist/blinklist/internal/keyring"
	"github.com/blinklist/blinklist/internal/leaktest"
	"github.com/blinklist/blinklist/internal/streamlog"
	"github.com/blinklist/blinklist/statecodec"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, log streamlog.Log, partition int) *Store {
	t.Helper()
	c, err := Open(t.Context(), log, partition, &statecodec.Framer{})
	must(t, err)
	return c
}

func (c *Store) expect(t *testing.T, want statecodec.Snapshot) *Store {
	t.Helper()
	got := statecodec.Snapshot{}
	must(t, c.Load(t.Context(), func(key string, value []byte) error {
		got[key] = append(got[key], value...) // so a key that comes twice shows
		return nil
	}))
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("loaded %.20q, want %.20q", got, want)
	}
	return c
}

func all(state statecodec.Snapshot) func(keyed.Put) error {
	return func(put keyed.Put) error {
		for key, value := range state {
			put(key, value)
		}
		return nil
	}
}

func noise(seed byte, chunks int) []byte {
	data := make([]byte, chunks*chunkBytes)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(data)
	return data
}

func TestOvertakenWriterChangesNothing(t *testing.T) {
	ctx, log, large := t.Context(), &streamlog.Memory{}, noise(1, 3)
	old := open(t, log, 0).expect(t, statecodec.Snapshot{})
	must(t, old.Save(ctx, 1, true, all(statecodec.Snapshot{"a": large, "b": []byte("1")})))
	owner := open(t, log, 0)
	must(t, old.Save(ctx, 2, false, all(statecodec.Snapshot{"b": []byte("2")})))
	must(t, owner.Fence(ctx))
	owner.expect(t, statecodec.Snapshot{"a": large, "b": []byte("2")})
	if err := old.Save(ctx, 3, true, all(statecodec.Snapshot{"a": []byte("stale")})); !errors.Is(err, streamlog.ErrConflict) {
		t.Fatalf("the fenced writer got %v", err)
	}
	must(t, owner.Save(ctx, 4, false, all(statecodec.Snapshot{"b": nil, "c": []byte("2")})))
	must(t, old.Trim(ctx))
	open(t, log, 0).expect(t, statecodec.Snapshot{"a": large, "c": []byte("2")})

	must(t, owner.Save(ctx, 5, true, all(statecodec.Snapshot{"d": []byte("3")})))
	must(t, owner.Trim(ctx))
	if last := open(t, log, 0).expect(t, statecodec.Snapshot{"d": []byte("3")}); last.Input() != 5 {
		t.Errorf("the commit is of input %d", last.Input())
	}
	if _, err := owner.stream.Get(ctx, 1); err == nil {
		t.Fatal("the chunks before a new base are still stored")
	}
}

func TestCopyIsMadeOnlyOnce(t *testing.T) {
	ctx, log := t.Context(), &streamlog.Memory{}
	parent, child, late := open(t, log, 0), open(t, log, 1), open(t, log, 1)
	must(t, parent.Save(ctx, 1, true, all(statecodec.Snapshot{"a": []byte("1"), "b": []byte("1")})))
	must(t, parent.Save(ctx, 2, false, all(statecodec.Snapshot{"a": nil})))
	must(t, parent.CopyTo(ctx, child))
	child = open(t, log, 1).expect(t, statecodec.Snapshot{"b": []byte("1")})
	must(t, child.Save(ctx, 3, false, all(statecodec.Snapshot{"b": []byte("2")})))
	must(t, parent.CopyTo(ctx, late))
	open(t, log, 1).expect(t, statecodec.Snapshot{"b": []byte("2")})
}

type countedStream struct {
	streamlog.Stream
	gets *int
}

func (s countedStream) Get(ctx context.Context, sequence uint64) (streamlog.Record, error) {
	*s.gets++
	return s.Stream.Get(ctx, sequence)
}

// laggingLeader has yet to apply what its replicas show.
type laggingLeader struct{ streamlog.Stream }

func (laggingLeader) Last(context.Context, string) (streamlog.Record, error) {
	return streamlog.Record{}, nil
}

func TestFirstCommitIsFoundThoughTheLeaderLags(t *testing.T) {
	synctest.Test(t, func(t *testing.T) { // which fails at once if the wait can never end
		log, state := &streamlog.Memory{}, statecodec.Snapshot{"key": []byte("value")}
		reader := open(t, log, 1)
		reader.stream = laggingLeader{reader.stream}
		must(t, open(t, log, 1).Save(t.Context(), 7, true, all(state)))
		must(t, reader.AwaitFirst(t.Context()))
		must(t, reader.Fence(t.Context()))
		reader.expect(t, state)
	})
}

func TestCacheSparesTheLogAndIsNotTrusted(t *testing.T) {
	ctx, log, state := t.Context(), &streamlog.Memory{}, statecodec.Snapshot{"a": noise(1, 4)[100:]}
	owner, cache := open(t, log, 0), &Cache{Disk: disk.OS{}, Dir: t.TempDir()}
	must(t, owner.Save(ctx, 1, true, all(state)))
	reader, gets := open(t, log, 0), 0
	reader.Cache, reader.stream = cache, countedStream{reader.stream, &gets}
	if before, after := reader.Cached(ctx, false), reader.Cached(ctx, true); before != 0 || after != 1 || gets != 4 {
		t.Fatalf("the share went from %v to %v, with %d reads", before, after, gets)
	}
	if reader.expect(t, state); gets != 4 {
		t.Fatalf("a load read %d chunks that were cached", gets-4)
	}
	must(t, disk.Replace(cache.Disk, filepath.Join(cache.Dir, cache.fileName(reader.record.Layers[0].Chunks[1])), []byte("damaged")))
	if reader.expect(t, state); gets != 5 {
		t.Fatalf("a load read %d chunks, of which one was damaged", gets-4)
	}
	must(t, owner.Save(ctx, 2, true, all(statecodec.Snapshot{"a": noise(2, 1)})))
	must(t, reader.Refresh(ctx))
	if share := reader.Cached(ctx, false); share != 0 || !cache.Empty() {
		t.Fatalf("it has %v of a new base, or keeps the old one", share)
	}
}

func TestCacheIsEncryptedAndDropsWhatWasNot(t *testing.T) {
	state := statecodec.Snapshot{"a": noise(1, 1)[100:]}
	store, gets := open(t, &streamlog.Memory{}, 0), 0
	store.Cache, store.stream = &Cache{Disk: disk.OS{}, Dir: t.TempDir()}, countedStream{store.stream, &gets}
	must(t, store.Save(t.Context(), 1, true, all(state)))
	shows := func() bool {
		files, err := disk.OS{}.List(store.Cache.Dir)
		if must(t, err); len(files) != 1 {
			t.Fatalf("the cache has %v", files)
		}
		data, _ := disk.OS{}.Read(filepath.Join(store.Cache.Dir, files[0].Name), 0)
		return leaktest.Shows(data, string(state["a"][:32]))
	}
	before := shows()
	line, _ := keyring.NewKey()
	store.Cache.Keys, _ = keyring.Parse(line)
	share := store.Cached(t.Context(), true)
	if store.expect(t, state); !before || shows() || share != 1 || gets != 1 {
		t.Fatalf("it showed the state: %v, and then %v; it has %v of it, after %d reads", before, shows(), share, gets)
	}
}
