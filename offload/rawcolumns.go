package offload

import (
	"slices"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/statecodec"
)

const (
	// The most that an integer takes in a column, and that a message's or an arrival's other fields do.
	numberBytes = 9
	fieldBytes  = 32
	// What a message, a slot of a shape and an arrival take in a reader's memory, besides their text.
	messageMemory, slotMemory, arrivalMemory = 72, 48, 64
	maxCutOff                                = 1 << 30
	// A part ends once it decodes to this much, however small it is, as a gateway's fold takes it whole.
	rawDecodedBytes = 1 << 20
)

// RawWriter gathers messages for a raw part, as columns. Its zero value is ready.
type RawWriter struct {
	// A row for each arrival.
	at, boot, sinceBoot, counts []int64
	untrusted                   []bool
	// A row for each message.
	topic, shape, cutOff []int64
	topics, shapes       column.Index
	// numbers[i] has the i-th number of each message that has one, and owners[i] that message's topic.
	numbers, owners [][]int64

	size, spent int
	text        []byte
	found       []int64
}

// Size returns the most that Encode gives, but for its header. The memory held can be twice that.
func (w *RawWriter) Size() int { return w.size + w.spent/statecodec.MaxExpansion }

// Add takes an arrival's messages for as long as the part has room and Size stays within maxBytes, and
// returns how many. An empty writer takes at least one.
func (w *RawWriter) Add(a Arrival, maxBytes int) (taken int) {
	for ; taken < len(a.Messages); taken++ {
		m := &a.Messages[taken]
		most := (len(m.Topic)+len(m.Payload)+len(m.Note))*9/8 + (maxNumbers+4)*fieldBytes
		if len(w.topic) > 0 && (most > maxBytes-w.Size() || w.spent >= rawDecodedBytes) {
			break
		}
		w.addMessage(m)
	}
	if taken > 0 || len(a.Messages) == 0 {
		w.endArrival(a, taken)
	}
	return taken
}

// endArrival dates the last count messages.
func (w *RawWriter) endArrival(a Arrival, count int) {
	if a.Trusted {
		a.Boot, a.SinceBoot = 0, 0
	}
	w.at, w.untrusted, w.counts = append(w.at, a.At), append(w.untrusted, !a.Trusted), append(w.counts, int64(count))
	w.boot, w.sinceBoot = append(w.boot, int64(a.Boot)), append(w.sinceBoot, a.SinceBoot)
	w.size, w.spent = w.size+fieldBytes, w.spent+arrivalMemory
}

func (w *RawWriter) addMessage(m *connectors.Message) {
	payload, cutOff := m.Payload, m.Size-len(m.Payload)
	if len(m.Note) > 0 && cutOff == 0 { // it follows the payload, as bytes too many
		payload, cutOff = slices.Concat(payload, m.Note), -len(m.Note)
	}
	w.text, w.found = shred(payload, w.text[:0], w.found[:0])
	topic, shapes := w.number(&w.topics, m.Topic), w.shapes.Len()
	w.topic, w.shape, w.cutOff = append(w.topic, topic), append(w.shape, w.number(&w.shapes, w.text)), append(w.cutOff, int64(cutOff))
	for i, number := range w.found {
		if i == len(w.numbers) {
			w.numbers, w.owners = append(w.numbers, nil), append(w.owners, nil)
		}
		w.numbers[i], w.owners[i] = append(w.numbers[i], number), append(w.owners[i], topic)
	}
	w.size, w.spent = w.size+numberBytes*(1+len(w.found)), w.spent+messageMemory+len(m.Topic)+len(payload)
	if w.shapes.Len() > shapes {
		w.spent += slotMemory * (1 + len(w.found))
	}
}

func (w *RawWriter) number(words *column.Index, word []byte) int64 {
	known := words.Len()
	number := words.Number(word)
	if words.Len() > known {
		w.size += len(word) + numberBytes
	}
	return int64(number)
}

