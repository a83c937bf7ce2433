package streamlog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"
)

type natsStream struct {
	log          *JetStream
	name, prefix string
	batches      batches
}

// stored is a record with the header that it was sent with.
type stored struct {
	Sequence uint64 `json:"seq"`
	Subject  string `json:"subject"`
	Header   []byte `json:"hdrs"`
	Data     []byte `json:"data"`
}

// find makes one attempt, which only the stream's leader answers. It returns the zero value if nothing matches.
func (s *natsStream) find(ctx context.Context, request server.JSApiMsgGetRequest) (stored, error) {
	answer, err := ask[struct{ Message stored }](ctx, s.log, "STREAM.MSG.GET."+s.name, request)
	if refused(err, server.JSNoMessageFoundErr) {
		err = nil
	}
	return answer.Message, err
}

func (s *natsStream) read(ctx context.Context, request server.JSApiMsgGetRequest) (Record, error) {
	found, err := persist(ctx, s.log, quickly, func(ctx context.Context) (stored, error) { return s.find(ctx, request) })
	return Record{found.Sequence, strings.TrimPrefix(found.Subject, s.prefix), found.Data}, s.failed("reading", err)
}

func (s *natsStream) failed(doing string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s the JetStream stream %s: %w", doing, s.name, err)
}

func (s *natsStream) next(subject string, after uint64) server.JSApiMsgGetRequest {
	return server.JSApiMsgGetRequest{Seq: after + 1, NextFor: s.prefix + cmp.Or(subject, "*")}
}

func (s *natsStream) Last(ctx context.Context, subject string) (Record, error) {
	return s.read(ctx, server.JSApiMsgGetRequest{LastFor: s.prefix + subject})
}

func (s *natsStream) Next(ctx context.Context, subject string, after uint64) (Record, error) {
	return s.read(ctx, s.next(subject, after))
}

func (s *natsStream) Get(ctx context.Context, sequence uint64) (record Record, err error) {
	if sequence > 0 {
		record, err = s.read(ctx, server.JSApiMsgGetRequest{Seq: sequence})
	}
	if err == nil && record.Sequence == 0 {
		err = fmt.Errorf("record %d is not in the JetStream stream %s", sequence, s.name)
	}
	return record, err
}

func (s *natsStream) Trim(ctx context.Context, subject string, below uint64) error {
	request := jetstream.StreamPurgeRequest{Sequence: below, Subject: s.prefix + subject}
	if subject == AnySubject && below > 1 {
		// Without a subject, JetStream drops whole files. Told to cut past the end, it would skip sequences.
		extent, err := s.Extent(ctx)
		if err != nil || below <= extent.First {
			return err
		}
		request = jetstream.StreamPurgeRequest{Sequence: min(below, extent.Last+1)}
	}
	if request.Sequence <= 1 {
		return nil // JetStream would take it to mean everything
	}
	_, err := persist(ctx, s.log, slowly, func(ctx context.Context) (struct{}, error) {
		return ask[struct{}](ctx, s.log, "STREAM.PURGE."+s.name, request)
	})
	return s.failed("trimming", err)
}

type streamInfo struct {
	jetstream.StreamInfo
	// Total is the number of subjects on all pages.
	Total int
}

var errNoLeader = errors.New("the stream has no leader")

// askLeader makes one attempt. Other replicas answer too while the stream is new or has no leader, and may be behind.
func (s *natsStream) askLeader(ctx context.Context, request any) (streamInfo, error) {
	info, err := ask[streamInfo](ctx, s.log, "STREAM.INFO."+s.name, request)
	if c := info.Cluster; err == nil && c != nil && info.Config.Replicas > 1 {
		// The one that answers lists all but itself.
		if c.Leader == "" || slices.ContainsFunc(c.Replicas, func(other *jetstream.PeerInfo) bool { return other.Name == c.Leader }) {
			err = errNoLeader
		}
	}
	return info, err
}

func (s *natsStream) describe(ctx context.Context, pace pace, request any) (streamInfo, error) {
	info, err := persist(ctx, s.log, pace, func(ctx context.Context) (streamInfo, error) { return s.askLeader(ctx, request) })
	return info, s.failed("asking about", err)
}

func (s *natsStream) Extent(ctx context.Context) (Extent, error) {
	info, err := s.describe(ctx, quickly, nil)
	if err != nil {
		return Extent{}, err
	}
	return Extent{First: max(info.State.FirstSeq, 1), Last: info.State.LastSeq, Bytes: info.State.Bytes, Subjects: info.State.NumSubjects}, nil
}

// Subjects come in pages by their place in sorted order, which a Trim meanwhile shifts. Pages
// therefore overlap, and one that doesn't reach back to the one before is asked for again from earlier.
func (s *natsStream) Subjects(ctx context.Context) (subjects []string, _ error) {
	const overlap = server.JSMaxSubjectDetails / 100
	request, last := server.JSApiStreamInfoRequest{SubjectsFilter: s.prefix + "*"}, ""
	for {
		// A page may keep a server busy for seconds, so a cheap question waits out any election.
		if _, err := s.describe(ctx, quickly, nil); err != nil {
			return nil, err
		}
		info, err := s.describe(ctx, pace{5 * time.Second, patience}, request)
		if err != nil {
			return nil, err
		}
		page := slices.Sorted(maps.Keys(info.State.Subjects))
		if request.Offset > 0 && (len(page) == 0 || page[0] > last) {
			request.Offset = max(0, request.Offset-server.JSMaxSubjectDetails/2)
			continue
		}
		for _, subject := range page {
			if subject > last {
				subjects, last = append(subjects, strings.TrimPrefix(subject, s.prefix)), subject
			}
		}
		if request.Offset+len(page) >= info.Total {
			return subjects, nil
		}
		request.Offset += len(page) - overlap
	}
}
