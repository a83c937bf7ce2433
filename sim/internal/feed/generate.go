package feed

import (
	"math"
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/blinklist/blinklist/sim/internal/scenario"
)

// generator makes up a source's messages. Its devices take turns, evenly spread over each period.
type generator struct {
	*scenario.Source
	gateway string
	start   time.Time
	// first is the time of the first message, and end that from which there are none.
	first, end time.Duration
	random     *rand.Rand
	walks      map[walker]float64
	scratch    []byte

	// The message at hand. round and device count from zero.
	round  int64
	device int
	stamp  time.Time
}

type walker struct {
	part   *scenario.Part
	device int
}

func newGenerator(source *scenario.Source, gateway string, start time.Time, phase, duration time.Duration, random *rand.Rand) *generator {
	return &generator{
		Source: source, gateway: gateway, start: start.UTC(), first: source.From + phase, end: min(duration, source.Until),
		random: random, walks: map[walker]float64{},
	}
}

func (g *generator) next() (Message, bool) {
	at := g.first + time.Duration(g.round)*g.Every + time.Duration(g.device)*(g.Every/time.Duration(g.Devices))
	if at >= g.end {
		return Message{}, false
	}
	g.stamp = g.start.Add(at)
	switch draw, part := g.random.Float64(), 1-g.random.Float64(); {
	case draw < g.Late.Share:
		g.stamp = g.stamp.Add(-time.Duration(part * float64(g.Late.By)))
	case draw < g.Late.Share+g.Early.Share:
		g.stamp = g.stamp.Add(time.Duration(part * float64(g.Early.By)))
	}
	message := Message{At: at, Topic: string(g.render(g.Topic))}
	message.Payload = append([]byte{}, g.render(g.Payload)...)
	if g.device++; g.device == g.Devices {
		g.round, g.device = g.round+1, 0
	}
	return message, true
}

// render's result is valid until its next call.
func (g *generator) render(template scenario.Template) []byte {
	g.scratch = g.scratch[:0]
	for i := range template {
		g.scratch = g.appendPart(g.scratch, &template[i])
	}
	return g.scratch
}

func (g *generator) appendPart(text []byte, part *scenario.Part) []byte {
	switch part.Kind {
	case scenario.GatewayName:
		return append(text, g.gateway...)
	case scenario.Device:
		return strconv.AppendInt(append(text, 'd'), int64(g.device)+1, 10)
	case scenario.Count:
		return strconv.AppendInt(text, g.round+1, 10)
	case scenario.Time:
		return g.stamp.AppendFormat(text, "2006-01-02T15:04:05.000Z")
	case scenario.Millis:
		return strconv.AppendInt(text, g.stamp.UnixMilli(), 10)
	case scenario.Seconds:
		return strconv.AppendInt(text, g.stamp.Unix(), 10)
	case scenario.Int:
		return strconv.AppendInt(text, g.integer(part), 10)
	case scenario.Number:
		return strconv.AppendFloat(text, g.between(part.Low, part.High), 'f', part.Decimals, 64)
	case scenario.Walk:
		return strconv.AppendFloat(text, g.walk(part), 'f', part.Decimals, 64)
	case scenario.Noise:
		for range part.Most {
			text = append(text, 'a'+byte(g.random.IntN(26)))
		}
		return text
	case scenario.Pick:
		return append(text, part.Choices[g.random.IntN(len(part.Choices))]...)
	default:
		return append(text, part.Text...)
	}
}

// integer counts modulo 2^64, where even the widest range fits.
func (g *generator) integer(part *scenario.Part) int64 {
	width := uint64(part.Most - part.Least)
	if width == math.MaxUint64 {
		return int64(g.random.Uint64())
	}
	return part.Least + int64(g.random.Uint64N(width+1))
}

// between rounds its product, so that a machine that fuses it with the sum gives the same data.
func (g *generator) between(low, high float64) float64 {
	return low + float64(g.random.Float64()*(high-low))
}

func (g *generator) walk(part *scenario.Part) float64 {
	key, low, high := walker{part, g.device}, part.Low, part.High
	if last, started := g.walks[key]; started {
		low, high = max(low, last-part.Step), min(high, last+part.Step)
	}
	g.walks[key] = g.between(low, high)
	return g.walks[key]
}

// checkTopics tries the topics of the first devices, and enough more to meet each choice of a pick.
func (f *Feed) checkTopics(source *scenario.Source, tables Tables) error {
	const mostDevices = 100
	tries := min(source.Devices, mostDevices)
	for _, part := range source.Topic {
		tries = max(tries, len(part.Choices))
	}
	g := newGenerator(source, f.gateway.Name, f.scenario.Start, 0, 0, rand.New(rand.NewPCG(0, 0)))
	for try := range tries {
		g.device = try % source.Devices
		topic := source.Topic.Fill(g.gateway, func(part scenario.Part) string {
			if part.Kind == scenario.Pick {
				return part.Choices[try%len(part.Choices)]
			}
			return string(g.appendPart(nil, &part))
		})
		if _, _, ok := tables.Format(topic); !ok {
			return f.unsubscribed(source, topic, topicHint)
		}
	}
	return nil
}

const topicHint = "make it match the 'topic' option of a table with the mqtt connector"
