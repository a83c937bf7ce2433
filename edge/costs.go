package edge

import (
	"time"

	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/offload"
	"github.com/blinklist/blinklist/statecodec"
)

// ratioInterval is how often a part is compressed by itself, to learn a view's share of a segment.
const ratioInterval = time.Minute

// average is a cost for each message, in which old measurements fade as new ones come.
// Measurements steer only which cut is chosen, never a result.
type average struct {
	total, messages float64
	fresh           bool
}

func (a *average) add(amount float64, messages int) {
	a.total, a.messages, a.fresh = a.total+amount, a.messages+float64(messages), true
}

func (a *average) fade() {
	if a.fresh {
		a.total, a.messages, a.fresh = a.total/2, a.messages/2, false
	}
}

// at returns the cost of so many messages, or -1 if none has been measured.
func (a *average) at(messages float64) float64 {
	if a.messages == 0 {
		return -1
	}
	return a.total / a.messages * messages
}

type tableCosts struct {
	decoding average
	// packing and packedBytes are the raw cut's. They come from a trial, whatever the cut.
	packing, packedBytes average
	rawTrial             *offload.RawWriter
	tried                trialTime
	// inTrial counts the trial's messages.
	inTrial int
	// counted is the table's count of messages when the policy last ran, and rate their number a second.
	counted uint64
	rate    float64
}

// cutCosts are a view's costs at one cut.
type cutCosts struct {
	pushing, sealing, bytes average
	// unsealed counts the messages since the last seal.
	unsealed int
	// ratio is what compression leaves of a part.
	ratio   float64
	ratioAt time.Time
}

type viewCosts struct {
	at [offload.Rows + 1]cutCosts
	// trial runs the other cut on the same rows, and its output is only measured.
	trial *collector
	tried trialTime
	// stateBytes is what its partials last held at a seal, and spilledAt when its partials last forced one.
	stateBytes int
	spilledAt  time.Time
}

func (c *cutCosts) cpu(messages float64) float64 {
	if pushing := c.pushing.at(messages); pushing >= 0 {
		return pushing + max(0, c.sealing.at(messages))
	}
	return -1
}

// flush empties a collector, and measures what it held. emit returns a batch's encoded form.
func (c *viewCosts) flush(from collector, framer *statecodec.Framer, watch *stopwatch, emit func(int64, *column.Batch) []byte) {
	costs, size := &c.at[from.cut], 0
	if from.cut == offload.Partials && costs.unsealed > 0 {
		c.stateBytes = from.Size()
	}
	var sample []byte
	watch.lap(nil, 0)
	from.Flush(batchBytes[from.cut], func(pane int64, b *column.Batch) {
		encoded := emit(pane, b)
		if size += len(encoded) + partHeaderBytes; len(encoded) > len(sample) {
			sample = encoded
		}
	})
	if costs.unsealed == 0 {
		return
	}
	watch.lap(&costs.sealing, costs.unsealed)
	if sample != nil && (costs.ratio == 0 || time.Since(costs.ratioAt) >= ratioInterval) {
		costs.ratio, costs.ratioAt = float64(len(framer.Append(nil, batchFormat, sample)))/float64(len(sample)+partHeaderBytes), time.Now()
	}
	costs.bytes.add(float64(size)*costs.ratio, costs.unsealed)
	costs.unsealed = 0
}

func (t *table) fadeCosts() {
	t.costs.decoding.fade()
	t.costs.packing.fade()
	t.costs.packedBytes.fade()
	for _, view := range t.views {
		for cut := range view.costs.at {
			costs := &view.costs.at[cut]
			costs.pushing.fade()
			costs.sealing.fade()
			costs.bytes.fade()
		}
	}
}
