package httpserver

import (
	"bytes"
	"crypto/tls"
	"errors"
	"io"
	"net"
)

// maxHeaderLines is needed beside maxHeaderBytes, as a short line takes twenty times its size once it is
// parsed, and anyone may send such lines on every connection.
const maxHeaderLines = 100

var errHeaderLines = errors.New("too many header lines")

type boundedListener struct{ net.Listener }

func (l boundedListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return &boundedConn{Conn: conn}, nil
}

// boundedConn reads no more of a header that is past maxHeaderLines.
type boundedConn struct {
	net.Conn
	inBody bool
	lines  int
}

func (c *boundedConn) Read(into []byte) (int, error) {
	// The last read may have ended in the body, so its lines count only if the server needs another.
	if !c.inBody && c.lines > maxHeaderLines {
		return 0, errHeaderLines
	}
	n, err := c.Conn.Read(into)
	if !c.inBody {
		c.lines += bytes.Count(into[:n], []byte{'\n'})
	}
	if plain, is := errors.AsType[tls.RecordHeaderError](err); is && plain.Conn != nil { // the server can't see the TLS below us
		_, _ = io.WriteString(plain.Conn, "HTTP/1.0 400 Bad Request\r\n\r\nthis port speaks HTTPS\n")
		_ = plain.Conn.Close()
	}
	return n, err
}
