package cloud

import (
	"slices"

	"github.com/blinklist/blinklist/offload"
)

// linkPieceBytes is how much of a table goes between two messages with other news.
const linkPieceBytes = 32 << 10

// tableSync is what a session's gateway has, and is yet to get, of the lookup tables and modules.
type tableSync struct {
	// held has how many bytes it has of each version.
	held map[uint64]int
	// unsent are those of the last offer that it lacks any of. They are all sent before the next offer of
	// the same jobs, so a table that changes faster than the link carries it still arrives.
	unsent []offload.Table
	// jobs is the last offer's Revision without its tables.
	jobs string
}

// begin returns an offer as it is sent, and notes which pieces must follow it.
func (s *tableSync) begin(offer offload.Jobs) *offload.Jobs {
	was := s.held
	s.held, s.unsent, offer.Tables = map[uint64]int{}, nil, slices.Clone(offer.Tables)
	for i, t := range offer.Tables {
		if _, listed := s.held[t.Version]; !listed && was[t.Version] < t.Size {
			s.unsent = append(s.unsent, t)
		}
		s.held[t.Version], offer.Tables[i].Data = max(0, was[t.Version]), nil
	}
	return &offer
}

// next returns the next piece, or nil. The gateway is to have no more than room of all the tables.
func (s *tableSync) next(room int64) *offload.TablePiece {
	for _, bytes := range s.held {
		room -= int64(bytes)
	}
	if len(s.unsent) == 0 || room <= 0 {
		return nil
	}
	t := s.unsent[0]
	start := s.held[t.Version]
	end := min(start+int(min(room, linkPieceBytes)), t.Size)
	if s.held[t.Version] = end; end == t.Size {
		s.unsent = s.unsent[1:]
	}
	return &offload.TablePiece{Version: t.Version, Offset: start, Data: t.Data[start:end]}
}
