package worker

import (
	"errors"
	"fmt"
	"slices"

	"github.com/blinklist/blinklist/cloud/internal/catalog"
	"github.com/blinklist/blinklist/cloud/internal/finish"
	"github.com/blinklist/blinklist/cloud/internal/intake"
	"github.com/blinklist/blinklist/internal/rejects"
	"github.com/blinklist/blinklist/offload"
	"github.com/blinklist/blinklist/statecodec"
)

// arrival is an input that is ready to be applied.
type arrival struct {
	intake.Input
	segment    *offload.Segment
	finished   *finish.Finished
	unreadable error
}

// prepare returns an input, or those of the bundle that it completes. It changes nothing that a query
// can see, so the costly work needs no lock. It fails only for data from a later release.
func (s *State) prepare(framer *statecodec.Framer, in intake.Input, unreadable error) (arrivals []arrival, err error) {
	if unreadable != nil || in.Bundle == nil {
		arrivals = []arrival{{Input: in, unreadable: unreadable}}
	} else if data, whole := s.assemble(in.Bundle); whole {
		entries, unreadable := finish.ReadBundle(framer, data)
		for _, entry := range entries {
			inner, err := intake.Decode(framer, entry.Record)
			arrivals = append(arrivals, arrival{Input: inner, finished: entry.Finished, unreadable: err})
		}
		if unreadable != nil {
			arrivals = append(arrivals, arrival{unreadable: unreadable})
		}
	}
	for i := range arrivals {
		a := &arrivals[i]
		if a.unreadable == nil && len(a.Envelope.Frame) > 0 && (a.Reading == nil || s.Partition == 0) {
			a.segment, a.unreadable = offload.DecodeSegment(framer, a.Envelope.Frame)
		}
		switch {
		case errors.Is(a.unreadable, statecodec.ErrNewer):
			return nil, a.unreadable
		case a.unreadable != nil || a.finished != nil:
		case a.Reading != nil:
			a.finished = s.finishReading(a.Input, a.segment)
		case a.segment != nil && a.Envelope.Lane != offload.History:
			a.finished = s.Plans.Finish(s.origin(a.Gateway), a.segment.Parts, a.Envelope.Boots, a.At)
		}
		if a.finished != nil {
			s.worked += a.finished.Worked
		}
	}
	return arrivals, nil
}

func (s *State) assemble(piece *intake.Bundle) (data []byte, whole bool) {
	held, pending := s.bundles[piece.Partition]
	if data = piece.Data; !piece.First {
		data = append(held, piece.Data...)
	}
	if delete(s.bundles, piece.Partition); piece.More {
		s.bundles[piece.Partition] = slices.Clone(data)
	}
	if pending || piece.More {
		s.changedBundles[piece.Partition] = true
	}
	return data, !piece.More
}

func bundleKey(partition int) string { return fmt.Sprint("bundle/", partition) }

func (s *State) saveBundles(into statecodec.Snapshot, everything bool) {
	for partition := range s.catalog.Partitions {
		if s.changedBundles[partition] || everything && s.bundles[partition] != nil {
			into[bundleKey(partition)] = s.bundles[partition]
		}
	}
	clear(s.changedBundles)
}

func (s *State) loadBundles(from statecodec.Snapshot) {
	for partition := range catalog.MaxPartitions {
		if data := from[bundleKey(partition)]; data != nil {
			s.bundles[partition] = data
		}
	}
}

// apply reports whether there may be news for some gateway.
func (s *State) apply(a arrival) (ask bool) {
	switch {
	case a.unreadable != nil:
		s.rejectOnce(a.Gateway, rejects.Damage, "", nil, fmt.Sprintf("intake record %d is unreadable: %v", s.Input, a.unreadable))
	case a.Mark != nil:
	case a.Reading != nil:
		return s.applyReading(a.Input, a.segment, a.finished)
	case a.segment != nil:
		return s.applySegment(a.Input, a.segment, a.finished)
	case a.Looked != nil:
		s.takeLooked(a.Looked)
		return a.Looked.Keys == nil
	case a.Report != nil:
		s.takeReport(a.Report)
	case a.Refused != "":
		s.rejectOnce(a.Gateway, rejects.Segment, "", nil, a.Refused)
	default:
		for _, v := range s.Views {
			v.Tick(s.At)
		}
		for _, v := range s.Derived {
			v.Tick()
		}
		s.expireRequests()
		s.expireTables()
		s.reviewReplies(nil)
		return true
	}
	return false
}
