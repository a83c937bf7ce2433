package outgoing

import (
	"time"

	"github.com/blinklist/blinklist/connectors"
)

const (
	// WriteTimeout ends a write to a system that has stopped answering.
	WriteTimeout = 5 * time.Minute
	writeBytes   = 1 << 20
)

// Gathering returns how long a sink's rows may wait for others, and how many bytes of them make a full write.
func Gathering(sink connectors.Sink) (wait time.Duration, bytes int) {
	if gatherer, is := sink.(connectors.Gatherer); is {
		return gatherer.Gather()
	}
	return 0, writeBytes
}
