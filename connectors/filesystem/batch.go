package filesystem

import "github.com/blinklist/blinklist/connectors"

const (
	batchRecords = 4096
	batchBytes   = 256 << 10 // so that it stays in a core's cache while its queries run
)

// Batch is some records of one file, in order. Like Read, it is not for users' programs, and may change in any release.
type Batch struct {
	File string
	// Records have the file's name for a topic.
	Records []connectors.Message
	// Lines has the line on which each record starts, from 1.
	Lines []int

	topic, text []byte
}

func (b *Batch) full() bool { return len(b.Records) >= batchRecords || len(b.text) >= batchBytes }

func (b *Batch) add(line int, payload []byte, size int) {
	start := len(b.text)
	b.text = append(b.text, payload...)
	b.Records, b.Lines = append(b.Records, connectors.Message{Topic: b.topic, Payload: b.text[start:], Size: size}), append(b.Lines, line)
}

func (b *Batch) reset() { b.Records, b.Lines, b.text = b.Records[:0], b.Lines[:0], b.text[:0] }
