package cloud

import (
	"bytes"
	"crypto/sha256"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"path/filepath"
	"regexp"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/blinklist/blinklist/internal/disk"
	"github.com/blinklist/blinklist/internal/trust"
)

// certificateInterval is how often, at most, a connection makes the node look for a newer certificate.
const certificateInterval = 5 * time.Second

var hostName = regexp.MustCompile(`^(\*\.)?[A-Za-z0-9_-]+(\.[A-Za-z0-9_-]+)*$`)

// HTTPS says where the API's certificate comes from.
type HTTPS struct {
	// CertFile and KeyFile are PEM, and are read again when they change.
	CertFile, KeyFile string
	// Without them, the cloud's own authority certifies these host names and IP addresses, and renews that by itself.
	Names []string
}

// renewal returns the certificate to use, given the one in use or nil.
type renewal func(*tls.Certificate) (*tls.Certificate, error)

// TLS returns the settings for a server of Handler. With no files, it writes the certificate that clients must trust to Dir/ca.pem.
func (c *Cloud) TLS(https HTTPS) (*tls.Config, error) {
	renew, err := c.renewalOf(https)
	if err != nil {
		return nil, err
	}
	first, err := renew(nil)
	if err != nil {
		return nil, err
	}
	var current atomic.Pointer[tls.Certificate]
	current.Store(first)
	due := rate.NewLimiter(rate.Every(certificateInterval), 1)
	get := func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
		if !due.Allow() {
			return current.Load(), nil
		}
		if next, err := renew(current.Load()); err != nil {
			c.log.Warn("the API keeps its earlier certificate", "error", err)
		} else if last := current.Swap(next); !bytes.Equal(last.Certificate[0], next.Certificate[0]) {
			c.log.Info("the API has a new certificate")
		}
		return current.Load(), nil
	}
	return &tls.Config{MinVersion: tls.VersionTLS12, NextProtos: []string{"h2", "http/1.1"}, GetCertificate: get}, nil
}

func (c *Cloud) renewalOf(https HTTPS) (renewal, error) {
	switch {
	case https.CertFile == "" && https.KeyFile == "":
		return c.ownCertificates(https.Names)
	case https.CertFile == "" || https.KeyFile == "":
		return nil, errors.New("give both --tls-cert and --tls-key, or neither for a certificate from the cloud's own authority")
	}
	return func(*tls.Certificate) (*tls.Certificate, error) {
		chain, chainErr := c.host.Disk.Read(https.CertFile, 0)
		key, keyErr := c.host.Disk.Read(https.KeyFile, 0)
		if err := errors.Join(chainErr, keyErr); err != nil {
			return nil, fmt.Errorf("reading --tls-cert and --tls-key: %w", err)
		}
		pair, err := tls.X509KeyPair(chain, key)
		if err != nil {
			return nil, fmt.Errorf("--tls-cert and --tls-key must be a PEM certificate and its key, with no passphrase: %w", err)
		}
		return &pair, nil
	}, nil
}

func (c *Cloud) ownCertificates(names []string) (renewal, error) {
	for _, name := range names {
		if net.ParseIP(name) == nil && !hostName.MatchString(name) {
			return nil, fmt.Errorf("%.80q can't be in a certificate; give --tls-name a host name or an IP address, with no scheme and no port", name)
		}
	}
	web, err := c.authority.Web()
	if err != nil {
		return nil, err
	}
	path := filepath.Join(c.config.Dir, "ca.pem")
	if err := disk.Replace(c.host.Disk, path, web.PEM()); err != nil {
		c.log.Warn("the API's authority is only at /ca.pem, as its file can't be written", "error", err)
	}
	c.log.Info("clients of the API must trust "+path, "sha256", fmt.Sprintf("%x", sha256.Sum256(web.PEM())), "names", names)
	return func(last *tls.Certificate) (*tls.Certificate, error) {
		now := c.host.Wall()
		if last != nil && now.After(last.Leaf.NotBefore) && last.Leaf.NotAfter.Sub(now) > trust.WebLifetime/3 {
			return last, nil
		}
		return web.Issue(names, now)
	}, nil
}

func (c *Cloud) serveAuthority(w http.ResponseWriter, _ *http.Request) error {
	web, err := c.authority.Web()
	if err == nil {
		w.Header().Set("Content-Type", "application/x-pem-file")
		_, _ = w.Write(web.PEM()) // it fails only if the client has gone
	}
	return err
}
