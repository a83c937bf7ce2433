package streamlog

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/blinklist/blinklist/internal/mqtttest"
	"github.com/blinklist/blinklist/internal/natstest"
)

const secret = "s3cret"

func signedIn(urls, userinfo string) string {
	return strings.ReplaceAll(urls, "://", "://"+userinfo+"@")
}

// wantRefusal also checks that neither the error nor the log has the secret.
func wantRefusal(ctx context.Context, t *testing.T, remote Remote, part string) {
	t.Helper()
	var log strings.Builder
	j, err := Connect(ctx, remote, slog.New(slog.NewTextHandler(&log, nil)))
	if err == nil {
		j.Close()
	}
	wantError(t, err, part)
	if said := err.Error() + log.String(); strings.Contains(said, secret) {
		t.Fatal("the secret is repeated in:", said)
	}
}

func TestEachWayToSignIn(t *testing.T) {
	t.Parallel()
	seed, bySeed := natstest.NKey(t)
	otherSeed, _ := natstest.NKey(t)
	creds, byCreds := natstest.Creds(t)
	otherCreds, _ := natstest.Creds(t)
	ca, key := natstest.Certificate(t)
	own, ownKey := natstest.Certificate(t)
	other, otherKey := natstest.Certificate(t)
	const credentials, authority, certificate = "check the user and password", "as --nats-ca", "give --nats-cert and --nats-key"
	type wrong struct {
		Remote
		advice string
	}
	tests := map[string]func(*testing.T){}
	for name, c := range map[string]struct {
		extra string
		right Remote // whose URLs are only what goes before the @
		wrong []wrong
	}{
		"password": {`authorization { user: u, password: "s3cret,/" }`, Remote{URLs: "u:s3cret%2C%2F"}, []wrong{
			{Remote{}, credentials}, {Remote{URLs: "u:" + secret}, credentials}, {Remote{NKeyFile: seed}, credentials}, {Remote{CAFile: ca}, "turn TLS on"},
		}},
		"token": {`authorization { token: "s3cret" }`, Remote{URLs: secret}, []wrong{{Remote{URLs: secret + "x"}, credentials}}},
		"NKey":  {bySeed, Remote{NKeyFile: seed}, []wrong{{Remote{NKeyFile: otherSeed}, credentials}}},
		"creds": {byCreds, Remote{CredsFile: creds}, []wrong{{Remote{CredsFile: otherCreds}, credentials}}},
		"TLS": {fmt.Sprintf("tls { cert_file: %q, key_file: %q, ca_file: %q, verify: true }", ca, key, own), Remote{CAFile: ca, CertFile: own, KeyFile: ownKey}, []wrong{
			{Remote{CAFile: other, CertFile: own, KeyFile: ownKey}, authority}, {Remote{CAFile: ca}, certificate},
			{Remote{CAFile: ca, CertFile: other, KeyFile: otherKey}, certificate},
		}},
	} {
		tests[name] = func(t *testing.T) {
			cluster := natstest.Start(t, natstest.Config{Extra: c.extra})
			complete := func(r Remote) Remote {
				r.URLs = strings.ReplaceAll(signedIn(cluster.URLs(), r.URLs), "://@", "://")
				return r
			}
			for _, w := range c.wrong {
				wantRefusal(t.Context(), t, complete(w.Remote), w.advice)
			}
			j := connect(t, complete(c.right))
			s := open(t, j, "test")
			must(t, j.conn.ForceReconnect())
			add(t, s, "a")
		}
	}
	together(t, tests)
}

func TestBadSettingsAreNamedWithoutTheirSecrets(t *testing.T) {
	seed, _ := natstest.NKey(t)
	cert, _ := natstest.Certificate(t)
	junk := t.TempDir() + "/junk"
	must(t, os.WriteFile(junk, []byte(secret), 0o600))
	address := mqtttest.FreeAddress(t)
	urls := "nats://u:" + secret + "@" + address
	ctx, cancel := context.WithCancel(t.Context())
	cancel() // so as not to wait for a server
	for remote, part := range map[Remote]string{
		{CAFile: cert}: "give --nats URLS",
		{URLs: urls}:   "that the servers run",
		{URLs: "nats://u:" + secret + "/@" + address}: "percent-encode",
		{URLs: "nats://u:%" + secret + "@" + address}: "percent-encode",
		{URLs: "nats://" + secret + ",x@" + address}:  "percent-encode",
		{URLs: urls, MonitorURLs: urls}:               "write --nats-monitor as http://",
		{URLs: urls, CredsFile: seed, NKeyFile: seed}: "remove one",
		{URLs: urls, CredsFile: seed}:                 "--nats-creds must name a file with a user's JWT and seed",
		{URLs: urls, NKeyFile: junk + secret}:         "no such file",
		{URLs: urls, NKeyFile: junk}:                  "--nats-nkey must name",
		{URLs: urls, CAFile: junk}:                    "--nats-ca must name",
		{URLs: urls, CertFile: cert}:                  "needs both",
		{URLs: urls, CertFile: cert, KeyFile: junk}:   "a certificate and its key",
	} {
		wantRefusal(ctx, t, remote, part)
	}
}

func TestUnfitServersAreRefused(t *testing.T) {
	for _, c := range []struct {
		config natstest.Config
		advice string
	}{
		{natstest.Config{Servers: 1, NoJetStream: true}, "offers no JetStream"},
		{natstest.Config{Servers: 1, Extra: "accounts { A { users: [{user: u}] } }, no_auth_user: u"}, "offers no JetStream"},
		{natstest.Config{Servers: 1, Extra: "max_payload: 512KB"}, "set max_payload to 1MB"},
	} {
		wantRefusal(t.Context(), t, Remote{URLs: natstest.Start(t, c.config).URLs()}, c.advice)
	}
}

func TestAnOperationThatCannotSucceedSaysWhy(t *testing.T) {
	t.Parallel()
	tests := map[string]func(*testing.T){}
	for advice, config := range map[string]natstest.Config{
		"three replicas need three": {Servers: 2},
		"grant the NATS user":       {Servers: 1, Extra: `authorization { users: [{user: u, permissions: {publish: "$JS.API.INFO"}}] }, no_auth_user: u`},
	} {
		tests[advice] = func(t *testing.T) {
			j := connect(t, Remote{URLs: natstest.Start(t, config).URLs()})
			await(t, "the advice", func() bool {
				ctx, cancel := context.WithTimeout(t.Context(), time.Second)
				defer cancel()
				_, err := j.Stream(ctx, "test")
				wantIs(t, err, context.DeadlineExceeded)
				return strings.Contains(err.Error(), advice)
			})
		}
	}
	together(t, tests)
}
