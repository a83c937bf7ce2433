package cloud

import (
	"slices"

	"github.com/blinklist/blinklist/offload"
)

// linkPieceBytes is how much of a table goes between two messages with other news.
const linkPieceBytes = 32 << 10

// tableSync is what a session's gateway has, and is yet to get, of the lookup tables and modules.
type tableSync struct {
	// whole and coming are a Hello's Tables and Coming, as they will be once all that is sent has arrived.
	whole, coming map[uint64]int
	// offered has the sizes of the last offer's.
	offered map[uint64]int
	// unsent are those of the last offer that it lacks any of. They are all sent before the next offer of
	// the same jobs, so a table that changes faster than the link carries it still arrives.
	unsent []offload.Table
	// jobs is the last offer's Revision without its tables.
	jobs string
}

// begin returns an offer as it is sent, and notes which pieces must follow it.
func (s *tableSync) begin(offer offload.Jobs) *offload.Jobs {
	was := s.coming
	s.coming, s.offered, s.unsent, offer.Tables = map[uint64]int{}, map[uint64]int{}, nil, slices.Clone(offer.Tables)
	for i, t := range offer.Tables {
		if _, listed := s.offered[t.Version]; !listed && s.whole[t.Version] < t.Size {
			if s.coming[t.Version] = max(0, was[t.Version]); was[t.Version] < t.Size {
				s.unsent = append(s.unsent, t)
			}
		}
		s.offered[t.Version], offer.Tables[i].Data = t.Size, nil
	}
	s.settle()
	return &offer
}

func (s *tableSync) settle() {
	if len(s.unsent) == 0 {
		s.whole, s.coming = s.offered, nil
	}
}

// next returns the next piece, or nil. The gateway is to have no more than room of those that are coming.
func (s *tableSync) next(room int64) *offload.TablePiece {
	for _, bytes := range s.coming {
		room -= int64(bytes)
	}
	if len(s.unsent) == 0 || room <= 0 {
		return nil
	}
	t := s.unsent[0]
	start := s.coming[t.Version]
	end := min(start+int(min(room, linkPieceBytes)), t.Size)
	if s.coming[t.Version] = end; end == t.Size {
		s.unsent = s.unsent[1:]
		s.settle()
	}
	return &offload.TablePiece{Version: t.Version, Offset: start, Data: t.Data[start:end]}
}
