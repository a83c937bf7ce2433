package offload

import (
	"context"
	"errors"
	"testing"

	"github.com/quic-go/quic-go"
)

func TestStoppedQUICListenerRefusesCallers(t *testing.T) {
	dialer, config := newEnds(t)
	socket, err := dialer.Host.ListenUDP("127.0.0.1:0")
	must(t, err)
	defer func() { _ = socket.Close() }()
	listener, err := ListenQUIC(socket, config, [32]byte{}, dialer.Framer, openGate{})
	must(t, err)
	defer func() { _ = listener.Close() }()

	stopped, stop := context.WithCancel(t.Context())
	stop()
	if _, _, err := listener.Accept(stopped); err == nil {
		t.Fatal("there was no caller to accept")
	}
	_, err = dialer.QUIC(t.Context(), socket.LocalAddr())
	if refusal, ok := errors.AsType[*quic.TransportError](err); !ok || refusal.ErrorCode != quic.ConnectionRefused {
		t.Fatalf("a caller got: %v", err)
	}
}
