//go:build linux

package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strings"
	"time"
)

// millis is a time since 1970. Each contender has its own way to write one.
type millis int64

func (m *millis) UnmarshalJSON(data []byte) error {
	var text string
	if json.Unmarshal(data, &text) != nil {
		return json.Unmarshal(data, (*int64)(m))
	}
	parsed, err := time.Parse(time.DateTime, strings.TrimSuffix(strings.Replace(text, "T", " ", 1), "Z"))
	*m = millis(parsed.UnixMilli())
	return err
}

type group struct {
	Device string `json:"device"`
	Start  millis `json:"window_start"`
}

// stats is one row of the job's result.
type stats struct {
	group
	N    int     `json:"n"`
	Mean float64 `json:"mean"`
	Low  float64 `json:"lo"`
	High float64 `json:"hi"`
}

func (s stats) String() string {
	return fmt.Sprintf("%s at %d: n %d, mean %v, from %v to %v", s.Device, s.Start, s.N, s.Mean, s.Low, s.High)
}

// merge adds the readings that other sums up.
func (s stats) merge(other stats) stats {
	if s.N == 0 {
		return other
	}
	s.N += other.N
	s.Mean += (other.Mean - s.Mean) * float64(other.N) / float64(s.N)
	s.Low, s.High = min(s.Low, other.Low), max(s.High, other.High)
	return s
}

// A table has one row for each group.
type table map[group]stats

func (t table) add(s stats) { t[s.group] = t[s.group].merge(s) }

func (t table) addReading(device string, at int64, window time.Duration, celsius float64) {
	t.add(stats{group{device, millis(at - at%window.Milliseconds())}, 1, celsius, celsius, celsius})
}

func (t table) rows() []stats {
	rows := make([]stats, 0, len(t))
	for _, s := range t {
		rows = append(rows, s)
	}
	return rows
}

// truth is what the job must give.
func (w workload) truth(start time.Time) table {
	truth := table{}
	for r := range w.readings() {
		truth.addReading(r.device, r.millis(start), w.window, r.celsius())
	}
	return truth
}

// check wants every row once and no other: means within 1e-9, and all else exactly.
func (t table) check(rows []stats) error {
	seen, wrong := map[group]bool{}, 0
	var first error
	for _, got := range rows {
		if got.Device == closingDevice {
			continue
		}
		want, known := t[got.group]
		right := known && got.N == want.N && got.Low == want.Low && got.High == want.High && math.Abs(got.Mean-want.Mean) <= 1e-9
		if !right || seen[got.group] {
			if wrong++; first == nil {
				first = fmt.Errorf("got %v; want only %v", got, want)
			}
		}
		seen[got.group] = true
	}
	switch {
	case wrong > 0:
		return fmt.Errorf("%d of %d rows differ, and they count %d of %d messages; the first: %w", wrong, len(rows), counted(rows), counted(t.rows()), first)
	case len(seen) < len(t):
		return fmt.Errorf("%d of %d rows are missing", len(t)-len(seen), len(t))
	}
	return nil
}

// totals merges each device's windows.
func totals(rows []stats) table {
	merged := table{}
	for _, s := range rows {
		s.Start = 0
		merged.add(s)
	}
	return merged
}

func counted(rows []stats) (messages int) {
	for _, s := range rows {
		if s.Device != closingDevice {
			messages += s.N
		}
	}
	return messages
}

var errUnfinished = errors.New("the result is not all there")

// reached says whether a count has got to its goal. One that overshoots is for the check to find.
func reached(count, goal int) error {
	if count < goal {
		return fmt.Errorf("%w: %d of %d", errUnfinished, count, goal)
	}
	return nil
}

func parseLines[T any](text []byte) ([]T, error) {
	var rows []T
	for line := range bytes.Lines(text) {
		var row T
		if err := json.Unmarshal(line, &row); err != nil {
			return nil, fmt.Errorf("reading %q: %w", line, err)
		}
		rows = append(rows, row)
	}
	return rows, nil
}
