package replies

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/blinklist/blinklist/internal/keyed"
	"github.com/blinklist/blinklist/offload"
	"github.com/blinklist/blinklist/statecodec"
)

const (
	// KeyPrefix starts the key of all that a Post stores: its header under the query's id, and each page under ID/GATEWAY/NUMBER.
	KeyPrefix = "replies/"
	// version is that of a header, and of the pages that go with it.
	version = 1
	// pageBytes end a page. A commit writes whole each one that has changed, so they are small.
	pageBytes = 4 << 10
)

// reply is one row. A page holds, for each:
//
//	number int | made at int | key bytes | values bytes
type reply struct {
	number, at  int64
	key, values []byte
}

func (r reply) appendTo(data []byte) []byte {
	w := statecodec.Writer{Data: data}
	w.Int(r.number)
	w.Int(r.at)
	w.Bytes(r.key)
	w.Bytes(r.values)
	return w.Data
}

func readReplies(data []byte) (all []reply, err error) {
	r := statecodec.NewReader(data)
	for r.Left() > 0 && r.Err() == nil {
		all = append(all, reply{r.Int(), r.Int(), r.Bytes(), r.Bytes()})
	}
	return all, r.Err()
}

// page is some of a mailbox's replies, in order.
type page struct {
	key string
	// first and last are numbers, and at is when the first was made.
	first, last, at int64
	rows, bytes     int
	// data is nil while the shelter has it.
	data []byte
}

// Prefix returns the key of a query's header, with which those of its pages start.
func Prefix(id offload.QueryID) string { return fmt.Sprintf("%s%016x", KeyPrefix, uint64(id)) }

func (p *Post) dataOf(page *page) []byte {
	if page.data == nil {
		return p.shelter.Get(page.key)
	}
	return page.data
}

func (p *Post) repliesOf(page *page) []reply {
	all, _ := readReplies(p.dataOf(page)) // the shelter checks what it holds, and reports its failures
	return all
}

// count adds a page to the totals, or with a sign of -1 takes it out of them.
func (p *Post) count(box *mailbox, page *page, sign int) {
	box.rows, box.bytes = box.rows+sign*page.rows, box.bytes+sign*page.bytes
	if p.waiting += sign * page.rows; page.data == nil {
		p.evicted += sign * page.bytes
	} else {
		p.resident += sign * page.bytes
	}
}

// put adds a reply to a mailbox's end.
func (p *Post) put(box *mailbox, r reply) {
	if n := len(box.pages); n == 0 || box.pages[n-1].bytes >= pageBytes || box.pages[n-1].data == nil {
		box.pages = append(box.pages, &page{key: fmt.Sprintf("%s/%s/%x", Prefix(p.ID), box.gateway, r.number), first: r.number, at: r.at})
	}
	last := box.pages[len(box.pages)-1]
	p.count(box, last, -1)
	last.data = r.appendTo(last.data)
	last.last, last.rows, last.bytes = r.number, last.rows+1, len(last.data)
	p.count(box, last, 1)
	p.unsaved[last.key] = last
}

// keepOfFirst replaces the replies of a mailbox's first page.
func (p *Post) keepOfFirst(box *mailbox, kept []reply) {
	first := box.pages[0]
	if p.count(box, first, -1); first.data == nil {
		p.shelter.Put(first.key, nil)
	}
	if len(kept) == 0 {
		box.pages[0], p.unsaved[first.key] = nil, nil
		box.pages = box.pages[1:]
		return
	}
	var data []byte
	for _, r := range kept {
		data = r.appendTo(data)
	}
	*first = pageOf(first.key, kept, data)
	p.count(box, first, 1)
	p.unsaved[first.key] = first
}

func pageOf(key string, all []reply, data []byte) page {
	return page{key: key, first: all[0].number, last: all[len(all)-1].number, at: all[0].at, rows: len(all), bytes: len(data), data: data}
}

// Size returns the bytes of the replies that wait in memory, and outside it.
func (p *Post) Size() (resident, evicted int) { return p.resident, p.evicted }

// Evict moves the pages that were begun before a time out of memory.
func (p *Post) Evict(to keyed.Shelter, before int64) {
	p.shelter = to
	for _, box := range p.boxes {
		for _, page := range box.pages {
			if page.data != nil && page.at < before {
				to.Put(page.key, page.data)
				page.data, p.resident, p.evicted = nil, p.resident-page.bytes, p.evicted+page.bytes
			}
		}
	}
}

// Save puts what has changed since the last call, or everything.
func (p *Post) Save(put keyed.Put, everything bool) {
	header := statecodec.Snapshot{}
	header.Put("header", p.Header)
	if put(Prefix(p.ID), header["header"]); everything {
		clear(p.unsaved)
		for _, box := range p.boxes {
			for _, page := range box.pages {
				put(page.key, p.dataOf(page))
			}
		}
	}
	for key, page := range p.unsaved {
		if page == nil {
			put(key, nil)
		} else {
			put(key, p.dataOf(page))
		}
	}
	p.unsaved = map[string]*page{}
}

// QueryOf returns whose value a key has, if it is a Post's.
func QueryOf(key string) (offload.QueryID, bool) {
	rest, is := strings.CutPrefix(key, KeyPrefix)
	digits, _, _ := strings.Cut(rest, "/")
	id, err := strconv.ParseUint(digits, 16, 64)
	return offload.QueryID(id), is && err == nil
}

// Restore takes in a value that Save has put. They may come in any order, but for the header, which is first.
func (p *Post) Restore(key string, value []byte) error {
	rest, isPage := strings.CutPrefix(key, Prefix(p.ID)+"/")
	if !isPage {
		p.Header = Header{}
		if err := (statecodec.Snapshot{key: value}).Get(key, &p.Header); err != nil || p.Version <= version {
			return err
		}
		return fmt.Errorf("the replies of %s.%s were %w", p.Job, p.Name, statecodec.ErrNewer)
	}
	all, err := readReplies(value)
	if err != nil {
		return fmt.Errorf("the page %s: %w", key, err)
	}
	gateway, _, _ := strings.Cut(rest, "/")
	box, restored := p.boxOf(gateway), pageOf(key, all, value)
	box.pages = append(box.pages, &restored)
	p.count(box, &restored, 1)
	return nil
}

// Restored ends the calls of Restore.
func (p *Post) Restored() {
	for _, box := range p.boxes {
		slices.SortFunc(box.pages, func(a, b *page) int { return cmp.Compare(a.first, b.first) })
	}
	p.Release()
}
