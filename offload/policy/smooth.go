package policy

import (
	"math"
	"time"
)

// smoothingTime is short enough for a starved gateway to move in time. Without it the one reading
// on which a streak ends would pick the cut.
const smoothingTime = 2 * time.Second

// smooth replaces the noisy figures by their running averages. The costs and the CPU use lag alike,
// so the shares between them stay true. A move makes the old averages worthless.
func (d *decision) smooth() {
	weight := 1.0
	if d.memory.settled && !isGap(d.elapsed) {
		weight = float64(d.elapsed) / float64(d.elapsed+smoothingTime)
	}
	d.spare = d.Host.Spare
	average(d.memory.averages[:], weight, &d.Host.Used, &d.Host.Celsius, &d.spare)
	for i := range d.Tables {
		t := &d.Tables[i]
		average(d.memory.tables[t.ID].averages[:], weight, &t.DecodeCPU, &t.RawCPU, &t.RawBytes)
	}
	for t, q := range d.queries {
		average(d.memoryOf(t, q).averages[:], weight, &q.PartialsCPU, &q.RowsCPU, &q.PartialsBytes, &q.RowsBytes)
	}
}

// average gives each figure its weight in a running average, and replaces it by that. An average of
// zero has no history.
func average(averages []float64, weight float64, figures ...*float64) {
	for i, figure := range figures {
		if !isMeasured(*figure) {
			averages[i] = 0
			continue
		}
		if averages[i] > 0 {
			*figure = averages[i] + weight*(*figure-averages[i])
		}
		averages[i] = *figure
	}
}

func isMeasured(figure float64) bool { return figure >= 0 && !math.IsInf(figure, 1) }
