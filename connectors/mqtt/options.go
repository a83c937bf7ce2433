package mqtt

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base32"
	"errors"
	"fmt"
	"math"
	"net"
	"net/url"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/connectors/internal/certs"
)

// version is the protocol level of a CONNECT packet.
type version byte

const (
	versionAuto version = 0
	version311  version = 4
	version5    version = 5
)

// endpoint is what a URL says.
type endpoint struct {
	host, address      string
	secure             bool
	username, password string
}

// client is all that it takes to connect to a broker.
type client struct {
	endpoint
	id      string
	version version
	tls     certs.Files
	means   connectors.Config
}

func brokerOptions() []connectors.Option {
	return append([]connectors.Option{
		{Name: "url", Required: true, Check: checkWith(parseURL), Reaches: func(value string) connectors.Resource {
			e, _ := parseURL(value)
			return connectors.Resource{Kind: connectors.Host, Name: e.address}
		}},
		{Name: "username", Check: checkText},
		{Name: "password", Check: checkLength},
		{Name: "client-id", Check: checkText},
		{Name: "protocol-version", Check: checkWith(parseVersion)},
	}, certs.Options()...)
}

func checkWith[T any](parse func(string) (T, error)) func(string) error {
	return func(value string) error {
		_, err := parse(value)
		return err
	}
}

// role keeps the client ids of a table's source and sink apart.
type role string

const (
	roleSource role = ""
	roleSink   role = "-sink"
)

func newClient(config connectors.Config, role role) (*client, error) {
	options := config.Options
	for _, option := range brokerOptions() {
		if option.Check == nil {
			continue
		}
		if err := option.Check(options[option.Name]); err != nil {
			return nil, fmt.Errorf("option '%s': %w", option.Name, err)
		}
	}
	c := &client{id: clientID(config, role), means: config}
	var err error
	if c.tls, err = certs.Of(options); err != nil {
		return nil, err
	}
	// Both were checked above.
	c.endpoint, _ = parseURL(options["url"])
	c.version, _ = parseVersion(options["protocol-version"])
	c.username = cmp.Or(options["username"], c.username)
	c.password = cmp.Or(options["password"], c.password)
	switch {
	case c.password != "" && c.username == "":
		return nil, errors.New("a password needs a user name: set 'username'")
	case !c.secure && c.tls != certs.Files{}:
		return nil, errors.New("the 'tls.' options need a TLS connection: start 'url' with mqtts://")
	}
	return c, nil
}

// clientID makes ids of 23 letters and digits, the most that every broker must accept.
func clientID(config connectors.Config, role role) string {
	const prefix, length = "blinklist", 14
	if config.Identity == "" {
		// 'client-id' is ignored, so that a trial run never takes over a gateway's session.
		return prefix + rand.Text()[:length]
	}
	if id := config.Options["client-id"]; id != "" {
		return id + string(role)
	}
	sum := sha256.Sum256([]byte(string(role) + "\x00" + config.Identity))
	return prefix + base32.StdEncoding.EncodeToString(sum[:])[:length]
}

// parseURL quotes no part of a bad URL, because any part of it may be the password.
func parseURL(value string) (endpoint, error) {
	if strings.HasPrefix(value, "$") {
		return endpoint{}, errors.New("write an environment variable with braces: ${NAME}")
	}
	if !strings.Contains(value, "://") {
		value = "mqtt://" + value
	}
	malformed := errors.New("write the URL as mqtt://host:1883 or mqtts://host:8883, " +
		"and percent-encode a password in it or move that to 'password'")
	u, err := url.Parse(value)
	if err != nil || u.Hostname() == "" || strings.Trim(u.Path, "/") != "" || u.RawQuery != "" || u.Fragment != "" {
		return endpoint{}, malformed
	}
	e := endpoint{host: strings.ToLower(u.Hostname()), username: u.User.Username()}
	e.password, _ = u.User.Password()
	port := u.Port()
	switch u.Scheme {
	case "mqtt", "tcp":
		port = cmp.Or(port, "1883")
	case "mqtts", "ssl", "tls":
		port, e.secure = cmp.Or(port, "8883"), true
	default:
		return endpoint{}, errors.New("start the URL with mqtt:// or tcp://, or for TLS with mqtts://, ssl:// or tls://")
	}
	if number, err := strconv.ParseUint(port, 10, 16); err != nil || number == 0 {
		return endpoint{}, malformed
	}
	e.address = net.JoinHostPort(e.host, port)
	return e, nil
}

func parseVersion(value string) (version, error) {
	switch value {
	case "", "auto":
		return versionAuto, nil
	case "5", "5.0":
		return version5, nil
	case "3.1.1":
		return version311, nil
	}
	return 0, fmt.Errorf("%q is not a protocol version: use auto, 5 or 3.1.1", value)
}

func parseQoS(value string) (byte, error) {
	switch value {
	case "0":
		return 0, nil
	case "", "1":
		return 1, nil
	}
	return 0, fmt.Errorf("QoS %q is not supported: use 0 or 1", value)
}

func parseRetain(value string) (bool, error) {
	switch strings.ToLower(value) {
	case "", "false":
		return false, nil
	case "true":
		return true, nil
	}
	return false, fmt.Errorf("%q is neither true nor false", value)
}

// checkText applies MQTT's rules for strings.
func checkText(value string) error {
	if !utf8.ValidString(value) || strings.ContainsRune(value, 0) {
		return errors.New("MQTT takes only UTF-8 text without NUL characters")
	}
	return checkLength(value)
}

func checkLength(value string) error {
	if len(value) > math.MaxUint16 {
		return errors.New("MQTT takes at most 65,535 bytes")
	}
	return nil
}
