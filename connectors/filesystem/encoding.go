package filesystem

import (
	"bufio"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"strings"

	"golang.org/x/text/encoding/unicode"
)

const (
	bufferBytes = 64 << 10
	// Data shrinks about tenfold, and a gzip bomb a thousandfold. A small file may shrink as it likes.
	maxRatio, freeBytes = 500, 4 << 20
)

// unreadable lists how files start that would otherwise give a reject for every "line".
var unreadable = []struct{ magic, advice string }{
	{"PK\x03\x04", "this is a ZIP archive or a spreadsheet: unpack it, or save it as CSV"},
	{"\x28\xb5\x2f\xfd", "this is compressed with zstd: unpack it, or use gzip"},
	{"\xfd7zX", "this is compressed with xz: unpack it, or use gzip"},
	{"\xd0\xcf\x11\xe0", "this is an xls spreadsheet: save it as CSV"},
	{"PAR1\x15", "this is Parquet, which can't be read: convert it to CSV or JSON Lines"},
	{"BZh91AY&", "this is compressed with bzip2: unpack it, or use gzip"},
	{"\x1f\x8b", "this is compressed twice: unpack it once"},
	{"\xff\xfe\x00\x00", "this is UTF-32: save it as UTF-8"},
	{"\x00\x00\xfe\xff", "this is UTF-32: save it as UTF-8"},
}

// openText returns a file's content as UTF-8 with no byte order mark, and whether it had one.
func openText(file io.Reader) (text *bufio.Reader, marked bool, err error) {
	text, start, err := peek(file)
	if err != nil {
		return nil, false, err
	}
	if strings.HasPrefix(start, "\x1f\x8b") {
		packed := &counter{Reader: text}
		unpacked, err := gzip.NewReader(packed)
		if err == nil {
			text, start, err = peek(&unpacker{unpacked: counter{Reader: unpacked}, packed: packed})
		}
		if err != nil {
			return nil, false, fmt.Errorf("damaged gzip data: %w", err)
		}
	}
	for _, kind := range unreadable {
		if strings.HasPrefix(start, kind.magic) {
			return nil, false, errors.New(kind.advice)
		}
	}
	switch {
	case strings.HasPrefix(start, "\ufeff"):
		_, err = text.Discard(len("\ufeff"))
		return text, true, err
	case strings.HasPrefix(start, "\xff\xfe"), strings.HasPrefix(start, "\xfe\xff"):
		return bufio.NewReaderSize(unicode.UTF16(unicode.LittleEndian, unicode.ExpectBOM).NewDecoder().Reader(text), bufferBytes), true, nil
	case len(start) >= 4 && (start[0] == 0) == (start[2] == 0) && (start[1] == 0) == (start[3] == 0) && (start[0] == 0) != (start[1] == 0):
		err = errors.New("this looks like UTF-16 with no byte order mark: save it as UTF-8")
	}
	return text, false, err
}

// peek buffers r and returns up to eight bytes of its start.
func peek(r io.Reader) (*bufio.Reader, string, error) {
	buffered := bufio.NewReaderSize(r, bufferBytes)
	start, err := buffered.Peek(8)
	if errors.Is(err, io.EOF) || len(start) > 0 { // a failure shows again when these are read for good
		err = nil
	}
	return buffered, string(start), err
}

type counter struct {
	io.Reader
	bytes int64
}

func (c *counter) Read(p []byte) (int, error) {
	n, err := c.Reader.Read(p)
	c.bytes += int64(n)
	return n, err
}

// unpacker stops a gzip bomb.
type unpacker struct {
	unpacked counter
	packed   *counter
}

func (u *unpacker) Read(p []byte) (int, error) {
	if u.unpacked.bytes > freeBytes+maxRatio*u.packed.bytes {
		return 0, fmt.Errorf("this unpacks to more than %d times its size; if that is right, unpack it first", maxRatio)
	}
	return u.unpacked.Read(p)
}
