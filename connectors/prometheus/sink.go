package prometheus

import (
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/connectors/internal/scalar"
)

const (
	requestSamples = 1000
	// maxAhead is the limit of newer servers. Older ones take any time, and then refuse the present as too old.
	maxAhead = 10 * time.Minute
)

type sink struct {
	layout
	*receiver
	// The failed write that began with this Number has settled so many samples. Each refusal costs a
	// request, so a write with many might never end in time if each attempt began anew.
	unfinished int64
	settled    int
}

func newSink(config connectors.Config) (connectors.Sink, error) {
	s, err := &sink{}, scalar.Check(knownOptions(), config.Options)
	if err == nil {
		s.layout, err = newLayout(config)
	}
	if err == nil {
		s.receiver, err = newReceiver(config)
	}
	return s, err
}

func (s *sink) Write(ctx context.Context, rows []connectors.Row) (list []connectors.Refusal, err error) {
	if len(rows) == 0 {
		return nil, nil
	}
	if s.unfinished != rows[0].Number {
		s.unfinished, s.settled = rows[0].Number, 0
	}
	refused := refusals{}
	samples, horizon := s.samplesOf(rows, refused), time.Now().Add(maxAhead).UnixMilli()
	for ; len(samples) > 0 && samples[len(samples)-1].millis > horizon; samples = samples[:len(samples)-1] {
		refused.add(samples[len(samples)-1].row, "the time is more than 10 minutes ahead of the cloud's clock; correct the device's")
	}
	for part := range slices.Chunk(samples[min(s.settled, len(samples)):], requestSamples) {
		if err = s.deliver(ctx, part, refused); err != nil {
			break
		}
		s.settled += len(part)
	}
	if err == nil {
		s.settled = 0
	} else {
		_ = s.Close() // so that certificates are read anew
	}
	for _, row := range slices.Sorted(maps.Keys(refused)) {
		list = append(list, connectors.Refusal{Row: row, Reason: refused[row]})
	}
	return list, err
}

// deliver returns nil once each sample is stored or refused.
func (s *sink) deliver(ctx context.Context, samples []sample, refused refusals) error {
	objection, err := s.send(ctx, samples)
	if err != nil || objection == "" {
		return err
	}
	// A server that also objects to no samples at all has something else on its mind.
	if objection, err = s.send(ctx, nil); err != nil {
		return err
	} else if objection != "" {
		return fmt.Errorf("%s; check that '%s' is that of remote write, with the right scheme", objection, urlOption)
	}
	return s.sift(ctx, samples, refused)
}

// sift finds the bad samples of a request, for any one of which Prometheus drops them all. It goes from
// old to new, as a stored sample shuts out older ones, in steps that grow while they succeed.
//
// A repeat is "out of order" just as a late sample is, so it asks what is stored before it reports a loss.
func (s *sink) sift(ctx context.Context, samples []sample, refused refusals) error {
	var stored map[point]float64
	askedThrough := int64(math.MinInt64)
	isStored := func(x sample) bool {
		value, has := stored[point{x.series, x.millis}]
		if has && !isSame(value, x.value) {
			refused.addSample(x, changed)
		}
		return has
	}
	for step := max(1, len(samples)/2); len(samples) > 0; {
		part := samples[:min(step, len(samples))]
		objection, err := s.send(ctx, part)
		switch {
		case err != nil:
			return err
		case objection == "":
			samples, step = samples[len(part):], 2*len(part)
			continue
		case len(part) > 1:
			step = len(part) / 2
			continue
		}
		bad := part[0]
		if bad.millis > askedThrough {
			asked := forOneQuery(samples)
			if stored, err = s.query(ctx, asked); err != nil {
				return err
			}
			askedThrough = asked[len(asked)-1].millis
		}
		if !isStored(bad) {
			refused.addSample(bad, explain(objection, stored != nil))
		}
		samples, step = slices.DeleteFunc(slices.Clone(samples[1:]), isStored), 1
	}
	return nil
}

func explain(objection string, checked bool) string {
	if slices.ContainsFunc([]string{"out of order", "out of bounds", "too old"}, func(words string) bool { return strings.Contains(objection, words) }) {
		objection += "; let Prometheus's storage.tsdb.out_of_order_time_window cover the longest outage"
	}
	if !checked {
		objection += "; it may be a repeat of a stored sample, which a working '" + queryOption + "' would tell"
	}
	return objection
}
