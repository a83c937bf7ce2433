package mqtt

import (
	"net"
	"syscall"
	"time"
)

// socketTuner sets what the kernel does for a connection. A failure only costs speed.
type socketTuner struct {
	transport net.Conn
	raw       syscall.RawConn // nil if it is no socket
}

func newSocketTuner(transport net.Conn) socketTuner {
	t := socketTuner{transport: transport}
	if socket, ok := transport.(syscall.Conn); ok {
		t.raw, _ = socket.SyscallConn()
	}
	return t
}

func (t socketTuner) set(level, option, value int) {
	if t.raw != nil {
		_ = t.raw.Control(func(descriptor uintptr) { _ = syscall.SetsockoptInt(int(descriptor), level, option, value) })
	}
}

// hurry must follow each write. Linux delays its TCP acknowledgements by 40 ms after one, and a
// broker that uses Nagle's algorithm, as Mosquitto does by default, holds back all but the first
// message of its next window for that long.
func (t socketTuner) hurry() { t.set(syscall.IPPROTO_TCP, syscall.TCP_QUICKACK, 1) }

// gather waits until so many bytes can be read, or for at most the given time. A plain sleep would
// not do: the runtime's poller would still wake for every packet.
func (t socketTuner) gather(bytes int, most time.Duration) {
	if t.raw == nil {
		return
	}
	_ = t.transport.SetReadDeadline(time.Now().Add(most))
	waited := false
	_ = t.raw.Read(func(descriptor uintptr) (done bool) {
		done, waited = waited, true
		return done || syscall.SetsockoptInt(int(descriptor), syscall.SOL_SOCKET, syscall.SO_RCVLOWAT, bytes) != nil
	})
	t.set(syscall.SOL_SOCKET, syscall.SO_RCVLOWAT, 1)
}
