// Package httpserver takes a table's messages as HTTP requests. docs/sources.md describes it.
package httpserver

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"strconv"
	"strings"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/connectors/internal/certs"
)

// Connector returns the connector named "http-server". Its tables can share ports with each other.
func Connector() connectors.Connector {
	shared := &ports{open: map[string]*port{}}
	return connectors.Connector{Name: "http-server", Source: &connectors.SourceSpec{
		Options: append([]connectors.Option{
			{Name: "listen", Required: true, Check: func(value string) error {
				_, err := parseAddress(value)
				return err
			}, Reaches: func(value string) connectors.Resource {
				address, _ := parseAddress(value)
				return connectors.Resource{Kind: connectors.Port, Name: address}
			}},
			{Name: "path", Check: checkPath},
			{Name: "token", Check: checkSecret},
			{Name: "username", Check: checkUsername},
			{Name: "password", Check: checkSecret},
		}, certs.PairOptions()...),
		OnGateway: true, Exclusive: true, Check: checkTable,
		New: func(config connectors.Config) (connectors.Source, error) {
			return newSource(shared, config, usualWaits)
		},
	}}
}

func newSource(shared *ports, config connectors.Config, waits waits) (*source, error) {
	options := config.Options
	if err := checkTable(config); err != nil {
		return nil, err
	}
	address, err := parseAddress(options["listen"])
	if err != nil {
		return nil, fmt.Errorf("option 'listen': %w", err)
	}
	s := &source{
		ports: shared, means: config, address: address, prefix: strings.TrimRight(options["path"], "/") + "/", waits: waits,
		security: keyPair{options["tls.cert-file"], options["tls.key-file"]}, credentials: credentialsOf(options),
		log: cmp.Or(config.Log, slog.New(slog.DiscardHandler)),
	}
	s.keys.restore(config.State)
	return s, nil
}

func checkTable(config connectors.Config) error {
	has := func(name string) bool { return config.Options[name] != "" }
	switch {
	case has("username") != has("password"):
		return errors.New("set both 'username' and 'password', or neither")
	case !has("token") && !has("password"):
		return errors.New("senders must sign in: add 'token' = '${SOME_TOKEN}', or 'username' and 'password'")
	case has("tls.cert-file") != has("tls.key-file"):
		return errors.New("TLS needs both 'tls.cert-file' and 'tls.key-file'")
	}
	return nil
}

// parseAddress takes a missing host for loopback, where Go would take it for every interface.
func parseAddress(value string) (string, error) {
	if !strings.Contains(value, ":") {
		value = ":" + value
	}
	host, port, err := net.SplitHostPort(value)
	number, wrong := strconv.ParseUint(port, 10, 16)
	if err != nil || wrong != nil || number == 0 {
		return "", errors.New("expected a port such as 8080, which is on loopback, or HOST:PORT such as 0.0.0.0:8080")
	}
	if host == "" || host == "localhost" {
		host = "127.0.0.1"
	}
	return net.JoinHostPort(host, strconv.FormatUint(number, 10)), nil
}

func checkPath(value string) error {
	if !strings.HasPrefix(value, "/") || strings.ContainsAny(value, "?#*+{") {
		return errors.New("expected a path such as /sensors, with no wildcards: it stands for all the paths below it too")
	}
	return nil
}

func checkSecret(value string) error {
	if value == "" || strings.TrimSpace(value) != value {
		return errors.New("it is empty, or has spaces or a line break at one end")
	}
	return nil
}

func checkUsername(value string) error {
	if value == "" || strings.Contains(value, ":") {
		return errors.New("expected a name with no colon")
	}
	return nil
}
