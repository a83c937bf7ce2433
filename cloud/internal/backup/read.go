package backup

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/blinklist/blinklist/internal/keyring"
	"github.com/blinklist/blinklist/statecodec"
)

// A frame's header has its kind and its body's length at these offsets.
const headerBytes, kindAt, lengthAt = 13, 2, 5

var (
	fileStart  = []byte{0xB1, 0x1C, noteFormat.Kind}
	streamName = regexp.MustCompile(`^(catalog|modules|output|` + strings.Join(independent, "|") + `|(intake|state)[0-9]{0,2})$`)
	subject    = regexp.MustCompile(`^[A-Za-z0-9]{1,64}$`)

	errForeign = errors.New("this is no Blinklist backup; give a file that `blinklist backup` wrote, and unpack or decrypt it first if need be")
)

type reader struct {
	from *bufio.Reader
	// records opens those. If it is nil, they are only verified.
	records *statecodec.Framer
	key     keyring.ID
	hash    *xxhash.Digest
	// offset is where the next frame starts.
	offset int64
}

// Check reads a whole file, and fails unless it can be restored with a framer's keys. With no framer it takes any key on trust.
func Check(from io.Reader, framer *statecodec.Framer) (Summary, error) {
	return read(from, framer, func(stream) error { return nil }, func(string, []byte) error { return nil })
}

// read passes on what a file holds. That can be trusted only once it has returned no error.
func read(from io.Reader, framer *statecodec.Framer, begin func(stream) error, add func(subject string, data []byte) error) (summary Summary, err error) {
	r := &reader{from: bufio.NewReader(from), records: framer, hash: xxhash.New()}
	if start, err := r.from.Peek(len(fileStart)); err != nil && !errors.Is(err, io.EOF) {
		return summary, err
	} else if len(start) == 0 {
		return summary, errors.New("the backup is empty; see whether `blinklist backup` reported an error")
	} else if !bytes.HasPrefix(fileStart, start) {
		return summary, errForeign
	}
	for seen := map[string]bool{}; err == nil; {
		at, hash := r.offset, r.hash.Sum64()
		n, record, readErr := r.next()
		switch {
		case readErr != nil:
			err = readErr
		case at == 0 && n.Begin != nil:
			summary = *n.Begin
		case at == 0:
			err = damaged(at, "its beginning is missing")
		case record != nil && len(seen) > 0:
			summary.Records++
			err = add(record.subject, record.data)
		case n.Stream != nil && streamName.MatchString(n.Stream.Name) && !seen[n.Stream.Name]:
			seen[n.Stream.Name] = true
			err = begin(*n.Stream)
		case n.Failed != "":
			err = fmt.Errorf("the cloud could not finish the backup: %s", n.Failed)
		case n.End == nil:
			err = damaged(at, "a frame is out of place")
		case *n.End != hash || !seen[catalogName]:
			err = damaged(at, "frames before it are missing or out of order")
		default:
			if summary.Bytes = r.offset; r.key != keyring.None {
				summary.EncryptionKey = r.key.String()
			}
			return summary, r.finish()
		}
	}
	return summary, err
}

func damaged(at int64, why any) error {
	return fmt.Errorf("the backup is damaged at byte %d (%v); use another copy, or an earlier backup", at, why)
}

type record struct {
	subject string
	data    []byte
}

// next returns a note or a record.
func (r *reader) next() (n note, _ *record, err error) {
	at := r.offset
	frame, err := r.frame()
	if err != nil {
		return n, nil, err
	}
	format, framer := noteFormat, new(statecodec.Framer)
	if frame[kindAt] == recordFormat.Kind {
		if r.key, _, err = statecodec.KeyOf(frame); err == nil && r.key != keyring.None && r.records == nil {
			return n, &record{}, nil
		}
		format, framer = recordFormat, cmp.Or(r.records, framer)
	}
	payload, _, err := framer.Read(frame, format)
	switch {
	case errors.Is(err, keyring.ErrKey):
		return n, nil, fmt.Errorf("the backup can't be opened: %w", err)
	case errors.Is(err, statecodec.ErrNewer):
		return n, nil, fmt.Errorf("the backup was %w", statecodec.ErrNewer)
	case err != nil:
	case format == noteFormat:
		if err = json.Unmarshal(payload, &n); err == nil {
			return n, nil, nil
		}
	default:
		fields := statecodec.NewReader(payload)
		if name := fields.Text(); subject.MatchString(name) {
			return n, &record{name, payload[len(payload)-fields.Left():]}, nil
		}
		err = errors.New("a record has no subject")
	}
	return n, nil, damaged(at, err)
}

func (r *reader) frame() ([]byte, error) {
	frame := make([]byte, headerBytes)
	_, err := io.ReadFull(r.from, frame)
	if err == nil {
		length := binary.LittleEndian.Uint32(frame[lengthAt:])
		if length > uint32(recordFormat.MaxBytes) {
			return nil, damaged(r.offset, "a frame is too long")
		}
		frame = append(frame, make([]byte, length)...)
		_, err = io.ReadFull(r.from, frame[headerBytes:])
	}
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return nil, fmt.Errorf("the backup is cut short, or damaged, after byte %d; copy it again as binary data, or make another", r.offset)
	}
	_, _ = r.hash.Write(frame) // it can't fail
	r.offset += int64(len(frame))
	return frame, err
}

func (r *reader) finish() error {
	switch _, err := r.from.ReadByte(); {
	case err == nil:
		return damaged(r.offset, "more follows its end")
	case errors.Is(err, io.EOF):
		return nil
	default:
		return err
	}
}
