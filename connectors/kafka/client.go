package kafka

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/blinklist/blinklist/connectors"
)

const (
	serversOption = "properties.bootstrap.servers"
	dialTimeout   = 10 * time.Second
)

func clientOptions() []connectors.Option {
	return append(securityOptions(),
		connectors.Option{Name: serversOption, Required: true, Check: checkServers},
		connectors.Option{Name: "properties.client.id"},
	)
}

// checkServers quotes nothing, in case it was given a URL with a password.
func checkServers(list string) error {
	malformed := errors.New("write the brokers as host:9092,host:9092, with no scheme; 'properties.security.protocol' turns TLS on")
	servers := split(list, ",")
	for _, server := range servers {
		host, port, _ := net.SplitHostPort(server)
		if _, err := strconv.ParseUint(port, 10, 16); err != nil || host == "" || strings.ContainsAny(host, "/@; ") {
			return malformed
		}
	}
	if len(servers) == 0 {
		return malformed
	}
	return nil
}

// newClient reads the certificates anew, so that it picks up renewed ones. It connects when it is first used.
func newClient(config connectors.Config, more ...kgo.Opt) (*kgo.Client, error) {
	mechanisms, err := mechanisms(config.Options)
	if err != nil {
		return nil, err
	}
	security, err := loadTLS(config.Options)
	if err != nil {
		return nil, err
	}
	return kgo.NewClient(append(more,
		kgo.SeedBrokers(split(config.Options[serversOption], ",")...),
		kgo.ClientID(cmp.Or(config.Options["properties.client.id"], "blinklist")),
		kgo.SASL(mechanisms...),
		kgo.Dialer(func(ctx context.Context, network, address string) (net.Conn, error) {
			return dial(ctx, config, security, network, address)
		}),
		kgo.DisableClientMetrics(),
		// A failure that outlasts a few seconds is shown to the operator, and tried again with a new client.
		kgo.RequestRetries(4), kgo.MetadataMinAge(100*time.Millisecond),
	)...)
}

var errHandshake = errors.New("no TLS")

func dial(ctx context.Context, config connectors.Config, security *tls.Config, network, address string) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	conn, err := config.Dial(ctx, network, address)
	if err != nil || security == nil {
		return conn, err
	}
	security = security.Clone()
	security.ServerName, _, _ = net.SplitHostPort(address)
	secured := tls.Client(conn, security)
	if err := secured.HandshakeContext(ctx); err != nil {
		_ = conn.Close()
		return nil, fmt.Errorf("%w with %s: %w", errHandshake, address, err)
	}
	return secured, nil
}

// advise adds the way out to the errors that an operator can mend.
func advise(err error) error {
	var advice string
	switch {
	case errors.Is(err, kerr.UnknownTopicOrPartition):
		advice = "create the topic, or correct the option 'topic'"
	case errors.Is(err, kerr.SaslAuthenticationFailed), errors.Is(err, kerr.UnsupportedSaslMechanism):
		advice = "check the user name, the password and 'properties.sasl.mechanism'"
	case errors.Is(err, kerr.TransactionalIDAuthorizationFailed), errors.Is(err, kerr.GroupAuthorizationFailed), errors.Is(err, kerr.TopicAuthorizationFailed):
		advice = "grant the rights that docs/kafka.md lists"
	case errors.Is(err, kerr.MessageTooLarge), errors.Is(err, kerr.RecordListTooLarge):
		advice = "set '" + sizeOption + "' to the topic's max.message.bytes, or grant DescribeConfigs on the topic"
	case errors.Is(err, kerr.InvalidRecord):
		advice = "if the topic is compacted, its records need a key: set 'key.fields'"
	case errors.As(err, new(*tls.CertificateVerificationError)):
		advice = "set '" + trustFileOption + "' to the authority that signed the brokers' certificates, and use a host name that is in them"
	case errors.As(err, new(*kgo.ErrFirstReadEOF)), errors.Is(err, errHandshake):
		advice = "check that '" + protocolOption + "' is that of the brokers' listener"
	case errors.Is(err, io.EOF):
		advice = "the broker hung up, as it does when it stops, and as some do at a wrong password"
	default:
		return err
	}
	return fmt.Errorf("%w (%s)", err, advice)
}
