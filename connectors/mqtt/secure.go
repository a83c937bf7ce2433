package mqtt

import (
	"bufio"
	"crypto/tls"
	"net"
	"time"
)

// secureSocket reads all that has come, as a plain socket does. TLS by itself gives one record at a
// time, which is one message, and hides whether more are waiting.
type secureSocket struct{ *tls.Conn }

// Read leaves the deadline in the past. Any failure after the first record comes again with the next call.
func (s secureSocket) Read(buffer []byte) (int, error) {
	total, err := s.Conn.Read(buffer)
	if total == 0 {
		return 0, err
	}
	_ = s.SetReadDeadline(time.Unix(1, 0))
	for err == nil && total < len(buffer) {
		var n int
		n, err = s.Conn.Read(buffer[total:])
		total += n
	}
	return total, nil
}

// bufferedConn lies beneath TLS. What it has taken from the kernel can be read past a deadline.
type bufferedConn struct {
	net.Conn
	buffer *bufio.Reader
}

func (c bufferedConn) Read(into []byte) (int, error) { return c.buffer.Read(into) }
