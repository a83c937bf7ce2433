package ingest

import (
	"bytes"
	"fmt"

	"github.com/blinklist/blinklist/internal/column"
)

// fillLevel gives a column one level of each row's topic. Like an absent key, an absent level is no mistake.
func (r *Reader) fillLevel(v *column.Vector, level int, origins []int32) {
	for _, origin := range origins {
		text, present := topicLevel(r.messages[origin].Topic, level)
		if !present {
			v.AppendNull()
		} else if err := v.AppendReading(text, column.TimeRules{}); err != nil {
			v.AppendNull()
			r.Report(int(origin), fmt.Sprintf("metadata 'topic.%d': %v", level, err))
		}
	}
}

func topicLevel(topic []byte, level int) (text []byte, present bool) {
	slash := []byte("/")
	if level < 0 {
		level += bytes.Count(topic, slash) + 1
	}
	for more := len(topic) > 0; more && level >= 0; level-- {
		if text, topic, more = bytes.Cut(topic, slash); level == 0 {
			return text, true
		}
	}
	return nil, false
}
