// Package certs has the 'tls.' options of connectors that dial a server.
package certs

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"time"

	"github.com/blinklist/blinklist/connectors"
)

// Options returns those that Of reads.
func Options() []connectors.Option {
	return append([]connectors.Option{{Name: "tls.ca-file", Reaches: connectors.IsFile}, {Name: "tls.server-name"}}, PairOptions()...)
}

// PairOptions returns those for Pair.
func PairOptions() []connectors.Option {
	return []connectors.Option{{Name: "tls.cert-file", Reaches: connectors.IsFile}, {Name: "tls.key-file", Reaches: connectors.IsFile}}
}

// Pair reads a certificate and its key.
func Pair(config connectors.Config, certFile, keyFile string) (pair tls.Certificate, err error) {
	certificate, certErr := config.ReadFile(certFile)
	key, keyErr := config.ReadFile(keyFile)
	if err = cmp.Or(certErr, keyErr); err == nil {
		pair, err = tls.X509KeyPair(certificate, key)
	}
	if err != nil {
		err = fmt.Errorf("options 'tls.cert-file' and 'tls.key-file' must be a PEM certificate and its key, with no passphrase: %w", err)
	}
	return pair, err
}

// Files are a table's options for TLS.
type Files struct {
	caFile, certFile, keyFile, serverName string
}

// Of does no I/O.
func Of(options connectors.Options) (Files, error) {
	f := Files{options["tls.ca-file"], options["tls.cert-file"], options["tls.key-file"], options["tls.server-name"]}
	if (f.certFile == "") != (f.keyFile == "") {
		return f, errors.New("a client certificate needs both 'tls.cert-file' and 'tls.key-file'")
	}
	return f, nil
}

// Roots reads the certificates in the file that an option names. Without one it returns nil, which stands for the system's.
func Roots(config connectors.Config, option, path string) (*x509.CertPool, error) {
	if path == "" {
		return nil, nil
	}
	text, err := config.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("option '%s': %w", option, err)
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(text) {
		return nil, fmt.Errorf("option '%s': %s holds no certificate in PEM format", option, path)
	}
	return roots, nil
}

// Load reads the files anew, so that each connection picks up renewed certificates.
func (f Files) Load(means connectors.Config, host string) (*tls.Config, error) {
	roots, err := Roots(means, "tls.ca-file", f.caFile)
	if err != nil {
		return nil, err
	}
	name := cmp.Or(f.serverName, host)
	config := &tls.Config{
		MinVersion:         tls.VersionTLS12,
		ServerName:         name,
		InsecureSkipVerify: true, //nolint:gosec // VerifyConnection checks the chain and the name.
		VerifyConnection: func(state tls.ConnectionState) error {
			return VerifyChain(state.PeerCertificates, roots, name, time.Now())
		},
	}
	if f.certFile != "" {
		pair, err := Pair(means, f.certFile, f.keyFile)
		if err != nil {
			return nil, err
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}

// VerifyChain is the usual verification, except that a clock which is earlier than a certificate
// is moved up to that certificate's start: a gateway without a battery boots in 1970.
func VerifyChain(chain []*x509.Certificate, roots *x509.CertPool, name string, now time.Time) error {
	if len(chain) == 0 {
		return errors.New("the server sent no certificate")
	}
	options := x509.VerifyOptions{DNSName: name, Roots: roots, Intermediates: x509.NewCertPool(), CurrentTime: now}
	for _, certificate := range chain[1:] {
		options.Intermediates.AddCert(certificate)
	}
	for {
		_, err := chain[0].Verify(options)
		var invalid x509.CertificateInvalidError
		switch {
		case errors.As(err, &invalid) && invalid.Reason == x509.Expired:
			if !options.CurrentTime.Before(invalid.Cert.NotBefore) {
				return fmt.Errorf("%w; renew the server's certificate, or correct this machine's clock", err)
			}
			options.CurrentTime = invalid.Cert.NotBefore
		case errors.As(err, new(x509.HostnameError)) && len(chain[0].DNSNames)+len(chain[0].IPAddresses) == 0:
			return fmt.Errorf("%w; issue the server's certificate again, with its name as a subjectAltName", err)
		case errors.As(err, new(x509.HostnameError)):
			return fmt.Errorf("%w; set 'tls.server-name' to a name in the server's certificate", err)
		case errors.As(err, new(x509.UnknownAuthorityError)):
			return fmt.Errorf("%w; set 'tls.ca-file' to the authority that signed the server's certificate", err)
		default:
			return err
		}
	}
}
