package trust

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"math/big"
	"net"
	"time"
)

// WebLifetime is that of a certificate for HTTPS.
const WebLifetime = 30 * 24 * time.Hour

// WebAuthority signs a cloud's certificates for HTTPS. It is not the gateways' authority, as browsers take no Ed25519.
type WebAuthority struct {
	root *x509.Certificate
	key  *ecdsa.PrivateKey
}

// repeatable signs as RFC 6979 has it, with no randomness.
type repeatable struct{ *ecdsa.PrivateKey }

func (r repeatable) Sign(_ io.Reader, digest []byte, options crypto.SignerOpts) ([]byte, error) {
	return r.PrivateKey.Sign(nil, digest, options)
}

// Web derives the authority for HTTPS. It is the same on every node, and after a restore.
func (a Authority) Web() (web WebAuthority, err error) {
	own, err := x509.ParseCertificate(a.Certificate)
	if err != nil {
		return web, err
	}
	seed := a.Secret("web authority")
	seed[0] &= 0x7f // below the curve's order
	if web.key, err = ecdsa.ParseRawPrivateKey(elliptic.P256(), seed[:]); err != nil {
		return web, err
	}
	root := template(fmt.Sprintf("Blinklist API authority %.8s", hash(a.Certificate)), own.NotBefore, x509.ExtKeyUsageServerAuth)
	root.SerialNumber, root.NotBefore, root.NotAfter = big.NewInt(1), own.NotBefore, own.NotAfter
	root.IsCA, root.BasicConstraintsValid, root.MaxPathLenZero, root.KeyUsage = true, true, true, x509.KeyUsageCertSign
	der, err := x509.CreateCertificate(rand.Reader, root, root, web.key.Public(), repeatable{web.key})
	if err == nil {
		web.root, err = x509.ParseCertificate(der)
	}
	return web, err
}

// PEM returns the certificate that clients are to trust.
func (w WebAuthority) PEM() []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: w.root.Raw})
}

// Issue makes a key, and its certificate for some host names and IP addresses.
func (w WebAuthority) Issue(names []string, now time.Time) (*tls.Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	leaf := template("Blinklist API", now, x509.ExtKeyUsageServerAuth)
	leaf.NotAfter = now.Add(WebLifetime)
	for _, name := range names {
		if ip := net.ParseIP(name); ip != nil {
			leaf.IPAddresses = append(leaf.IPAddresses, ip)
		} else {
			leaf.DNSNames = append(leaf.DNSNames, name)
		}
	}
	der, err := x509.CreateCertificate(rand.Reader, leaf, w.root, key.Public(), w.key)
	if err == nil {
		leaf, err = x509.ParseCertificate(der)
	}
	return &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: leaf}, err
}
