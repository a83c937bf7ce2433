package kafka

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"

	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/blinklist/blinklist/connectors"
)

const (
	protocolOption  = "properties.security.protocol"
	mechanismOption = "properties.sasl.mechanism"
	jaasOption      = "properties.sasl.jaas.config"
	userOption      = "properties.sasl.username"
	passwordOption  = "properties.sasl.password"
	trustFileOption = "properties.ssl.truststore.location"
	trustOption     = "properties.ssl.truststore.certificates"
	keyFileOption   = "properties.ssl.keystore.location"
	keyOption       = "properties.ssl.keystore.key"
	chainOption     = "properties.ssl.keystore.certificate.chain"
)

func securityOptions() []connectors.Option {
	return []connectors.Option{
		{Name: protocolOption, Check: oneOf("PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL")},
		{Name: mechanismOption, Check: oneOf("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512")},
		{Name: jaasOption, Check: checkJAAS}, {Name: userOption}, {Name: passwordOption},
		{Name: "properties.ssl.truststore.type", Check: oneOf("PEM")}, {Name: trustFileOption}, {Name: trustOption},
		{Name: "properties.ssl.keystore.type", Check: oneOf("PEM")}, {Name: keyFileOption}, {Name: keyOption}, {Name: chainOption},
	}
}

var (
	jaasSetting = regexp.MustCompile(`(\w+)\s*=\s*(?:"((?:[^"\\]|\\.)*)"|'((?:[^'\\]|\\.)*)'|([^\s;"']+))`)
	jaasEscape  = regexp.MustCompile(`\\(.)`)
)

func parseJAAS(text string) map[string]string {
	settings := map[string]string{}
	for _, match := range jaasSetting.FindAllStringSubmatch(text, -1) {
		settings[match[1]] = jaasEscape.ReplaceAllString(cmp.Or(match[2:]...), "$1")
	}
	return settings
}

func checkJAAS(text string) error {
	if settings := parseJAAS(text); settings["username"] == "" || settings["password"] == "" {
		return errors.New(`write it as: org.apache.kafka.common.security.plain.PlainLoginModule required username="..." password="...";`)
	}
	return nil
}

// uses reports whether the protocol has SASL or SSL.
func uses(options connectors.Options, layer string) bool {
	return strings.Contains(strings.ToUpper(options[protocolOption]), layer)
}

// checkSecurity refuses settings that the protocol would ignore, so that nobody takes an open connection for a secure one.
func checkSecurity(options connectors.Options) error {
	if strings.Contains(options[protocolOption], "${") {
		return nil
	}
	for name, value := range options {
		for _, layer := range []string{"SASL", "SSL"} {
			if value != "" && strings.HasPrefix(name, "properties."+strings.ToLower(layer)+".") && !uses(options, layer) {
				return fmt.Errorf("'%s' needs a '%s' with %s, such as SASL_SSL", name, protocolOption, layer)
			}
		}
	}
	_, err := mechanisms(options)
	return err
}

func mechanisms(options connectors.Options) ([]sasl.Mechanism, error) {
	if !uses(options, "SASL") {
		return nil, nil
	}
	if options[jaasOption] == "" && (options[userOption] == "" || options[passwordOption] == "") {
		return nil, fmt.Errorf("SASL needs '%s', or '%s' and '%s'", jaasOption, userOption, passwordOption)
	}
	jaas := parseJAAS(options[jaasOption])
	user, password := cmp.Or(options[userOption], jaas["username"]), cmp.Or(options[passwordOption], jaas["password"])
	switch strings.ToUpper(options[mechanismOption]) {
	case "SCRAM-SHA-256":
		return []sasl.Mechanism{scram.Auth{User: user, Pass: password}.AsSha256Mechanism()}, nil
	case "SCRAM-SHA-512":
		return []sasl.Mechanism{scram.Auth{User: user, Pass: password}.AsSha512Mechanism()}, nil
	}
	return []sasl.Mechanism{plain.Auth{User: user, Pass: password}.AsMechanism()}, nil
}

// loadTLS returns nil for a protocol without it.
func loadTLS(options connectors.Options) (*tls.Config, error) {
	if !uses(options, "SSL") {
		return nil, nil
	}
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	roots, err := readPEM(options, trustFileOption, trustOption)
	if err != nil {
		return nil, err
	}
	if roots != nil {
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(roots) {
			return nil, errors.New("the truststore holds no certificate in PEM format; export those of a JKS or PKCS12 file with keytool -exportcert -rfc")
		}
	}
	own, err := readPEM(options, keyFileOption, keyOption, chainOption)
	if err != nil || own == nil {
		return config, err
	}
	pair, err := tls.X509KeyPair(own, own)
	if err != nil {
		return nil, fmt.Errorf("the keystore must hold a certificate and its key in PEM format, with no passphrase: %w", err)
	}
	config.Certificates = []tls.Certificate{pair}
	return config, nil
}

// readPEM joins the file that one option names and the texts of others. It returns nil if none is set.
func readPEM(options connectors.Options, file string, texts ...string) (joined []byte, err error) {
	if options[file] != "" {
		if joined, err = os.ReadFile(options[file]); err != nil {
			return nil, fmt.Errorf("option '%s': %w", file, err)
		}
	}
	for _, text := range texts {
		if options[text] != "" {
			joined = append(joined, "\n"+options[text]...)
		}
	}
	return joined, nil
}
