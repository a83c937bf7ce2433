package spill

import (
	"encoding/binary"
	"maps"
	"slices"

	"github.com/tidwall/btree"
)

// pageBytes bounds a page, unless it has just one entry.
const pageBytes = 4 << 10

// pages is an ordered map in a file. A page is a run of entries, in the order of their keys:
//
//	uvarint  length of the key
//	uvarint  length of the value
//	KEY VALUE
//
// The index says which page would have a key, so a key that a sound page lacks is truly absent.
type pages struct {
	file file
	// index has each page by its start, which is after every key of the pages before it, and not after any of its own.
	index btree.Map[string, extent]
	// scratch is for a page that is needed only until the next is read.
	scratch [pageBytes]byte
}

func appendEntry(page []byte, key string, value []byte) []byte {
	page = binary.AppendUvarint(binary.AppendUvarint(page, uint64(len(key))), uint64(len(value)))
	return append(append(page, key...), value...)
}

// cutEntry needs no checks, as a page is read only if it is as it was written.
func cutEntry(page []byte) (key, value, rest []byte) {
	keyBytes, n := binary.Uvarint(page)
	valueBytes, m := binary.Uvarint(page[n:])
	page = page[n+m:]
	return page[:keyBytes], page[keyBytes:][:valueBytes], page[keyBytes+valueBytes:]
}

// seek splits a page before the first entry whose key is not less than one.
func seek(page []byte, least string) (before, from []byte) {
	for from = page; len(from) > 0; {
		key, _, rest := cutEntry(from)
		if string(key) >= least {
			break
		}
		from = rest
	}
	return page[:len(page)-len(from)], from
}

// find returns the page that would have a key. Before the first there is an empty one.
func (p *pages) find(key string) (start string, at extent) {
	p.index.Descend(key, func(s string, e extent) bool {
		start, at = s, e
		return false
	})
	return start, at
}

// next returns the start of the page after that of a key, or "" if there is none.
func (p *pages) next(key string) (start string) {
	p.index.Ascend(key, func(s string, _ extent) bool {
		if s > key {
			start = s
		}
		return start == ""
	})
	return start
}

// from returns the entries of one page from a key on, in buffer if that has room.
func (p *pages) from(key string, buffer []byte) ([]byte, error) {
	_, at := p.find(key)
	page, err := p.file.read(at, buffer)
	_, page = seek(page, key)
	return page, err
}

// take removes a page, and returns it in scratch.
func (p *pages) take(start string) ([]byte, error) {
	at, exists := p.index.Delete(start)
	if exists {
		p.file.release(at)
	}
	return p.file.read(at, p.scratch[:])
}

// update writes each page that some changes touch once. An empty value deletes its key.
func (p *pages) update(changes map[string][]byte) error {
	var merged []byte
	for keys := slices.Sorted(maps.Keys(changes)); len(keys) > 0; {
		start, _ := p.find(keys[0])
		old, err := p.take(start)
		if err != nil {
			return err
		}
		merged = merged[:0]
		for end := p.next(start); len(keys) > 0 && (end == "" || keys[0] < end); keys = keys[1:] {
			var before []byte
			if before, old = seek(old, keys[0]); len(old) > 0 {
				if key, _, rest := cutEntry(old); string(key) == keys[0] {
					old = rest
				}
			}
			if merged = append(merged, before...); len(changes[keys[0]]) > 0 {
				merged = appendEntry(merged, keys[0], changes[keys[0]])
			}
		}
		merged = append(merged, old...)
		if err := p.store(start, merged); err != nil {
			return err
		}
	}
	return nil
}

// store writes entries as pages of about equal size. A few join the page before, which keeps the index small.
func (p *pages) store(start string, entries []byte) error {
	if len(entries) == 0 {
		return nil
	}
	if previous, at := p.find(start); at.size > 0 && at.size+len(entries) <= pageBytes/2 {
		before, err := p.take(previous)
		if err != nil {
			return err
		}
		start, entries = previous, append(before, entries...)
	}
	for len(entries) > 0 {
		even := len(entries) / ((len(entries) + pageBytes - 1) / pageBytes)
		last, _, rest := cutEntry(entries)
		var following string
		for len(rest) > 0 {
			key, _, after := cutEntry(rest)
			if len(entries)-len(rest) >= even || len(entries)-len(after) > pageBytes {
				following = separator(last, key)
				break
			}
			last, rest = key, after
		}
		at, err := p.file.write(entries[:len(entries)-len(rest)])
		if err != nil {
			return err
		}
		p.index.Set(start, at)
		start, entries = following, rest
	}
	return nil
}

// separator returns the shortest prefix of a key that is after the key before it.
func separator(before, key []byte) string {
	n := 0
	for n < len(before) && before[n] == key[n] {
		n++
	}
	return string(key[:n+1])
}
