package streamlog

import (
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/blinklist/blinklist/internal/natstest"
)

func TestARepeatedAttemptKnowsItsOwnRecord(t *testing.T) {
	s := open(t, connect(t, lone(t)), "test").(*natsStream)
	repeat := func(w *write) (uint64, error) { return persist(t.Context(), s.log, quickly, w.attempt) }
	ours, rival, anywhere := s.newWrite("a", []byte("x"), 0), s.newWrite("a", []byte("x"), 0), s.newWrite("b", nil, Anywhere)
	for range 2 {
		sequence, err := repeat(ours)
		must(t, expect("our write", sequence, 1, err))
		sequence, err = repeat(anywhere)
		must(t, expect("a write without compare-and-set", sequence, 2, err))
		_, err = repeat(rival)
		wantIs(t, err, ErrConflict)
		add(t, s, "a")
	}

	trimmed := s.newWrite("a", nil, 4)
	_, err := repeat(trimmed)
	must(t, errors.Join(err, s.Trim(t.Context(), AnySubject, 9)))
	_, err = repeat(trimmed)
	wantError(t, err, "trimmed before it was known")
}

func TestOfRivalsOnAClusterExactlyOneWins(t *testing.T) {
	t.Parallel()
	cluster := natstest.Start(t, natstest.Config{})
	streams := make([]Stream, 2*len(cluster))
	atOnce := func(work func(i int) error) {
		var group errgroup.Group
		for i := range streams {
			group.Go(func() error { return work(i) })
		}
		must(t, group.Wait())
	}
	var logs []Log
	for i := range streams {
		logs = append(logs, connect(t, Remote{URLs: cluster[i/2:][:1].URLs()}))
	}
	atOnce(func(i int) (err error) {
		streams[i], err = logs[i].Stream(t.Context(), "test")
		return err
	})
	for after := range uint64(5) {
		var winners atomic.Int64
		atOnce(func(i int) error {
			if _, err := streams[i].Append(t.Context(), "a", []byte("same"), after); !errors.Is(err, ErrConflict) {
				winners.Add(1)
				return err
			}
			last, err := streams[i].Last(t.Context(), "a")
			return expect("the last record after a conflict", last.Sequence, after+1, err)
		})
		must(t, expect("winners", winners.Load(), 1, nil))
	}
}

func TestFollowNoticesLostRecords(t *testing.T) {
	t.Parallel()
	j := connect(t, lone(t))
	s := open(t, j, "test").(*natsStream)
	add(t, s, "a", "a", "a", "a")
	var got []uint64
	enough := errors.New("enough")
	f := &follower{natsStream: s, beat: sharedBeat, heard: time.Now()}
	f.each = func(r Record) error {
		if got = append(got, r.Sequence); r.Sequence == 4 {
			return enough
		}
		var err error
		if r.Sequence%2 == 1 { // a later record shows the loss of 2, and only a heartbeat that of 4
			_, err = f.inbox.NextMsg(patience)
		}
		return err
	}
	if err := f.run(t.Context()); !errors.Is(err, enough) || !slices.Equal(got, []uint64{1, 2, 3, 4}) {
		t.Fatal(got, err)
	}
}

func TestSubjectsComeInManyPages(t *testing.T) {
	if testing.Short() {
		t.Skip("it stores many records")
	}
	t.Parallel()
	j := connect(t, lone(t))
	s := open(t, j, "test").(*natsStream)
	want := make([]string, 300_000)
	for i := range want {
		want[i] = fmt.Sprintf("g%06d", i)
		if i%5000 == 0 || i == len(want)-1 {
			add(t, s, want[i]) // which waits for the server to catch up
		} else {
			must(t, j.conn.Publish(s.prefix+want[i], nil))
		}
	}
	if got, err := s.Subjects(t.Context()); err != nil || !slices.Equal(got, want) {
		t.Fatal(len(got), err)
	}
}
