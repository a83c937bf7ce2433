// Package trust is how a cloud and its gateways know each other: the cloud's certificate
// authority, join tokens, and the TLS settings of both ends.
package trust

import (
	"crypto/ed25519"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"time"
)

const (
	// cloudName is the name in every cloud node's certificate. Gateways trust the authority, not
	// an address, so they can reach the cloud through any relay.
	cloudName = "cloud.blinklist.invalid"
	// lifetimeYears is the authority's, and a node's. A node holds the authority's key, so a shorter one would guard
	// nothing, and would shut out for good the gateways that a wrong clock had once told a later time.
	lifetimeYears = 50
	// backdating covers a cloud whose clock is set back after it signed.
	backdating = 7 * 24 * time.Hour
)

// Authority signs the certificates of one cloud and its gateways. It is stored as JSON.
type Authority struct {
	Certificate []byte `json:"certificate"`
	Key         Key    `json:"key"`
}

// Key is the seed of an Ed25519 key.
type Key []byte

// NewKey makes a key.
func NewKey() Key { return random(ed25519.SeedSize) }

func (k Key) private() ed25519.PrivateKey { return ed25519.NewKeyFromSeed(k) }

func random(size int) []byte {
	b := make([]byte, size)
	_, _ = rand.Read(b) // documented never to fail
	return b
}

func template(name string, now time.Time, usage ...x509.ExtKeyUsage) *x509.Certificate {
	return &x509.Certificate{
		Subject:   pkix.Name{CommonName: name},
		NotBefore: now.Add(-backdating), NotAfter: now.AddDate(lifetimeYears, 0, 0),
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: usage,
	}
}

// NewAuthority makes an authority.
func NewAuthority(now time.Time) (Authority, error) {
	key, root := NewKey(), template("Blinklist authority", now)
	root.IsCA, root.BasicConstraintsValid, root.MaxPathLenZero, root.KeyUsage = true, true, true, x509.KeyUsageCertSign
	der, err := x509.CreateCertificate(rand.Reader, root, root, key.private().Public(), key.private())
	return Authority{Certificate: der, Key: key}, err
}

func (a Authority) sign(leaf *x509.Certificate, public any) ([]byte, error) {
	root, err := x509.ParseCertificate(a.Certificate)
	if err != nil {
		return nil, err
	}
	return x509.CreateCertificate(rand.Reader, leaf, root, public, a.Key.private())
}

// Secret derives a stable key for another purpose, the same on every node.
func (a Authority) Secret(purpose string) [32]byte {
	mac := hmac.New(sha256.New, a.Key)
	mac.Write([]byte(purpose))
	return [32]byte(mac.Sum(nil))
}

// ServerTLS returns a cloud node's settings. The handshake only proves that the client holds the
// key of the certificate that it shows; the caller must then use Peer.Holder or check a join token.
func (a Authority) ServerTLS(now time.Time) (*tls.Config, error) {
	key, leaf := NewKey().private(), template(cloudName, now, x509.ExtKeyUsageServerAuth)
	leaf.DNSNames = []string{cloudName}
	der, err := a.sign(leaf, key.Public())
	if err != nil {
		return nil, err
	}
	return &tls.Config{
		MinVersion:             tls.VersionTLS13,
		Certificates:           []tls.Certificate{{Certificate: [][]byte{der, a.Certificate}, PrivateKey: key}},
		ClientAuth:             tls.RequireAnyClientCert,
		SessionTicketsDisabled: true,
	}, nil
}

func verify(leaf, root *x509.Certificate, options x509.VerifyOptions) error {
	options.Roots = x509.NewCertPool()
	options.Roots.AddCert(root)
	_, err := leaf.Verify(options)
	return err
}

func hash(data []byte) string { return fmt.Sprintf("%x", sha256.Sum256(data)) }
