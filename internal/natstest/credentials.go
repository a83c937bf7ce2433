package natstest

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nkeys"
)

func writeFile(t testing.TB, content []byte) string {
	path := filepath.Join(t.TempDir(), "file")
	must(t, os.WriteFile(path, content, 0o600))
	return path
}

// Certificate writes one for 127.0.0.1, for a server or a client, which is its own authority.
func Certificate(t testing.TB) (certFile, keyFile string) {
	public, private, err := ed25519.GenerateKey(nil)
	must(t, err)
	template := &x509.Certificate{IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, NotAfter: time.Now().Add(time.Hour)}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	must(t, err)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	must(t, err)
	return writeFile(t, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})),
		writeFile(t, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}))
}

type identity struct {
	nkeys.KeyPair
	public string
	seed   []byte
}

func newIdentity(t testing.TB, kind nkeys.PrefixByte) identity {
	pair, err := nkeys.CreatePair(kind)
	must(t, err)
	public, err := pair.PublicKey()
	must(t, err)
	seed, err := pair.Seed()
	must(t, err)
	return identity{pair, public, seed}
}

func (i identity) sign(t testing.TB, claims jwt.Claims) string {
	token, err := claims.Encode(i)
	must(t, err)
	return token
}

// NKey writes a user's seed, and returns the Config.Extra that lets only that user in.
func NKey(t testing.TB) (seedFile, extra string) {
	user := newIdentity(t, nkeys.PrefixByteUser)
	return writeFile(t, user.seed), fmt.Sprintf("authorization { users: [{nkey: %s}] }", user.public)
}

// Creds writes a user's .creds file, and returns the Config.Extra that trusts its operator.
func Creds(t testing.TB) (credsFile, extra string) {
	operator, user := newIdentity(t, nkeys.PrefixByteOperator), newIdentity(t, nkeys.PrefixByteUser)
	system, account := newIdentity(t, nkeys.PrefixByteAccount), newIdentity(t, nkeys.PrefixByteAccount)
	claims := jwt.NewAccountClaims(account.public)
	claims.Limits.DiskStorage = jwt.NoLimit
	creds, err := jwt.FormatUserConfig(account.sign(t, jwt.NewUserClaims(user.public)), user.seed)
	must(t, err)
	return writeFile(t, creds), fmt.Sprintf("operator: %q\nsystem_account: %s\nresolver: MEMORY\nresolver_preload { %[2]s: %q, %s: %q }",
		operator.sign(t, jwt.NewOperatorClaims(operator.public)),
		system.public, operator.sign(t, jwt.NewAccountClaims(system.public)), account.public, operator.sign(t, claims))
}
