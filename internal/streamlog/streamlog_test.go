package streamlog

import (
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"

	"github.com/blinklist/blinklist/internal/natstest"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func embed(t *testing.T, dir string) *JetStream {
	log, err := Embed(dir, slog.New(slog.NewTextHandler(t.Output(), nil)))
	must(t, err)
	t.Cleanup(log.Close)
	return log
}

func lone(t *testing.T) Remote {
	return Remote{URLs: natstest.Start(t, natstest.Config{Servers: 1, Unsynced: []string{"n0"}}).URLs()}
}

func eachLog(t *testing.T, test func(*testing.T, Log)) {
	for name, log := range map[string]Log{"embedded": embed(t, t.TempDir()), "external": connect(t, lone(t)), "twin": &Memory{}} {
		t.Run(name, func(t *testing.T) { test(t, log) })
	}
}

func eachStream(t *testing.T, test func(*testing.T, Stream)) {
	eachLog(t, func(t *testing.T, log Log) { test(t, open(t, log, "test")) })
}

func wantError(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Fatalf("got the error %v, want one with %q", err, part)
	}
}

func add(t *testing.T, s Stream, subjects ...string) {
	t.Helper()
	for _, subject := range subjects {
		_, err := s.Append(t.Context(), subject, []byte(subject), Anywhere)
		must(t, err)
	}
}

func TestCompareAndSetIsForEachSubject(t *testing.T) {
	eachStream(t, func(t *testing.T, s Stream) {
		for _, step := range []struct {
			subject     string
			after, want uint64 // want 0 is a conflict
		}{{"a", 0, 1}, {"a", 0, 0}, {"b", 1, 0}, {"b", 0, 2}, {"a", 2, 0}, {"a", 1, 3}, {"a", 1, 0}, {"a", Anywhere, 4}} {
			got, err := s.Append(t.Context(), step.subject, []byte("x"), step.after)
			if got != step.want || errors.Is(err, ErrConflict) != (step.want == 0) {
				t.Fatalf("%+v: got %d, %v", step, got, err)
			}
		}
		for subject, want := range map[string]uint64{"a": 4, "b": 2, "c": 0} {
			if last, err := s.Last(t.Context(), subject); err != nil || last.Sequence != want {
				t.Fatalf("the last of %s is %d (%v), want %d", subject, last.Sequence, err, want)
			}
		}
	})
}

func TestNextFindsASubjectsRecords(t *testing.T) {
	eachStream(t, func(t *testing.T, s Stream) {
		add(t, s, "a", "b", "a", "b", "a")
		must(t, s.Trim(t.Context(), "a", 2))
		for _, c := range []struct {
			subject     string
			after, want uint64
		}{{"a", 0, 3}, {"a", 3, 5}, {"a", 5, 0}, {"b", 0, 2}, {"b", 4, 0}, {"b", 9, 0}, {"c", 0, 0}} {
			if next, err := s.Next(t.Context(), c.subject, c.after); err != nil || next.Sequence != c.want {
				t.Fatalf("%+v: got %d, %v", c, next.Sequence, err)
			}
		}
	})
}

func TestFollowSkipsWhatIsTrimmedAndWaitsForMore(t *testing.T) {
	eachStream(t, func(t *testing.T, s Stream) {
		add(t, s, "a", "b", "a", "b", "a")
		must(t, errors.Join(s.Trim(t.Context(), "a", 5), s.Trim(t.Context(), "b", 0)))
		if _, err := s.Get(t.Context(), 3); err == nil {
			t.Fatal("a trimmed record is still there")
		}
		if record, err := s.Get(t.Context(), 4); err != nil || string(record.Data) != "b" {
			t.Fatal(record, err)
		}
		var got []string
		enough := errors.New("enough")
		err := s.Follow(t.Context(), 2, func(r Record) error {
			switch got = append(got, fmt.Sprintf("%d%s", r.Sequence, r.Data)); r.Sequence {
			case 5:
				add(t, s, "c")
			case 6:
				return enough
			}
			return nil
		})
		if !errors.Is(err, enough) || !slices.Equal(got, []string{"4b", "5a", "6c"}) {
			t.Fatal(got, err)
		}
	})
}

func TestFollowPassesOnMoreThanOnePullHolds(t *testing.T) {
	eachStream(t, func(t *testing.T, s Stream) {
		const large, all = 6, pullRecords + 20
		for n := range all {
			data := []byte{byte(n)}
			if n < large {
				data = make([]byte, 1000<<10)
			}
			_, err := s.Append(t.Context(), "a", data, uint64(n))
			must(t, err)
		}
		count, enough := uint64(0), errors.New("enough")
		err := s.Follow(t.Context(), 0, func(r Record) error {
			if count++; count == all {
				return enough
			}
			return expect("the sequence", r.Sequence, count, nil)
		})
		if !errors.Is(err, enough) {
			t.Fatal(err)
		}
	})
}

func TestExtentAndSubjectsFollowTrims(t *testing.T) {
	eachStream(t, func(t *testing.T, s Stream) {
		check := func(first, last uint64, want ...string) {
			t.Helper()
			extent, err := s.Extent(t.Context())
			must(t, err)
			subjects, err := s.Subjects(t.Context())
			must(t, err)
			if !slices.Equal(subjects, want) || extent != (Extent{first, last, extent.Bytes, uint64(len(want))}) || (extent.Bytes > 0) != (first <= last) {
				t.Fatalf("got %+v and %v, want %d to %d and %v", extent, subjects, first, last, want)
			}
		}
		must(t, s.Trim(t.Context(), AnySubject, 9))
		check(1, 0)
		add(t, s, "c", "b", "a", "b", "d")
		must(t, errors.Join(s.Trim(t.Context(), AnySubject, 0), s.Trim(t.Context(), AnySubject, 1)))
		check(1, 5, "a", "b", "c", "d")
		must(t, s.Trim(t.Context(), AnySubject, 3))
		check(3, 5, "a", "b", "d")
		must(t, s.Trim(t.Context(), "b", 9))
		check(3, 5, "a", "d")
		must(t, s.Trim(t.Context(), AnySubject, 99))
		check(6, 5)
		if _, err := s.Append(t.Context(), "d", nil, 5); !errors.Is(err, ErrConflict) {
			t.Fatal("a trimmed record is still the subject's last:", err)
		}
		sequence, err := s.Append(t.Context(), "d", []byte("d"), 0)
		must(t, expect("the sequence after a cut past the end", sequence, 6, err))
	})
}

func TestEmbeddedServerSyncsEveryWriteAndKeepsIt(t *testing.T) {
	dir := t.TempDir()
	first := embed(t, dir)
	if !first.embedded.JetStreamConfig().SyncAlways {
		t.Fatal("JetStream would acknowledge before fsync")
	}
	stream, err := first.Stream(t.Context(), "test")
	must(t, err)
	add(t, stream, "a", "a")
	first.Close()
	stream, err = embed(t, dir).Stream(t.Context(), "test")
	must(t, err)
	if sequence, err := stream.Append(t.Context(), "a", nil, 2); sequence != 3 || err != nil {
		t.Fatal(sequence, err)
	}
}
