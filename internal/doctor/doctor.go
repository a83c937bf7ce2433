// Package doctor examines a gateway's surroundings for what would lose data or keep it from the cloud. It runs
// on the real machine only, beside a running gateway or without one.
package doctor

import (
	"fmt"
	"time"
)

// Level says how much a finding matters.
type Level string

// A Failure loses data or stops the gateway as things stand. A Warning would in some event, or could not be checked.
const (
	Fine    Level = "ok"
	Warning Level = "warning"
	Failure Level = "failure"
)

// Finding is one thing that was looked at. Unless it is Fine, its Text ends with the way out.
type Finding struct {
	Area  string `json:"area"`
	Level Level  `json:"level"`
	Text  string `json:"text"`
}

// findings are those of one area.
type findings struct {
	area string
	all  []Finding
}

func (f *findings) add(level Level, format string, args ...any) {
	f.all = append(f.all, Finding{f.area, level, fmt.Sprintf(format, args...)})
}

func spell(d time.Duration) time.Duration {
	switch d = d.Abs(); {
	case d >= 10*time.Second:
		return d.Round(time.Second)
	case d >= 10*time.Millisecond:
		return d.Round(time.Millisecond)
	default:
		return d.Round(10 * time.Microsecond)
	}
}
