package offload

import (
	"context"
	"crypto/tls"
	"net"
)

// Gate decides which callers a listener spends anything on. It is used concurrently.
type Gate interface {
	// Crowded reports whether a caller must first prove that it receives at its address.
	Crowded() bool
	// Admit is asked before anything is kept for a caller. It must not block.
	Admit(from net.Addr) (Pass, bool)
}

// Pass is a caller's place at a Gate.
type Pass interface {
	// AwaitTurn comes between the caller's TLS hello and the cryptography.
	AwaitTurn(ctx context.Context) error
	// Displaced ends if the gate wants the place back, and the connection is then to be closed.
	Displaced() context.Context
	// Return frees the place, once the caller is known or gone. It may be called again.
	Return()
}

type passKey struct{}

func withPass(ctx context.Context, pass Pass) context.Context {
	return context.WithValue(ctx, passKey{}, pass)
}

func passOf(ctx context.Context) Pass { return ctx.Value(passKey{}).(Pass) }

// beforeHandshake has a server's configuration call a function at each hello.
func beforeHandshake(config *tls.Config, call func(*tls.ClientHelloInfo) error) *tls.Config {
	config.GetConfigForClient = func(hello *tls.ClientHelloInfo) (*tls.Config, error) { return nil, call(hello) }
	return config
}
