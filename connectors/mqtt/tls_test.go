package mqtt

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha512"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"encoding/pem"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/connectors/internal/certs"
	"github.com/blinklist/blinklist/internal/mqtttest"
)

type credential struct {
	certificate       *x509.Certificate
	key               *ecdsa.PrivateKey
	certFile, keyFile string
}

// issue makes a certificate that lasts a year; with no issuer, an authority's.
func issue(t *testing.T, name string, start time.Time, issuer *credential) *credential {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, DNSNames: []string{name},
		NotBefore: start, NotAfter: start.AddDate(1, 0, 0), IsCA: issuer == nil, BasicConstraintsValid: true,
	}
	if issuer == nil {
		issuer = &credential{certificate: template, key: key}
	}
	encoded, err := x509.CreateCertificate(rand.Reader, template, issuer.certificate, key.Public(), issuer.key)
	must(t, err)
	certificate, err := x509.ParseCertificate(encoded)
	must(t, err)
	encodedKey, err := x509.MarshalPKCS8PrivateKey(key)
	must(t, err)
	return &credential{
		certificate, key,
		writeFile(t, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: encoded}))),
		writeFile(t, string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: encodedKey}))),
	}
}

func TestClockIn1970StillChecksChainAndName(t *testing.T) {
	start, boot := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC), time.Unix(60, 0)
	authority := issue(t, "authority", start, nil)
	roots := x509.NewCertPool()
	roots.AddCert(authority.certificate)
	for _, months := range []int{-1, 1} { // An authority may be reissued after what it signed.
		chain := []*x509.Certificate{issue(t, "broker", start.AddDate(0, months, 0), authority).certificate}
		must(t, certs.VerifyChain(chain, roots, "broker", boot))
		wantError(t, certs.VerifyChain(chain, roots, "other", boot), "'tls.server-name'")
		wantError(t, certs.VerifyChain(chain, x509.NewCertPool(), "broker", boot), "'tls.ca-file'")
		wantError(t, certs.VerifyChain(chain, roots, "broker", start.AddDate(2, 0, 0)), "renew")
	}
}

func tlsBroker(t *testing.T, version string, authority, own *credential, extra ...string) broker {
	server := mqtttest.Mosquitto(t, append(extra, "cafile "+authority.certFile, "certfile "+own.certFile, "keyfile "+own.keyFile)...)
	b := realBroker(t, server, version)
	b.options["url"] = strings.Replace(server.URL, "tcp", "mqtts", 1)
	b.options["tls.ca-file"], b.options["tls.server-name"] = authority.certFile, "broker"
	return b
}

func TestTLSWithABrokerFromTheFuture(t *testing.T) {
	eachVersion(t, func(t *testing.T, version string) {
		start := time.Now().AddDate(50, 0, 0)
		authority := issue(t, "authority", start, nil)
		b := tlsBroker(t, version, authority, issue(t, "broker", start, authority))
		r := run(t, b.config("air"))
		r.await(connectors.Subscribed)
		sink := openSink(t, b.config("air"))
		must(t, write(t, sink, numbers(15)...))
		r.take(15, false)
		for !r.await(connectors.Received).Full { // The timeout that finds a stall must leave TLS usable.
		}
		must(t, write(t, sink, "after"))
		r.expect("after")

		wantError(t, write(t, openSink(t, b.config("air", "tls.server-name", "")), "x"), "'tls.server-name'")
		stranger := issue(t, "authority", start, nil)
		wantError(t, write(t, openSink(t, b.config("air", "tls.ca-file", stranger.certFile)), "x"), "'tls.ca-file'")
	})
}

func TestClientCertificateIsReadAtEachConnect(t *testing.T) {
	start := time.Now().Add(-time.Hour)
	authority := issue(t, "authority", start, nil)
	b := tlsBroker(t, "auto", authority, issue(t, "broker", start, authority), "require_certificate true")
	expired, renewed := issue(t, "north", start.AddDate(-2, 0, 0), authority), issue(t, "north", start, authority)
	r := run(t, b.config("air", "tls.cert-file", expired.certFile, "tls.key-file", expired.keyFile))
	wantError(t, r.await(connectors.Disconnected).Err, "certificate")
	must(t, os.Rename(renewed.certFile, expired.certFile))
	must(t, os.Rename(renewed.keyFile, expired.keyFile))
	r.await(connectors.Subscribed)
}

func TestPasswords(t *testing.T) {
	const password, salt = "s3cret", "twelve bytes"
	hash, encode := sha512.Sum512([]byte(password+salt)), base64.StdEncoding.EncodeToString
	eachVersion(t, func(t *testing.T, version string) {
		file := writeFile(t, "ann:$6$"+encode([]byte(salt))+"$"+encode(hash[:])+"\n")
		server := mqtttest.Mosquitto(t, "allow_anonymous false", "password_file "+file)
		b := realBroker(t, server, version)
		r := run(t, b.config("air", "username", "ann", "password", password))
		r.await(connectors.Subscribed)
		inURL := func(password string) connectors.Config {
			return b.config("air", "url", strings.Replace(server.URL, "//", "//ann:"+password+"@", 1))
		}
		must(t, write(t, openSink(t, inURL(password)), "in"))
		r.expect("in")
		r.stop()
		wantError(t, run(t, inURL("wrong-s3cret")).await(connectors.Disconnected).Err, "'password'")
	})
}
