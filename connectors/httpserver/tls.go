package httpserver

import (
	"crypto/tls"
	"fmt"
	"log/slog"
	"sync"
	"time"
)

// renewalInterval is how often, at most, the certificate's files are read again.
const renewalInterval = time.Minute

// keyPair names the files of a server's certificate. It is zero for plain HTTP.
type keyPair struct{ certFile, keyFile string }

// load returns nil for plain HTTP.
func (k keyPair) load(log *slog.Logger) (*tls.Config, error) {
	if k == (keyPair{}) {
		return nil, nil
	}
	current, err := k.read()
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
			if renewed, err := k.read(); err != nil {
				log.Warn("the earlier certificate stays in use", "error", err)
			} else {
				current = renewed
			}
		}
		return current, nil
	}}, nil
}

func (k keyPair) read() (*tls.Certificate, error) {
	pair, err := tls.LoadX509KeyPair(k.certFile, k.keyFile)
	if err != nil {
		return nil, fmt.Errorf("options 'tls.cert-file' and 'tls.key-file' must be a PEM certificate and its key, with no passphrase: %w", err)
	}
	return &pair, nil
}
