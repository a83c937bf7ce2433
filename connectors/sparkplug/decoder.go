package sparkplug

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/blinklist/blinklist/internal/column"
)

// decoder makes rows without a look at its annotator, which only one of a table's decoders uses.
type decoder struct {
	annotator
	columns     []*source
	readsValues bool

	// The message in hand.
	topic             topic
	note              note
	topicErr, noteErr error
	message           payload
	bdSeq             optional
	// names has each metric's whole name, which is empty if any part is unknown.
	names       [][]byte
	definitions []definition

	// The row in hand.
	metric *metric
	name   []byte
	value  value
}

func (d *decoder) SetEnvelope(topic []byte, _ int64) { d.topic, d.topicErr = parseTopic(topic) }

// SetNote comes between SetEnvelope and Decode, and says what is missing before the message.
func (d *decoder) SetNote(data []byte) (gap string) {
	if d.note, d.noteErr = decodeNote(data); d.noteErr != nil || !d.note.due.set {
		return ""
	}
	return fmt.Sprintf("edge node %s should have sent seq %d next, so messages of it were lost, repeated or out of order; "+
		"if a birth was among them, its aliases may have changed", d.topic.nodeID(), d.note.due.value)
}

func (d *decoder) Decode(payload []byte, into []*column.Vector, badValue func(reason string)) (rows int, err error) {
	if d.topicErr != nil || d.topic.kind == "" {
		return 0, cmp.Or(d.topicErr, errTopic)
	}
	if err := d.read(payload); err != nil {
		return 0, fmt.Errorf("the %s message can't be read as Sparkplug B: %w", d.topic.kind, err)
	}
	if !d.topic.isDeath() {
		d.reportNameless(badValue)
	}
	for i := range d.message.metrics {
		if d.metric, d.name = &d.message.metrics[i], d.names[i]; !d.metric.isInstance() {
			d.appendRow(into, badValue)
			rows++
		}
	}
	return rows, nil
}

// read leaves a metric for each row, and one for each template instance.
func (d *decoder) read(payload []byte) (err error) {
	p := &d.message
	if d.noteErr != nil {
		return d.noteErr
	} else if d.topic.kind == hostState {
		err = p.parseState(d.topic.host, payload)
	} else {
		err = p.parse(payload)
	}
	if err != nil {
		return err
	}
	if d.bdSeq = (optional{}); d.topic.kind == nodeBirth || d.topic.kind == nodeDeath {
		d.bdSeq = p.bdSeq()
	}
	// A death is one row, whatever metrics it has.
	if d.topic.isDeath() {
		p.metrics = append(p.metrics[:0], metric{parent: topLevel, time: d.note.time})
	}
	if err := d.note.complete(p.metrics, &d.definitions); err != nil {
		return err
	}
	return d.joinNames()
}

func (d *decoder) joinNames() error {
	d.names = d.names[:0]
	for i := range d.message.metrics {
		m := &d.message.metrics[i]
		name := m.name
		if m.parent >= 0 && len(d.names[m.parent]) == 0 {
			name = nil
		} else if m.parent >= 0 && len(name) > 0 {
			name = slices.Concat(d.names[m.parent], []byte("/"), name)
		}
		if len(name) > maxNameBytes {
			return longName(name)
		}
		d.names = append(d.names, name)
	}
	return nil
}

// reportNameless reports once for a message, as after a missed birth every metric is unknown.
func (d *decoder) reportNameless(badValue func(reason string)) {
	i := slices.IndexFunc(d.message.metrics, func(m metric) bool { return len(m.name) == 0 })
	if i < 0 {
		return
	}
	if alias := d.message.metrics[i].alias; alias.set {
		badValue(fmt.Sprintf("alias %d is unknown, so its metric has no name: no birth that was seen gives it to just one; %s", alias.value, rebirthAdvice))
	} else {
		badValue("a metric has neither a name nor an alias")
	}
}

const rebirthAdvice = "have the edge node send its births again, or allow that with '" + rebirthOption + "' = 'true'"

func (d *decoder) appendRow(into []*column.Vector, badValue func(reason string)) {
	report := func(err error) { badValue(fmt.Sprintf("metric %s: %v", column.Quote(d.name), err)) }
	if d.readsValues {
		// An unknown alias has been reported, and explains a missing datatype.
		if err := d.value.read(d.metric); err != nil && (len(d.name) > 0 || d.metric.datatype != typeUnknown) {
			report(err)
		}
	}
	for i, c := range d.columns {
		if err := c.add(d, into[i]); err != nil {
			report(err)
		}
	}
}
