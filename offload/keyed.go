package offload

import "github.com/blinklist/blinklist/statecodec"

// Keyed stands in place of a cut in the parts of a query with order-sensitive state. Each holds a
// Step. Steps take effect in order, and only Results are folded.
const Keyed Cut = 4

// StepKind says what a Step does. Its values are sent.
type StepKind uint8

// The gateway owns the state until it sends it, and again from its next Results or Release on.
const (
	// Results has changes to the query's result, in Data.
	Results StepKind = 1
	// State has the bytes of a snapshot from Value on. An empty one ends it.
	State StepKind = 2
	// Input has rows for the cloud's state, in Data, of the pane Value.
	Input StepKind = 3
	// Advance brings the cloud's state to the watermark Value.
	Advance StepKind = 4
	// Recall asks for a snapshot of the state as it now is, if it takes at most Value bytes of memory.
	Recall StepKind = 5
	// Release says that the gateway has taken the state back.
	Release StepKind = 6
)

// Step is the content of a Keyed part.
type Step struct {
	Kind StepKind
	// Ticket tells one stay of the state in the cloud from another or, with Recall, one request.
	Ticket uint64
	Value  int64
	Data   []byte
}

// Encode returns the step as a part's Rows.
func (s Step) Encode() []byte {
	var w statecodec.Writer
	w.Uint(uint64(s.Kind))
	w.Uint(s.Ticket)
	w.Int(s.Value)
	w.Bytes(s.Data)
	return w.Data
}

// DecodeStep reads what Encode wrote. Its Data shares memory with that.
func DecodeStep(data []byte) (Step, error) {
	r := statecodec.NewReader(data)
	return Step{StepKind(min(r.Uint(), 255)), r.Uint(), r.Int(), r.Bytes()}, r.Err()
}

// StateWant asks for the next piece of a recalled snapshot. So a broken link costs at most one piece.
type StateWant struct {
	Query  QueryID `json:"query"`
	Ticket uint64  `json:"ticket"`
	Offset int     `json:"offset"`
}

// StatePiece answers a StateWant.
type StatePiece struct {
	StateWant
	// Total is the snapshot's length, or 0 if the state was too large.
	Total int `json:"total"`
	// Frame is of PieceFormat.
	Frame []byte `json:"frame,omitempty"`
}

// PieceFormat frames up to a piece's worth of a snapshot.
var PieceFormat = statecodec.Format{Kind: 'H', Version: 1, MaxBytes: 64 << 10}
