// Package opensearch writes documents to OpenSearch and Elasticsearch, by the bulk API that they share.
// docs/opensearch.md describes its options.
package opensearch

import (
	"errors"
	"net/url"
	"regexp"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/connectors/internal/certs"
	"github.com/blinklist/blinklist/connectors/internal/web"
)

const (
	delimiterOption = "document-id.key-delimiter"
	typeOption      = "document-type"
	prefixOption    = "connection.path-prefix"
	apiKeyOption    = "api-key"
)

// Connectors returns 'opensearch', and then the same under the other names that Flink has.
func Connectors() (all []connectors.Connector) {
	for _, name := range []string{"opensearch", "opensearch-2", "elasticsearch", "elasticsearch-6", "elasticsearch-7", "elasticsearch-8"} {
		options := knownOptions()
		if name == "elasticsearch-6" {
			options = append(options, connectors.Option{Name: typeOption, Required: true})
		}
		all = append(all, connectors.Connector{Name: name, Sink: &connectors.SinkSpec{
			Options: options, Formats: []string{"json"}, Appends: true, Upserts: true, Guarantee: guarantee, New: newSink,
		}})
	}
	return all
}

// punctuation leaves out %, which escapes a delimiter within a key.
var punctuation = regexp.MustCompile(`^[ -$&-/:-@\[-\x60{-~]+$`)

func knownOptions() []connectors.Option {
	return append(certs.Options(),
		connectors.Option{Name: "hosts", Required: true, Check: func(value string) error {
			_, err := parseHosts(value, "")
			return err
		}},
		connectors.Option{Name: "index", Required: true},
		connectors.Option{Name: delimiterOption, Check: func(value string) error {
			if !punctuation.MatchString(value) {
				return errors.New("expected ASCII punctuation other than %, such as '_' or '|'")
			}
			return nil
		}},
		connectors.Option{Name: prefixOption},
		connectors.Option{Name: "username"},
		connectors.Option{Name: "password"},
		connectors.Option{Name: apiKeyOption, Check: func(value string) error {
			if !httpguts.ValidHeaderFieldValue(value) {
				return errors.New("expected the key in its encoded form, with no line break")
			}
			return nil
		}},
	)
}

func parseHosts(value, prefix string) (hosts []*url.URL, err error) {
	for text := range strings.SplitSeq(strings.TrimSuffix(value, ";"), ";") {
		u, ok := web.ParseURL(strings.TrimSpace(text))
		if !ok || u.RawQuery != "" || strings.Contains(u.Host, ",") {
			return nil, errors.New("expected URLs with a semicolon between them, such as https://one:9200;https://two:9200")
		}
		u.Path = strings.TrimRight(strings.TrimRight(u.Path, "/")+"/"+strings.TrimLeft(prefix, "/"), "/")
		hosts = append(hosts, u)
	}
	return hosts, nil
}

func guarantee(config connectors.Config) (string, error) {
	if _, err := newNamer(config); err != nil {
		return "", err
	}
	if _, err := certs.Of(config.Options); err != nil {
		return "", err
	}
	switch options := config.Options; {
	case (options["username"] == "") != (options["password"] == ""):
		return "", errors.New("set both 'username' and 'password', or neither")
	case options["username"] != "" && options[apiKeyOption] != "":
		return "", errors.New("set either 'api-key', or 'username' and 'password'")
	}
	return "exactly once, as a repeat has the same document id and changes nothing", nil
}
