package ingest

import (
	"fmt"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/internal/codec"
	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/rejects"
)

const (
	// pieceBytes is the least payload that is worth a batch of its own.
	pieceBytes = 16 << 10
	maxPieces  = 8
	// shareBytes is what a piece may hold while it waits for its turn.
	shareBytes = 2 * batchBytes / maxPieces
	// maxRun messages stay in the processor's nearest cache.
	maxRun = 128
)

// piece is a run of messages, and the rows that have been decoded from it but not yet passed on.
type piece struct {
	decoder   codec.Decoder
	stored    *column.Batch
	next, end int
	size      int
	// run is how many further messages to try as alike. It follows success, so that little is decoded in vain.
	run int
}

func (r *Reader) newPiece() (*piece, error) {
	decoder, err := r.format.NewDecoder(r.fields, r.options)
	return &piece{decoder: decoder, stored: r.newBatch()}, err
}

func (r *Reader) newBatch() *column.Batch {
	b := column.NewBatch(r.table.Payload)
	for _, metadata := range r.table.Metadata {
		b.Columns = append(b.Columns, column.NewVector(metadata.Type))
	}
	return b
}

// clear forgets a piece's rows. It keeps no more than the piece's share of memory for the next.
func (r *Reader) clear(p *piece) {
	if p.stored.Reset(); p.stored.Capacity() > shareBytes && p != r.pieces[0] {
		p.stored = r.newBatch()
	}
	p.size = 0
}

// divide cuts the messages by their sizes alone, so that batches are the same on every machine.
func (r *Reader) divide() []*piece {
	total := 0
	for i := range r.messages {
		total += len(r.messages[i].Payload)
	}
	count := min(max(1, total/pieceBytes), maxPieces, len(r.messages))
	if _, learns := r.pieces[0].decoder.(codec.Forgetter); learns && !r.standalone {
		count = min(1, count) // a file's header governs all that follows it
	}
	for len(r.pieces) < count {
		p, _ := r.newPiece() // the first has shown that this works
		r.pieces = append(r.pieces, p)
	}
	end, size := 0, 0
	for i, p := range r.pieces[:count] {
		for p.next = end; end < len(r.messages) && (i == count-1 || size < total/count*(i+1)); end++ {
			size += len(r.messages[end].Payload)
		}
		p.end = end
	}
	return r.pieces[:count]
}

// decodeAhead may run beside other pieces. It stops before the first message that has anything to
// report, so that reports keep their order without being held in memory.
func (r *Reader) decodeAhead(p *piece) {
	flawed, first := false, p.next
	flaw := func(string) { flawed = true }
	for r.decodeAlike(p, shareBytes/2) {
		rows, refusal := r.decode(p, flaw, flaw)
		if flawed || refusal != nil {
			r.takeBack(p)
			break
		}
		r.accept(p, rows)
	}
	if p.size > shareBytes { // one message gave very many rows, so it all waits
		p.next = first
		r.clear(p)
	}
}

// decodeRest goes on until the piece ends or its batch is full.
func (r *Reader) decodeRest(p *piece) {
	for r.decodeAlike(p, batchBytes) {
		r.origin = p.next
		rows, refusal := r.decode(p, r.badValue, r.reportGap)
		if refusal != nil {
			r.takeBack(p)
			r.Reject(refusal.Kind, p.next, refusal.Reason)
		}
		r.accept(p, rows)
	}
}

// decodeAlike takes what its decoder has a quick way for, and reports whether a further message is due.
// It takes none that wouldn't be taken alone, so that batches don't depend on what the decoder has seen.
func (r *Reader) decodeAlike(p *piece, maxBytes int) (more bool) {
	for decoder, quick := p.decoder.(codec.BatchDecoder); quick; {
		run, size := r.messages[p.next:min(p.end, p.next+1+p.run)], p.size
		for i := range run {
			rowBytes := r.rowBytes(&run[i], 1)
			if size >= maxBytes || run[i].Size > connectors.MaxPayloadBytes || rowBytes > maxMessageRowBytes {
				run = run[:i]
				break
			}
			size += int(rowBytes)
		}
		if len(run) == 0 {
			break
		}
		taken := decoder.DecodeAlike(run, p.stored.Columns[:len(r.fields)])
		for range taken {
			r.accept(p, 1)
		}
		if quick = taken == len(run); quick {
			p.run = min(p.run+taken, maxRun)
		} else {
			p.run = taken
		}
	}
	return p.next < p.end && p.size < maxBytes
}

// decode appends the values of a piece's next message. One that is refused gives no rows.
func (r *Reader) decode(p *piece, badValue, gap func(reason string)) (rows int, refusal *rejects.Reject) {
	message := &r.messages[p.next]
	if message.Size > connectors.MaxPayloadBytes {
		return 0, &rejects.Reject{Kind: rejects.Oversized, Reason: fmt.Sprintf(
			"a payload of %d bytes is over the limit of %d; send smaller ones", message.Size, connectors.MaxPayloadBytes)}
	}
	if r.standalone {
		if decoder, learns := p.decoder.(codec.Forgetter); learns {
			decoder.Forget()
		}
	}
	if decoder, asks := p.decoder.(codec.EnvelopeDecoder); asks {
		decoder.SetEnvelope(message.Topic, r.arrival)
	}
	if decoder, annotates := p.decoder.(annotator); annotates {
		if reason := decoder.SetNote(message.Note); reason != "" {
			gap(reason)
		}
	}
	rows, err := p.decoder.Decode(message.Payload, p.stored.Columns[:len(r.fields)], badValue)
	if err != nil {
		return 0, &rejects.Reject{Kind: rejects.Payload, Reason: err.Error()}
	}
	if size := r.rowBytes(message, rows); size > maxMessageRowBytes {
		return 0, &rejects.Reject{Kind: rejects.Oversized, Reason: fmt.Sprintf(
			"a payload's %d rows would take %d bytes of memory, over the limit of %d; send fewer in each", rows, size, maxMessageRowBytes)}
	}
	return rows, nil
}

func (r *Reader) reportGap(reason string) { r.Reject(rejects.Gap, r.origin, reason) }

func (r *Reader) rowBytes(m *connectors.Message, rows int) int64 {
	return int64(rows) * int64(valueBytes*len(r.table.Columns)+r.topicColumns*len(m.Topic))
}

func (r *Reader) accept(p *piece, rows int) {
	for range rows {
		p.stored.Origins = append(p.stored.Origins, int32(p.next))
	}
	p.size += int(r.rowBytes(&r.messages[p.next], rows))
	p.next++
}

func (r *Reader) takeBack(p *piece) {
	for _, v := range p.stored.Columns[:len(r.fields)] {
		v.Truncate(len(p.stored.Origins))
	}
}