// Encode returns the part's rows.
func (w *RawWriter) Encode(h RawHeader) []byte {
	var out statecodec.ColumnWriter
	h.write(&out.Writer)
	out.Spend(w.spent)
	out.Count(len(w.at))
	out.Details(w.counts)
	out.Flags(w.untrusted, len(w.at))
	out.Details(w.at)
	if slices.Contains(w.untrusted, true) {
		out.Details(w.boot)
		out.Details(w.sinceBoot)
	}
	for _, dictionary := range []*column.Index{&w.topics, &w.shapes} {
		words := make([]string, dictionary.Len())
		for i := range words {
			words[i] = string(dictionary.Key(int32(i)))
		}
		out.Count(len(words))
		out.Words(words)
	}
	out.Ints(w.topic)
	out.Details(w.shape)
	out.Details(w.cutOff)
	for i, length := 0, len(w.topic); i < len(w.numbers); i++ {
		if len(w.numbers[i]) < length {
			out.Guide(w.owners[i])
		}
		out.Ints(w.numbers[i])
		length = len(w.numbers[i])
	}
	return out.Finish()
}

func readArrivals(r *statecodec.ColumnReader) []Arrival {
	n := r.Length()
	r.Spend(arrivalMemory * int64(n))
	counts, untrusted, at := r.Details(n), r.Flags(n), r.Details(n)
	var boot, sinceBoot []int64
	if slices.Contains(untrusted, true) {
		boot, sinceBoot = r.Details(n), r.Details(n)
	}
	total := 0
	for _, count := range counts {
		if !r.Spend(messageMemory * min(max(count, -1), maxCutOff)) {
			return nil
		}
		total += int(count)
	}
	messages := readMessages(r, total)
	if r.Err() != nil {
		return nil
	}
	var arrivals []Arrival
	for i, count := range counts {
		a := Arrival{At: at[i], Trusted: !untrusted[i]}
		if count > 0 {
			a.Messages, messages = messages[:count:count], messages[count:]
		}
		if !a.Trusted {
			a.Boot, a.SinceBoot = uint64(boot[i]), sinceBoot[i]
		}
		arrivals = append(arrivals, a)
	}
	return arrivals
}

func readMessages(r *statecodec.ColumnReader, n int) []connectors.Message {
	topics := r.Words(r.Length())
	templates := readTemplates(r)
	topic, shape, cutOff := r.Ints(n), r.Details(n), r.Details(n)
	for i := range cutOff {
		if uint64(topic[i]) >= uint64(len(topics.Ends)) || uint64(shape[i]) >= uint64(len(templates)) {
			r.Fail("a topic or a shape is not in its dictionary")
		}
	}
	numbers := readNumbers(r, topic, func(message int) int { return len(templates[shape[message]].slots) })
	if r.Err() != nil {
		return nil
	}
	messages := make([]connectors.Message, n)
	var payload, block []byte
	for i := range messages {
		t, name := &templates[shape[i]], topics.At(int(topic[i]))
		payload = payload[:0]
		for place, s := range t.slots {
			payload, numbers[place] = s.fill(payload, uint64(numbers[place][0])), numbers[place][1:]
		}
		if payload = append(payload, t.end...); !r.Spend(int64(len(name) + len(payload))) {
			return nil
		}
		if block == nil || len(payload) > cap(block)-len(block) {
			block = make([]byte, 0, max(len(payload), min(len(payload)*min(n-i, 256), 32<<10)))
		}
		block = append(block, payload...)
		messages[i] = messageOf(name, slices.Clip(block[len(block)-len(payload):]), cutOff[i])
	}
	return messages
}

func messageOf(topic, payload []byte, cutOff int64) connectors.Message {
	if end := int64(len(payload)) + cutOff; cutOff < 0 && end >= 0 {
		return connectors.Message{Topic: topic, Payload: payload[:end:end], Size: int(end), Note: payload[end:]}
	}
	return connectors.Message{Topic: topic, Payload: payload, Size: len(payload) + int(min(uint64(cutOff), maxCutOff))}
}

func readTemplates(r *statecodec.ColumnReader) (templates []template) {
	shapes := r.Words(r.Length())
	for i := 0; i < len(shapes.Ends) && r.Err() == nil; i++ {
		templates = append(templates, parseShape(shapes.At(i)))
		r.Spend(slotMemory * int64(1+len(templates[i].slots)))
	}
	return templates
}

// readNumbers returns a column for each place. It has the number of each message with so many slots.
func readNumbers(r *statecodec.ColumnReader, topic []int64, slots func(message int) int) (numbers [][]int64) {
	for length := len(topic); r.Err() == nil; {
		var owners []int64
		for message, owner := range topic {
			if slots(message) > len(numbers) {
				owners = append(owners, owner)
			}
		}
		if len(owners) == 0 {
			break
		}
		if len(owners) < length {
			r.Guide(owners)
		}
		numbers, length = append(numbers, r.Ints(len(owners))), len(owners)
	}
	return numbers
}
