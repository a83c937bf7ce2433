package feed

import (
	"bytes"
	"math/rand/v2"

	"github.com/blinklist/blinklist/sim/internal/scenario"
)

// damaged garbles and repeats the source's shares of its messages.
func damaged(next cursor, source *scenario.Source, random *rand.Rand) cursor {
	var repeat Message
	repeating := false
	return func() (Message, bool) {
		if repeating {
			repeating = false
			return repeat, true
		}
		message, ok := next()
		if !ok {
			return Message{}, false
		}
		if random.Float64() < source.Garbled {
			message.Payload = garble(message.Payload, random)
		}
		if repeating = random.Float64() < source.Repeated; repeating {
			repeat = Message{message.At, message.Topic, bytes.Clone(message.Payload)}
		}
		return message, true
	}
}

// garble cuts a payload short, or gives noise in its place, as a serial line at the wrong speed does.
func garble(payload []byte, random *rand.Rand) []byte {
	if length := len(bytes.TrimRight(payload, " \t\r\n")); length > 1 && random.IntN(2) == 0 {
		return payload[:1+random.IntN(length-1)]
	}
	noise := make([]byte, max(1, len(payload)))
	for i := range noise {
		noise[i] = byte(0x80 + random.IntN(0x80))
	}
	return noise
}
