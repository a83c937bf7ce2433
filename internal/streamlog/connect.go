package streamlog

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/blinklist/blinklist/internal/wake"
)

const (
	// A paused server resets no connection, so it is left once it has missed some pings, or a write to it is stuck.
	pingInterval, pingsMissed = 500 * time.Millisecond, 3
	socketTimeout             = 2 * time.Second
	leastMaxPayload           = 1 << 20
)

var errNoJetStream = errors.New("NATS offers no JetStream: add jetstream { store_dir: ... } to each server's configuration, " +
	"and jetstream: enabled to the account, if there is one")

// Connect uses external servers. It waits a while for one to be there, but not for their cluster to have a leader.
func Connect(ctx context.Context, remote Remote, log *slog.Logger) (*JetStream, error) {
	j := &JetStream{}
	urls, options, err := remote.options()
	if err == nil && remote.MonitorURLs != "" {
		j.monitors, err = splitURLs("--nats-monitor", remote.MonitorURLs, "http", "https")
	}
	if err != nil {
		return nil, err
	}
	if j.conn, err = dial(ctx, urls, append(options, failoverOptions(log)...), log); err != nil {
		return nil, fmt.Errorf("connecting to NATS: %w", adviseOnConnecting(err))
	}
	j.monitorClient, err = newMonitorClient(j.conn.Opts.RootCAsCB)
	if err = cmp.Or(err, j.checkServer(ctx)); err != nil {
		j.Close()
		return nil, err
	}
	return j, nil
}

func failoverOptions(log *slog.Logger) []nats.Option {
	return []nats.Option{
		nats.Name("blinklist"), nats.SyncQueueLen(inboxMessages), nats.NoCallbacksAfterClientClose(),
		nats.PingInterval(pingInterval), nats.MaxPingsOutstanding(pingsMissed),
		nats.Timeout(socketTimeout), nats.FlusherTimeout(socketTimeout), nats.ReconnectOnFlusherError(),
		nats.MaxReconnects(-1), nats.IgnoreAuthErrorAbort(), nats.ReconnectWait(retryPause), nats.ReconnectJitter(retryPause, retryPause),
		nats.ReconnectBufSize(-1), // or what was given up on would be sent long after
		nats.DisconnectErrHandler(func(_ *nats.Conn, err error) { log.Warn("left a NATS server", "cause", err) }),
		nats.ReconnectHandler(func(conn *nats.Conn) { log.Info("connected to NATS again", "server", conn.ConnectedServerName()) }),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { log.Warn("NATS reports an error", "error", err) }),
	}
}

// dial waits for servers that are still starting, but not for wrong settings to mend.
func dial(ctx context.Context, urls string, options []nats.Option, log *slog.Logger) (*nats.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for first := true; ; first = false {
		conn, err := nats.Connect(urls, options...)
		if err == nil || misconfigured(err) != "" {
			return conn, err
		}
		if first {
			log.Warn("waiting for a NATS server", "error", err)
		}
		if !wake.After(ctx, retryPause) {
			return nil, err
		}
	}
}

// misconfigured returns advice if the fault is in the settings.
func misconfigured(err error) string {
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	network, _ := errors.AsType[*net.OpError](err)
	switch {
	case errors.Is(err, nats.ErrAuthorization), errors.Is(err, nats.ErrAuthExpired), errors.Is(err, nats.ErrAuthRevoked),
		errors.Is(err, nats.ErrAccountAuthExpired), errors.Is(err, nats.ErrNkeysNotSupported):
		return "check the user and password or the token in --nats, or --nats-creds or --nats-nkey"
	case untrusted:
		return "give the authority of the servers' certificates as --nats-ca, and use a host name that they hold"
	case errors.Is(err, nats.ErrSecureConnWanted):
		return "turn TLS on in the servers, or use nats:// without --nats-ca and --nats-cert"
	case network != nil && network.Timeout():
		return ""
	case errors.Is(err, nats.ErrTLS), network != nil && network.Op == "remote error":
		return "if the servers verify clients, give --nats-cert and --nats-key from an authority that they trust"
	}
	return ""
}

func adviseOnConnecting(err error) error {
	return fmt.Errorf("%w; %s", err, cmp.Or(misconfigured(err), "check --nats, and that the servers run"))
}

// checkServer refuses what waiting would not mend.
func (j *JetStream) checkServer(ctx context.Context) error {
	if limit := j.conn.MaxPayload(); limit < leastMaxPayload {
		return fmt.Errorf("NATS takes messages of only %d bytes: set max_payload to 1MB or more, on each server and for the account", limit)
	}
	ctx, cancel := context.WithTimeout(ctx, quickly.silence)
	defer cancel()
	_, err := ask[struct{}](ctx, j, "INFO", nil)
	enabled, _ := j.conn.ConnectedServerJetStream()
	if refused(err, server.JSNotEnabledErr, server.JSNotEnabledForAccountErr) || errors.Is(err, nats.ErrNoResponders) && !enabled {
		return errNoJetStream
	}
	return nil
}
