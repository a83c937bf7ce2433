package feed

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/connectors/filesystem"
	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/sim/internal/scenario"
)

const (
	// maxReplayBytes is shared evenly by the gateways that replay files. A record counts as its text and recordBytes.
	maxReplayBytes = 1 << 30
	recordBytes    = 80
)

var errNoRoom = errors.New("no room")

// loader reads one source's files.
type loader struct {
	*replay
	tables Tables
	reader *recordReader
	// room is what the gateway may still load.
	room *int

	file   string
	header []byte
	// readable counts the records that the table can read, and firstFailure says why another one wasn't.
	readable     int
	firstFailure string
}

func (f *Feed) load(source *scenario.Source, tables Tables, room *int) (*replay, error) {
	fail := func(message, hint string) (*replay, error) { return nil, f.scenario.Error(source.Line, message, hint) }
	// A field's value isn't known until the table is, so that must take any.
	hint := topicHint
	topic := source.Topic.Fill(f.gateway.Name, func(scenario.Part) string {
		hint = topicHint + ", which needs a wildcard where a field goes"
		return string(noValue)
	})
	format, options, ok := tables.Format(topic)
	if !ok {
		return nil, f.unsubscribed(source, topic, hint)
	}
	reader, err := newRecordReader(format, options, tables.Columns(topic), source.Topic, f.gateway.Name)
	if err != nil {
		return fail(source.File+" can't be replayed", err.Error())
	}
	l := loader{replay: &replay{Source: source}, tables: tables, reader: reader, room: room}
	share := *room
	switch err := readRecords(source.File, format, options, tables.Columns(topic), l.add); {
	case errors.Is(err, errNoRoom):
		return fail(fmt.Sprintf("%s is larger than the %s that %s has for it", source.File, humanize.IBytes(uint64(share)), f.gateway.Name),
			fmt.Sprintf("replay less, or on fewer gateways: they share %s evenly", humanize.IBytes(maxReplayBytes)))
	case err != nil:
		return fail(source.File+" can't be read", err.Error())
	case len(l.records) == 0:
		return fail(source.File+" has no records", "name a file with data, or remove this entry")
	case l.readable == 0:
		return fail(fmt.Sprintf("no record of %s can be read as %s, the format of the table for %.200q", source.File, format, topic), l.firstFailure)
	case reader.unseen() != "":
		return fail(fmt.Sprintf("no record of %s has a value in the field %.80q", source.File, reader.unseen()), "name a key or a column that the file has")
	case l.timed() && !l.order():
		message := fmt.Sprintf("no record of %s has an event time", source.File)
		if reader.table.badValue != "" {
			message += "; its first bad value is in " + reader.table.badValue
		}
		return fail(message, "give each a time in the column of the table's WATERMARK, or publish them at a steady pace, as with `every: 1s`")
	}
	if l.timed() && f.scenario.Duration == 0 {
		if message, hint := l.checkSpan(f.scenario.Start); message != "" {
			return fail(message, hint)
		}
	}
	return l.replay, nil
}

// checkSpan is for a file that decides how long the run is.
func (r *replay) checkSpan(start time.Time) (message, hint string) {
	first, last := time.UnixMicro(r.first()).UTC(), time.UnixMicro(r.last()).UTC()
	if start.IsZero() {
		start = first
	}
	span := fmt.Sprintf("%s goes from %s to %s", r.File, first.Format(time.RFC3339), last.Format(time.RFC3339))
	switch {
	case last.Before(start):
		return span + ", which is before the scenario's start", "remove start, or make it earlier"
	case last.Sub(start) > scenario.MaxDuration:
		return span + ", so the run would take more than 366 days", "choose a part of it with start and duration"
	default:
		return "", ""
	}
}

func (l *loader) add(file string, line int, text []byte, size int) error {
	if size > *l.room-recordBytes {
		return errNoRoom
	}
	*l.room -= recordBytes + size
	if file != l.file {
		l.file, l.header = file, nil
	}
	// Only the start of an oversized record is given. Its length is what the gateway refuses.
	r := record{micros: noTime, header: l.header, text: append(bytes.Clone(text), bytes.Repeat([]byte{' '}, size-len(text))...)}
	switch l.reader.kindOf(text) {
	case blankRecord:
		return nil
	case headerRecord:
		l.header = append(r.text, '\n')
		return nil
	}
	payload := r.payload()
	var err error
	if r.topic, err = l.reader.topicOf(payload); err == nil {
		l.readable++
	} else if l.firstFailure == "" {
		l.firstFailure = fmt.Sprintf("%s:%d: %v", file, line, err)
	}
	if err == nil && l.timed() {
		if at, ok := l.tables.EventTime(r.topic, payload); ok {
			r.micros = at.UnixMicro()
		}
	}
	l.records = append(l.records, r)
	return nil
}

// readRecords reads files as the filesystem connector does.
func readRecords(path, format string, formatOptions map[string]string, columns []column.Field, each func(string, int, []byte, int) error) error {
	options := connectors.Options{}
	maps.Copy(options, formatOptions)
	options["format"], options["path"] = format, path
	return filesystem.Read(context.Background(), options, func(b *filesystem.Batch) error {
		for i, record := range b.Records {
			if err := each(b.File, b.Lines[i], record.Payload, record.Size); err != nil {
				return err
			}
		}
		return nil
	}, columns...)
}
