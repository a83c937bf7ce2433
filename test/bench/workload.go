//go:build linux

package main

import (
	"cmp"
	"fmt"
	"iter"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"
)

// watermarkDelay is how long every contender's windows wait for stragglers.
const watermarkDelay = time.Second

// A workload is a fleet of devices that each report at a steady period. It is the same at every run.
type workload struct {
	devices int
	// rate is in messages a second, for all devices together.
	rate           int
	length, window time.Duration
}

func (w workload) count() int { return int(w.length * time.Duration(w.rate) / time.Second) }

// period is the time between one device's messages.
func (w workload) period() time.Duration {
	return time.Duration(w.devices) * time.Second / time.Duration(w.rate)
}

type reading struct {
	device, site string
	// at counts from the workload's start.
	at time.Duration
	// Temperature and voltage are in hundredths, and humidity in tenths.
	temperature, humidity, voltage int
}

func (r reading) celsius() float64 { return float64(r.temperature) / 100 }

func (r reading) topic() string { return "site/" + r.site + "/" + r.device }

func (r reading) millis(start time.Time) int64 { return start.UnixMilli() + r.at.Milliseconds() }

func (r reading) appendJSON(to []byte, start time.Time) []byte {
	to = append(append(to, `{"device":"`...), r.device...)
	to = append(append(to, `","site":"`...), r.site...)
	to = strconv.AppendInt(append(to, `","ts":`...), r.millis(start), 10)
	to = strconv.AppendFloat(append(to, `,"temperature":`...), r.celsius(), 'f', 2, 64)
	to = strconv.AppendFloat(append(to, `,"humidity":`...), float64(r.humidity)/10, 'f', 1, 64)
	to = strconv.AppendFloat(append(to, `,"voltage":`...), float64(r.voltage)/100, 'f', 2, 64)
	return append(to, '}')
}

// jitter is the most by which a device's reading comes after its time.
const jitter = 20 * time.Millisecond

// readings come in the order of their times. Each device has a random phase and jitter, as an
// order that ascends or repeats would flatter any encoding of their names.
func (w workload) readings() iter.Seq[reading] {
	return func(yield func(reading) bool) {
		random := rand.New(rand.NewPCG(1, 0))
		period := w.period()
		devices := make([]reading, w.devices)
		for i := range devices {
			devices[i] = reading{
				device: fmt.Sprintf("d%04d", i), site: fmt.Sprintf("s%02d", i%20), at: time.Duration(random.Int64N(int64(period))),
				temperature: 1800 + random.IntN(800), humidity: 400 + random.IntN(200), voltage: 260 + random.IntN(70),
			}
		}
		walk := func(value, step, low, high int) int { return min(max(value+random.IntN(2*step+1)-step, low), high) }
		round := make([]reading, w.devices)
		for n := range w.count() {
			if n%w.devices == 0 {
				for i := range devices {
					d := &devices[i]
					d.temperature, d.humidity, d.voltage = walk(d.temperature, 9, -2000, 6000), walk(d.humidity, 3, 0, 1000), walk(d.voltage, 1, 200, 360)
					round[i] = *d
					round[i].at = time.Duration(n/w.devices)*period + (d.at+time.Duration(random.Int64N(int64(jitter))))%period
				}
				slices.SortStableFunc(round, func(a, b reading) int { return cmp.Compare(a.at, b.at) })
			}
			if !yield(round[n%w.devices]) {
				return
			}
		}
	}
}

// closingDevice sends one message after all others, which no check counts.
const closingDevice = "end"

// closing takes the watermark past the last window, which some peers would otherwise never emit.
func (w workload) closing() reading {
	end := (w.length + w.window - 1).Truncate(w.window)
	return reading{device: closingDevice, site: "s00", at: end + watermarkDelay + 100*time.Millisecond}
}
