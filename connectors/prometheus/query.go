package prometheus

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// queryMillis bounds the size of an answer, as the number of series times the stretch of time.
const queryMillis = 1000 * 60_000

type point struct {
	*series
	millis int64
}

// forOneQuery returns the first of some samples, with all that share the time of its last.
func forOneQuery(samples []sample) []sample {
	seen := map[*series]bool{}
	for i, s := range samples {
		seen[s.series] = true
		if i > 0 && s.millis > samples[i-1].millis && int64(len(seen))*(s.millis-samples[0].millis) > queryMillis {
			return samples[:i]
		}
	}
	return samples
}

// query returns what the server has for the series and times of some samples, or nil if it doesn't tell.
// Of its answers only "later" is an error, so that a server which takes no queries still gets its samples.
func (r *receiver) query(ctx context.Context, samples []sample) (map[point]float64, error) {
	if r.queryURL == nil {
		return nil, nil
	}
	known := map[string]*series{}
	for _, s := range samples {
		known[string(s.encoded)] = s.series
	}
	first, last := samples[0].millis, samples[len(samples)-1].millis
	form := url.Values{
		"query": {fmt.Sprintf("%s[%dms]", selectorOf(known), last-first+1)}, // since version 3, a range lacks its start
		"time":  {time.UnixMilli(last).UTC().Format(time.RFC3339Nano)},
	}
	a, err := r.post(ctx, r.queryURL, []byte(form.Encode()), http.Header{"Content-Type": {"application/x-www-form-urlencoded"}})
	if err != nil {
		return nil, fmt.Errorf("asking '%s' which samples are stored: %w", queryOption, err)
	}
	if a.status == http.StatusTooManyRequests || a.status == http.StatusServiceUnavailable {
		return nil, fmt.Errorf("asking '%s' which samples are stored: %s", queryOption, a)
	}
	return pointsIn(a.body, known), nil
}

// selectorOf matches each of some series, and perhaps others.
func selectorOf(known map[string]*series) string {
	values := map[string][]string{}
	for _, s := range known {
		for _, l := range s.labels {
			values[l.name] = append(values[l.name], regexp.QuoteMeta(l.value))
		}
	}
	var matchers []string
	for _, name := range slices.Sorted(maps.Keys(values)) {
		if len(values[name]) < len(known) { // some lack this label
			values[name] = append(values[name], "")
		}
		slices.Sort(values[name])
		matchers = append(matchers, name+"=~"+strconv.Quote(strings.Join(slices.Compact(values[name]), "|")))
	}
	return "{" + strings.Join(matchers, ",") + "}"
}

func pointsIn(body []byte, known map[string]*series) map[point]float64 {
	var matrix struct {
		Status string
		Data   struct {
			Result []struct {
				Metric map[string]string
				Values [][2]any
			}
		}
	}
	if json.Unmarshal(body, &matrix) != nil || matrix.Status != "success" {
		return nil
	}
	points := map[point]float64{}
	for _, found := range matrix.Data.Result {
		var labels []label
		for _, name := range slices.Sorted(maps.Keys(found.Metric)) {
			labels = append(labels, label{name, found.Metric[name]})
		}
		of := seriesOf(known, labels)
		for _, pair := range found.Values {
			points[point{of, int64(math.Round(numberOf(pair[0]) * 1000))}] = numberOf(pair[1])
		}
	}
	return points
}
