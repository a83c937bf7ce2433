package httpserver

import (
	"crypto/tls"
	"log/slog"
	"sync"
	"time"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/connectors/internal/certs"
)

// renewalInterval is how often, at most, the certificate's files are read again.
const renewalInterval = time.Minute

// keyPair names the files of a server's certificate. It is zero for plain HTTP.
type keyPair struct{ certFile, keyFile string }

// load returns nil for plain HTTP.
func (k keyPair) load(means connectors.Config, log *slog.Logger) (*tls.Config, error) {
	if k == (keyPair{}) {
		return nil, nil
	}
	current, err := certs.Pair(means, k.certFile, k.keyFile)
	if err != nil {
		return nil, err
	}
	var mutex sync.Mutex
	readAt := time.Now()
	return &tls.Config{MinVersion: tls.VersionTLS12, GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
		mutex.Lock()
		defer mutex.Unlock()
		if time.Since(readAt) >= renewalInterval {
			readAt = time.Now()
			if renewed, err := certs.Pair(means, k.certFile, k.keyFile); err != nil {
				log.Warn("the earlier certificate stays in use", "error", err)
			} else {
				current = renewed
			}
		}
		return new(current), nil
	}}, nil
}
