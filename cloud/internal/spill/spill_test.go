package spill

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/blinklist/blinklist/internal/keyring"
)

// model does random things to a cache and to a map.
type model struct {
	*Cache
	path   string
	random *rand.Rand
	want   map[string][]byte
}

func newModel(t *testing.T, seed uint64) *model {
	path := filepath.Join(t.TempDir(), "spill.db")
	m := &model{New(path, nil), path, rand.New(rand.NewPCG(seed, 2)), map[string][]byte{}}
	t.Cleanup(m.Close)
	return m
}

func (m *model) key() string { return fmt.Sprintf("%c/%d", 'a'+m.random.IntN(3), m.random.IntN(300)) }

func (m *model) put() {
	key, sizes := m.key(), []int{0, 0, 1, 1, 9, 9, 40, 40, 300, 300, 2000, 3 * pageBytes}
	if m.want[key] = bytes.Repeat([]byte{byte(m.random.Uint32())}, sizes[m.random.IntN(len(sizes))]); len(m.want[key]) == 0 {
		delete(m.want, key)
	}
	m.Put(key, m.want[key])
}

func (m *model) rangeIsRight(prefix string) bool {
	got, last := map[string][]byte{}, ""
	m.Range(prefix, func(rest string, value []byte) bool {
		ordered := prefix+rest > last
		last, got[prefix+rest] = prefix+rest, value
		return ordered
	})
	want := maps.Clone(m.want)
	maps.DeleteFunc(want, func(key string, _ []byte) bool { return !strings.HasPrefix(key, prefix) })
	return maps.EqualFunc(got, want, bytes.Equal) && slices.Max(append(slices.Collect(maps.Keys(want)), "")) == last
}

// step reports false if it has read something wrong.
func (m *model) step() bool {
	key := m.key()
	switch n := m.random.IntN(100); {
	case n < 50:
		m.put()
	case n < 95:
		got := m.Get(key)
		return bytes.Equal(got, m.want[key]) && (got == nil) == (m.want[key] == nil)
	case n < 99:
		return m.rangeIsRight(key[:m.random.IntN(4)])
	default:
		m.Drop(key[:3])
		maps.DeleteFunc(m.want, func(other string, _ []byte) bool { return other[:3] == key[:3] })
	}
	return true
}

