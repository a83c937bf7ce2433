package trust

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"time"
)

// A gateway's certificate lasts for GatewayLifetime, and is renewed for its last third.
const (
	GatewayLifetime = 90 * 24 * time.Hour
	renewAhead      = GatewayLifetime / 3
)

// Holder is whom a gateway's certificate is for.
type Holder struct {
	Name string
	ID   uint64
	// Generation counts the keys that the gateway has had before.
	Generation uint64
}

const holderSerial = "%x/%d"

// Peer is the client of a connection made with ServerTLS.
type Peer struct {
	authority   Authority
	certificate *x509.Certificate
}

// Peer returns the client of a finished handshake.
func (a Authority) Peer(state tls.ConnectionState) (Peer, error) {
	if len(state.PeerCertificates) == 0 {
		return Peer{}, errors.New("the client showed no certificate")
	}
	return Peer{a, state.PeerCertificates[0]}, nil
}

// KeyHash identifies the key that the peer proved to hold.
func (p Peer) KeyHash() string { return hash(p.certificate.RawSubjectPublicKeyInfo) }

// Holder returns whom the authority issued the peer's certificate to, whether or not it is valid now: see UntilRenewal.
func (p Peer) Holder() (Holder, error) {
	root, err := x509.ParseCertificate(p.authority.Certificate)
	if err == nil {
		// Its times may be any, as the cloud's clock may have been wrong when it signed.
		err = p.certificate.CheckSignatureFrom(root)
	}
	if err != nil {
		return Holder{}, err
	}
	return holderOf(p.certificate)
}

func holderOf(c *x509.Certificate) (h Holder, err error) {
	h.Name = c.Subject.CommonName
	if _, err := fmt.Sscanf(c.Subject.SerialNumber, holderSerial, &h.ID, &h.Generation); err != nil {
		return h, errors.New("it is not a gateway's")
	}
	return h, nil
}

// HolderOf reads a gateway's own certificate.
func HolderOf(certificate []byte) (h Holder, expires time.Time, err error) {
	parsed, err := x509.ParseCertificate(certificate)
	if err != nil {
		return h, expires, err
	}
	h, err = holderOf(parsed)
	return h, parsed.NotAfter, err
}

// UntilRenewal returns how long the certificate may be used for anything but its renewal.
func (p Peer) UntilRenewal(now time.Time) time.Duration {
	if now.Before(p.certificate.NotBefore) {
		return 0
	}
	return max(0, p.certificate.NotAfter.Add(-renewAhead).Sub(now))
}

// Certify issues a gateway's certificate for the peer's key.
func (p Peer) Certify(h Holder, now time.Time) ([]byte, error) {
	return p.certify(h, p.certificate.PublicKey, now)
}

func (p Peer) certify(h Holder, key any, now time.Time) ([]byte, error) {
	leaf := template(h.Name, now, x509.ExtKeyUsageClientAuth)
	leaf.Subject.SerialNumber, leaf.NotAfter = fmt.Sprintf(holderSerial, h.ID, h.Generation), now.Add(GatewayLifetime)
	return p.authority.sign(leaf, key)
}

// Request asks for a certificate for the key, and proves that it is held.
func (k Key) Request() ([]byte, error) {
	return x509.CreateCertificateRequest(rand.Reader, &x509.CertificateRequest{}, k.private())
}

// Renew answers a Request of the peer. Another key than its present one is of the next generation.
func (p Peer) Renew(h Holder, request []byte, now time.Time) ([]byte, error) {
	parsed, err := x509.ParseCertificateRequest(request)
	if err != nil {
		return nil, err
	}
	if _, usual := parsed.PublicKey.(ed25519.PublicKey); !usual {
		return nil, errors.New("the key is not of the type Ed25519")
	}
	if err := parsed.CheckSignature(); err != nil {
		return nil, err
	}
	if hash(parsed.RawSubjectPublicKeyInfo) != p.KeyHash() {
		h.Generation++
	}
	return p.certify(h, parsed.PublicKey, now)
}
