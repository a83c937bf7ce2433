package worker

import (
	"encoding/json"
	"fmt"
	"time"

	"github.com/blinklist/blinklist/cloud/internal/finish"
	"github.com/blinklist/blinklist/cloud/internal/intake"
	"github.com/blinklist/blinklist/cloud/internal/view"
	"github.com/blinklist/blinklist/internal/rejects"
	"github.com/blinklist/blinklist/offload"
)

// applySegment reports whether there may be news for some gateway.
func (s *State) applySegment(in intake.Input, segment *offload.Segment, parts *finish.Finished) (ask bool) {
	id, lane, first := in.Gateway, in.Envelope.Lane, in.Envelope.After.Number+1
	sender := s.Senders[id]
	last := sender.Lanes[lane].Number
	if sender.ID = id; first <= last {
		return false
	}
	if lane == offload.History { // a scan's own numbers show what is lost
		s.takeHistory(in, segment)
		s.noteSegment(sender, in)
		return true // the scan may have ended
	}
	if first > last+1 {
		s.rejectOnce(id, rejects.Damage, "", nil, fmt.Sprintf("segments %d to %d never came, and any rows in them are lost: they were damaged on the gateway, "+
			"or the cloud was restored from a backup made before them", last+1, first-1))
	}
	if first > last+1 || segment.Lost {
		for _, v := range s.Views {
			v.Lose(id, lane, s.At)
		}
	}
	for _, lack := range segment.Lacks {
		if v := s.joined(lack.Query, id); v != nil {
			v.Lack(id, lack.Span)
		}
	}
	ask = s.merge(&sender, lane, parts)
	for _, progress := range segment.Progress {
		s.noteReached(progress.Query, progress.Watermark)
		if query, job := s.Plans.View(progress.Query); query != nil && view.IsBelievable(progress.Newest, s.At) {
			sender.noteConsumed(consumedKey(s.catalog.Jobs[job].ID, query.Source.Name), progress.Newest)
		}
		if v := s.joined(progress.Query, id); v != nil {
			ask = v.Report(id, lane, progress, segment.SealedAt, s.At) || ask
		}
	}
	if lane == offload.Bulk && segment.SealedAt != 0 { // it goes back if the cloud's clock does
		sender.Delivered = min(segment.SealedAt, s.At)
	}
	s.keepSamples(id, segment.Rejects)
	sender.Rejected += segment.FoundInFolds
	if segment.Rejected > 0 { // it falls if the gateway has lost some of its count
		sender.Rejected, sender.Reported = sender.Rejected+segment.Rejected-min(sender.Reported, segment.Rejected), segment.Rejected
	}
	s.noteSegment(sender, in)
	return ask
}

func (s *State) noteSegment(sender Sender, in intake.Input) {
	sender.At, sender.Lanes[in.Envelope.Lane] = s.At, LastSegment{in.Envelope.Position().Number, s.Input}
	s.Senders[sender.ID], s.changedSenders[sender.ID] = sender, true
}

func (s *State) keepSamples(id uint64, encoded []byte) {
	const most = 32
	var samples []rejects.Reject
	if len(encoded) > 0 && json.Unmarshal(encoded, &samples) != nil {
		s.rejectOnce(id, rejects.Segment, "", encoded, "the gateway's list of rejects is unreadable")
		return
	}
	for _, sample := range samples[:min(len(samples), most)] {
		s.keepSample(id, sample)
	}
}

func (s *State) keepSample(id uint64, sample rejects.Reject) {
	if sample.Gateway = s.origin(id).Name; s.Partition == 0 {
		s.Rejects.Keep(finish.Dated(sample, s.At))
	}
}

// rejectOnce is for what every partition finds.
func (s *State) rejectOnce(id uint64, kind rejects.Kind, source string, payload []byte, reason string) {
	if s.Partition == 0 {
		s.reject(id, kind, source, payload, reason)
	}
}

func (s *State) reject(id uint64, kind rejects.Kind, source string, payload []byte, reason string) {
	name := s.origin(id).Name
	s.Rejects.Add(rejects.Reject{Time: time.UnixMicro(s.At), Gateway: name, Kind: kind, Source: source, Reason: reason, Payload: rejects.Text(payload)})
	if kind != rejects.Late {
		s.log.Warn(reason, "gateway", name, "source", source)
	}
}
