package nats

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/connectors/internal/certs"
)

const connectTimeout, pingInterval = 10 * time.Second, 20 * time.Second

func clientOptions() []connectors.Option {
	return append(certs.Options(),
		connectors.Option{Name: "url", Required: true, Check: func(list string) error { _, err := parseURLs(list); return err }},
		connectors.Option{Name: "username"}, connectors.Option{Name: "password"}, connectors.Option{Name: "token"},
		connectors.Option{Name: "credentials-file"}, connectors.Option{Name: "nkey-file"},
	)
}

// parseURLs quotes no part of a bad URL, because any part of it may be the password.
func parseURLs(list string) (servers []*url.URL, err error) {
	for server := range strings.SplitSeq(list, ",") {
		if server = strings.TrimSpace(server); !strings.Contains(server, "://") {
			server = "nats://" + server
		}
		u, err := url.Parse(server)
		if err != nil || u.Hostname() == "" || u.Scheme != "nats" && u.Scheme != "tls" || strings.Trim(u.Path, "/")+u.RawQuery+u.Fragment != "" {
			return nil, errors.New("write the servers as nats://host:4222 or tls://host:4222, with commas between them, " +
				"and percent-encode a password in a URL or move it to 'password'")
		}
		servers = append(servers, u)
	}
	return servers, nil
}

func checkCredentials(options connectors.Options) error {
	ways := slices.DeleteFunc([]string{"username", "token", "credentials-file", "nkey-file"}, func(name string) bool { return options[name] == "" })
	switch {
	case len(ways) > 1:
		return fmt.Errorf("'%s' and '%s' are two ways to sign in: remove one", ways[0], ways[1])
	case options["password"] != "" && options["username"] == "":
		return errors.New("a password needs a user name: set 'username'")
	}
	_, err := certs.Of(options)
	return err
}

// credentials reads its files anew, so that each connection picks up renewed ones.
func credentials(config connectors.Config, server *url.URL) ([]nats.Option, error) {
	options := config.Options
	chosen := []nats.Option{nats.UserInfo(options["username"], options["password"]), nats.Token(options["token"])}
	if file := options["credentials-file"]; file != "" {
		chosen = append(chosen, nats.UserCredentials(file))
	}
	if file := options["nkey-file"]; file != "" {
		key, err := nats.NkeyOptionFromSeed(file)
		if err != nil {
			return nil, fmt.Errorf("option 'nkey-file': %w", err)
		}
		chosen = append(chosen, key)
	}
	if files, _ := certs.Of(options); files != (certs.Files{}) || server.Scheme == "tls" { // they were checked
		security, err := files.Load(config, server.Hostname())
		return append(chosen, nats.Secure(security)), err
	}
	return chosen, nil
}

type dialer func(network, address string) (net.Conn, error)

func (d dialer) Dial(network, address string) (net.Conn, error) { return d(network, address) }

// client is one connection. It never reconnects, so that what was in flight fails, and isn't lost or reordered unseen.
type client struct {
	*nats.Conn
	socket net.Conn
	// failed ends, with the cause, when the connection does or the server complains.
	failed context.Context
}

// connect takes the first server that lets it in.
func connect(ctx context.Context, config connectors.Config) (c *client, err error) {
	servers, err := parseURLs(config.Options["url"])
	for _, server := range servers {
		if c, err = connectTo(ctx, config, server); err == nil {
			break
		}
		err = fmt.Errorf("%s: %w", server.Host, err)
	}
	return c, err
}

func connectTo(ctx context.Context, config connectors.Config, server *url.URL) (*client, error) {
	options, err := credentials(config, server)
	if err != nil {
		return nil, err
	}
	failed, fail := context.WithCancelCause(context.Background())
	c, keep := &client{failed: failed}, func() bool { return true }
	c.Conn, err = nats.Connect(server.String(), append(options,
		nats.Name("blinklist"), nats.NoReconnect(), nats.SkipHostLookup(), nats.Timeout(connectTimeout), nats.PingInterval(pingInterval),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { fail(err) }),
		nats.ClosedHandler(func(conn *nats.Conn) { fail(cmp.Or(conn.LastError(), nats.ErrConnectionClosed)) }),
		nats.SetCustomDialer(dialer(func(network, address string) (net.Conn, error) {
			dialling, cancel := context.WithTimeout(ctx, connectTimeout)
			defer cancel()
			socket, err := config.Dial(dialling, network, address)
			if keep(); err == nil {
				c.socket, keep = socket, context.AfterFunc(ctx, func() { _ = socket.Close() })
			}
			return socket, err
		})),
	)...)
	if keep(); err != nil {
		fail(err)
		return nil, err
	}
	return c, nil
}

// during runs some work, which is cut short if ctx ends or the connection fails, and then returns that cause.
func (c *client) during(ctx context.Context, work func(context.Context) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(c.failed, func() { cancel(context.Cause(c.failed)) })()
	err := work(ctx)
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

// advise adds the way out to the errors that an operator can mend.
func advise(err error) error {
	var advice string
	switch {
	case errors.Is(err, nats.ErrAuthorization):
		advice = "check 'username' and 'password', 'token', 'credentials-file' or 'nkey-file'"
	case errors.Is(err, nats.ErrPermissionViolation):
		advice = "grant the rights that docs/nats.md lists"
	case errors.Is(err, nats.ErrNoServers):
		advice = "check 'url', and that the server runs"
	case errors.Is(err, nats.ErrNoResponders):
		advice = "JetStream is turned off or not ready, or the stream was deleted"
	default:
		return err
	}
	return fmt.Errorf("%w; %s", err, advice)
}