func TestEncryptedCacheIsTheSameAndShowsNothing(t *testing.T) {
	line, _ := keyring.NewKey()
	keys, err := keyring.Parse(line)
	must(t, err)
	for _, keys := range []*keyring.Ring{nil, keys} {
		m := newModel(t, 1)
		m.Cache = New(m.path, keys)
		for i := range 3000 {
			if !m.step() {
				t.Fatalf("step %d is wrong: %v", i, m.Err())
			}
		}
		m.Put("MARKER", []byte("MARKER"))
		m.Flush()
		file, err := os.ReadFile(m.path)
		if must(t, err); bytes.Contains(file, []byte("MARKER")) != (keys == nil) {
			t.Errorf("with the key %s, the file is not as it should be", keys.Current())
		}
		m.Close()
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestCacheIsAnOrderedMap(t *testing.T) {
	m := newModel(t, 1)
	for i := range 10_000 {
		if !m.step() || m.Err() != nil {
			t.Fatalf("step %d is wrong: %v", i, m.Err())
		}
	}
	m.Close()
	if _, err := os.Stat(m.path); err == nil {
		t.Error("the file outlives the cache")
	}
}

func TestIndexAndFileFollowWhatIsHeld(t *testing.T) {
	const keys, valueBytes = 4000, 100
	m := newModel(t, 1)
	for round := range 10 {
		for i := range keys {
			m.Put(fmt.Sprintf("%d/%04d", round, i), make([]byte, valueBytes))
		}
		m.Flush()
		for i := range keys {
			if i%100 != 0 {
				m.Put(fmt.Sprintf("%d/%04d", round, i), nil)
			}
		}
		m.Flush()
	}
	if pages, size := m.pages.index.Len(), m.pages.file.end; pages > 40 || size > 3*keys*valueBytes || m.Err() != nil {
		t.Errorf("400 keys take %d pages, in a file of %d bytes: %v", pages, size, m.Err())
	}
}

func TestDamageIsNeverReadAsData(t *testing.T) {
	for name, damage := range map[string]func(random *rand.Rand, earlier, stored []byte) []byte{
		"a flipped bit": func(random *rand.Rand, _, stored []byte) []byte {
			stored[random.IntN(len(stored))] ^= 1 << random.IntN(8)
			return stored
		},
		"a flipped bit in a key": func(random *rand.Rand, _, stored []byte) []byte {
			from := random.IntN(len(stored) / 2)
			stored[from+bytes.Index(stored[from:], []byte("/1"))] ^= 1 << random.IntN(8)
			return stored
		},
		"a zeroed sector": func(random *rand.Rand, _, stored []byte) []byte {
			clear(stored[random.IntN(len(stored)/512)*512:][:512])
			return stored
		},
		"lost writes": func(_ *rand.Rand, earlier, stored []byte) []byte { return append(earlier, stored[len(earlier):]...) },
		"a lost end":  func(random *rand.Rand, _, stored []byte) []byte { return stored[:random.IntN(len(stored))] },
	} {
		t.Run(name, func(t *testing.T) {
			found := 0
			for seed := range uint64(30) {
				m := newModel(t, seed)
				fill := func(puts int) []byte {
					for range puts {
						m.put()
					}
					m.Flush()
					stored, err := os.ReadFile(m.path)
					must(t, errors.Join(err, m.Err()))
					return stored
				}
				must(t, os.WriteFile(m.path, damage(m.random, fill(200), fill(5)), 0o600))
				for i := 0; i < 50 && m.Err() == nil; i++ {
					if !m.step() && m.Err() == nil {
						t.Fatalf("seed %d: step %d is silently wrong", seed, i)
					}
				}
				if right := m.rangeIsRight(""); errors.Is(m.Err(), errDamaged) {
					found++
				} else if !right || m.Err() != nil {
					t.Fatalf("seed %d: the keys are wrong, or the failure is: %v", seed, m.Err())
				}
				m.Close()
			}
			if found < 10 { // the rest hit free room
				t.Errorf("only %d were found", found)
			}
		})
	}
}

func TestFailureIsKeptAndNamesTheWayOut(t *testing.T) {
	c := New(filepath.Join(t.TempDir(), "absent", "spill.db"), nil)
	c.Put("key", make([]byte, maxPendingBytes))
	if err := c.Err(); c.Get("key") != nil || err == nil || !strings.Contains(err.Error(), "--state-memory") {
		t.Fatalf("got %v", err)
	}
}

func TestFailureGivesTheFilesRoomBack(t *testing.T) {
	for name, fail := range map[string]func(*testing.T, *Cache){
		"a write": func(_ *testing.T, c *Cache) {
			_ = c.pages.file.handle.Close()
			c.Put("a", make([]byte, maxPendingBytes))
		},
		"the log's reserve": func(_ *testing.T, c *Cache) {
			c.pages.file.reserve = 1 << 60
			c.Put("a", make([]byte, 2*growthBytes))
		},
		"a read": func(t *testing.T, c *Cache) {
			stored, err := os.ReadFile(c.pages.file.path)
			if err == nil {
				err = os.WriteFile(c.pages.file.path, bytes.Replace(stored, []byte("sound"), []byte("wrong"), 1), 0o600)
			}
			if err != nil {
				t.Fatal(err)
			}
			c.Get("key")
		},
	} {
		t.Run(name, func(t *testing.T) {
			c := New(filepath.Join(t.TempDir(), "spill.db"), nil)
			defer c.Close()
			c.Put("key", bytes.Repeat([]byte("sound"), maxPendingBytes/4))
			fail(t, c)
			if _, err := os.Stat(c.pages.file.path); err == nil || c.pages.file.handle != nil || c.Err() == nil {
				t.Errorf("the file is still held after the failure %v", c.Err())
			}
		})
	}
}

// A worker fills its next cache before it closes the last, and both have one path.
func TestClosingACacheSparesTheNext(t *testing.T) {
	path := filepath.Join(t.TempDir(), "spill.db")
	last, next := New(path, nil), New(path, nil)
	defer next.Close()
	for _, c := range []*Cache{last, next} {
		c.Put("key", []byte("value"))
		c.Flush()
	}
	last.Close()
	if _, err := os.Stat(path); err != nil {
		t.Errorf("the next cache's file is gone: %v", err)
	}
	next.pages.file.reserve = 1 << 60
	if next.Put("a", make([]byte, 2*growthBytes)); !errors.Is(next.Err(), ErrFailed) {
		t.Errorf("the next cache took the log's reserve: %v", next.Err())
	}
}
