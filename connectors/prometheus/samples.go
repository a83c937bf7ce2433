package prometheus

import (
	"cmp"
	"math"
	"slices"
	"time"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/blinklist/blinklist/connectors"
)

// series is a metric with its labels. Within a Write, each has one address.
type series struct {
	metric string
	labels []label
	// encoded is the labels' part of a TimeSeries message.
	encoded []byte
	// last is the latest of its samples that samplesOf has passed.
	last *sample
}

type sample struct {
	*series
	row    int
	millis int64
	value  float64
}

func isSame(a, b float64) bool { return a == b || math.IsNaN(a) && math.IsNaN(b) }

// refusals has the first reason for each row.
type refusals map[int]string

func (r refusals) add(row int, reason string) {
	if r[row] == "" {
		r[row] = reason
	}
}

func (r refusals) addSample(s sample, reason string) { r.add(s.row, s.metric+": "+reason) }

const changed = "the series has another value at this millisecond, and Prometheus changes no sample"

// samplesOf returns the samples that are worth sending, oldest first. It must be so across series too,
// since a newer sample in any of them moves the oldest time that Prometheus takes.
func (l layout) samplesOf(rows []connectors.Row, refused refusals) []sample {
	var all []sample
	known := map[string]*series{}
	for i, row := range rows {
		at, hasTime := row.Values[l.time].(time.Time)
		switch {
		case row.Change != connectors.Added: // with an out-of-order window, Prometheus would take it and then ignore it
			refused.add(i, "late data has "+string(row.Change)+" this row, but Prometheus changes no sample and keeps the first value")
		case !hasTime:
			refused.add(i, "the time "+l.columns[l.time].Name+" is NULL")
		default:
			for _, value := range l.values {
				if row.Values[value] == nil {
					continue
				}
				if labels, err := l.labelsOf(row.Values, value); err != nil {
					refused.add(i, err.Error())
				} else {
					all = append(all, sample{seriesOf(known, labels), i, at.UnixMilli(), numberOf(row.Values[value])})
				}
			}
		}
	}
	slices.SortStableFunc(all, func(a, b sample) int { return cmp.Compare(a.millis, b.millis) })
	// Of two samples with one time in one request, Prometheus drops the second without a word.
	var distinct []sample
	for i, s := range all {
		if s.last == nil || s.last.millis < s.millis {
			s.last, distinct = &all[i], append(distinct, s)
		} else if !isSame(s.last.value, s.value) {
			refused.addSample(s, changed)
		}
	}
	return distinct
}

func seriesOf(known map[string]*series, labels []label) *series {
	s := series{labels: labels}
	for _, l := range labels {
		if s.encoded = appendField(s.encoded, 1, appendField(appendField(nil, 1, []byte(l.name)), 2, []byte(l.value))); l.name == nameLabel {
			s.metric = l.value
		}
	}
	if known[string(s.encoded)] == nil {
		known[string(s.encoded)] = new(s)
	}
	return known[string(s.encoded)]
}

// encode returns a WriteRequest. Its series are in the order of their first samples.
//
//	WriteRequest { repeated TimeSeries = 1 }      TimeSeries { repeated Label = 1; repeated Sample = 2 }
//	Label { string name = 1; string value = 2 }   Sample { double value = 1; int64 milliseconds = 2 }
func encode(samples []sample) (request []byte) {
	var messages [][]byte
	var point []byte
	places := map[*series]int{}
	for _, s := range samples {
		i, begun := places[s.series]
		if !begun {
			i, places[s.series], messages = len(messages), len(messages), append(messages, slices.Clip(s.encoded))
		}
		point = protowire.AppendFixed64(protowire.AppendTag(point[:0], 1, protowire.Fixed64Type), math.Float64bits(s.value))
		point = protowire.AppendVarint(protowire.AppendTag(point, 2, protowire.VarintType), uint64(s.millis))
		messages[i] = appendField(messages[i], 2, point)
	}
	for _, message := range messages {
		request = appendField(request, 1, message)
	}
	return request
}

func appendField(message []byte, number protowire.Number, content []byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(message, number, protowire.BytesType), content)
}
