package mqtt

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"runtime"
	"slices"
	"testing"
	"testing/iotest"
)

func readerOf(input io.Reader, v version) *reader {
	return &reader{buffer: bufio.NewReaderSize(input, readBufferBytes), version: v}
}

func TestMalformedPackets(t *testing.T) {
	for name, data := range map[string][]byte{
		"endless length":       {0x30, 0x80, 0x80, 0x80, 0x80, 1},
		"reserved flags":       {0xd1, 0},
		"huge control packet":  {0x90, 0xff, 0xff, 0xff, 0x7f},
		"no topic":             {0x30, 1, 0},
		"empty topic":          {0x30, 3, 0, 0, 0},
		"cut topic":            {0x30, 3, 0, 9, 'a'},
		"no id":                {0x32, 4, 0, 1, 'a', 0},
		"id 0":                 {0x32, 6, 0, 1, 'a', 0, 0, 0},
		"no properties":        {0x30, 3, 0, 1, 'a'},
		"cut properties":       {0x30, 5, 0, 1, 'a', 9, 0},
		"large cut properties": {0x30, 0x80, 0x80, 0x40, 0, 1, 'a', 0xff, 0xff, 0xff, 0x7f},
		"a web server":         []byte("HTTP/1.1 400 Bad Request\r\n"),
	} {
		if _, err := readerOf(bytes.NewReader(data), version5).next(); !errors.Is(err, errMalformed) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestPacketsSplitAnywhere(t *testing.T) {
	r := readerOf(iotest.OneByteReader(bytes.NewReader(slices.Concat(publishPacket(1), publishPacket(2)))), version5)
	for id := range uint16(2) {
		p, err := r.next()
		if m := p.message; err != nil || m.ID != id+1 || string(m.Topic) != "a" || string(m.Payload) != "x" || r.ready() {
			t.Errorf("got %+v, %v", m, err)
		}
	}
}

type zeros struct{}

func (zeros) Read(buffer []byte) (int, error) {
	clear(buffer)
	return len(buffer), nil
}

func TestLargestPacketTakesLittleMemory(t *testing.T) {
	const length, properties = 1<<28 - 1, 1 << 24
	head := binary.AppendUvarint(append(binary.AppendUvarint([]byte{0x32}, length), 0, 1, 'a', 0, 7), properties)
	const size = length - 5 - 4 - properties
	r := readerOf(io.MultiReader(bytes.NewReader(head), io.LimitReader(zeros{}, properties+size),
		bytes.NewReader(publishPacket(8))), version5)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	p, err := r.next()
	runtime.ReadMemStats(&after)
	if m := p.message; err != nil || m.ID != 7 || m.Size != size || len(m.Payload) != previewBytes {
		t.Errorf("got id %d, size %d, %d bytes kept, %v", m.ID, m.Size, len(m.Payload), err)
	}
	if allocated := after.TotalAlloc - before.TotalAlloc; allocated > 4<<20 {
		t.Errorf("allocated %d bytes", allocated)
	}
	if p, err := r.next(); err != nil || p.message.ID != 8 {
		t.Errorf("the next packet is %+v, %v", p, err)
	}
}

func TestReadingAllocatesNothing(t *testing.T) {
	r := readerOf(bytes.NewReader(bytes.Repeat(publishPacket(1), 2000)), version5)
	if count := testing.AllocsPerRun(1000, func() {
		_, err := r.next()
		must(t, err)
		r.ready()
	}); count != 0 {
		t.Errorf("%v allocations for each message", count)
	}
}
