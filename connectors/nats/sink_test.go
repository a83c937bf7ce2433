package nats

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nkeys"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/connectors/internal/brokertest"
)

var rows, write = brokertest.Rows, brokertest.Write

func TestValuesStayOneWordOfTheSubject(t *testing.T) {
	t.Parallel()
	b := startBroker(t, nil)
	inbox, err := b.streams.Conn().SubscribeSync("core.>")
	must(t, err)
	must(t, b.streams.Conn().Flush())
	must(t, write(t, b.open("subject", "core.{device}.end", "jetstream", "false"), rows(1, "x.y", ">", "a b\r\n", "", "$JS", "温度")))
	for _, want := range []string{"x%2ey", "%3e", "a%20b%0d%0a", "%00", "%24JS", "温度"} {
		message, err := inbox.NextMsg(time.Minute)
		if must(t, err); message.Subject != "core."+want+".end" {
			t.Errorf("the subject is %q, want %q in it", message.Subject, want)
		}
	}
}

func TestRowsThatAreTooLargeCostNoOthers(t *testing.T) {
	t.Parallel()
	b := startBroker(t, &server.Options{MaxPayload: 10_000})
	b.create(jetstream.StreamConfig{Name: "s", Subjects: []string{"a.>"}, MaxMsgSize: 1000})
	all := rows(1, "a", strings.Repeat("x", 1500), strings.Repeat("x", 5000), "b", "c")
	all[3].Payload = make([]byte, 20_000)
	refused, err := b.open("subject", "a.{device}").Write(t.Context(), all)
	must(t, err)
	if !slices.EqualFunc(refused, []string{"max_msg_size", "subject", "max_payload"}, func(r connectors.Refusal, word string) bool { return strings.Contains(r.Reason, word) }) {
		t.Errorf("refused: %v", refused)
	}
	b.read(b.config("subject", "a.*")).Expect(`{"device":"a","v":1} {"device":"c","v":5}`, "")
}

func TestWhatCanBeMendedIsAnError(t *testing.T) {
	t.Parallel()
	b := startBroker(t, nil)
	wantError(t, write(t, b.open("subject", "b"), rows(1, "a")), "no stream takes the subject b")
	wantError(t, write(t, b.open("stream", "other"), rows(1, "a")), "expected stream")

	b.create(jetstream.StreamConfig{Name: "s", Subjects: []string{"a.>"}, MaxMsgs: 1, Discard: jetstream.DiscardNew})
	sink := b.open()
	wantError(t, write(t, sink, rows(1, "a", "b")), "maximum messages")
	b.create(jetstream.StreamConfig{Name: "s", Subjects: []string{"a.>"}})
	must(t, write(t, sink, rows(1, "a", "b")))
	b.read(b.config()).Expect(`{"device":"a","v":1} {"device":"b","v":2}`, "")
}

// The user has just the rights that the manual lists.
func TestPasswordOverTLS(t *testing.T) {
	t.Parallel()
	security, file := brokertest.TLS(t)
	rights := &server.Permissions{
		Subscribe: &server.SubjectPermission{Allow: []string{"_INBOX.>"}},
		Publish: &server.SubjectPermission{Allow: []string{"a.x", "$JS.API.STREAM.NAMES", "$JS.API.STREAM.INFO.s",
			"$JS.API.CONSUMER.*.s.>", "$JS.API.CONSUMER.MSG.NEXT.s.*"}},
	}
	b := startBroker(t, &server.Options{TLSConfig: security, TLSTimeout: 60, AuthTimeout: 60,
		Users: []*server.User{{Username: "own"}, {Username: "u", Password: brokertest.Secret, Permissions: rights}}}, nats.UserInfo("own", ""))
	with := func(more ...string) []string {
		return append([]string{"tls.ca-file", file, "tls.cert-file", file, "tls.key-file", file, "username", "u", "password", brokertest.Secret}, more...)
	}
	must(t, write(t, b.open(with()...), rows(1, "a")))
	must(t, write(t, b.open(with("url", "tls://u:s3cret@"+b.Addr().String(), "username", "", "password", "")...), rows(1, "a")))
	b.read(b.config(with()...)).Expect(`{"device":"a","v":1}`, "")
	wantError(t, write(t, b.open(with("username", "x")...), rows(2, "a")), "check 'username'")
	wantError(t, write(t, b.open(with("tls.ca-file", "")...), rows(2, "a")), "set 'tls.ca-file'")
	for _, mode := range []string{"true", "false"} {
		wantError(t, write(t, b.open(with("subject", "a.y", "jetstream", mode)...), rows(2, "a")), "grant the rights")
	}
}

func TestTokenAndNKey(t *testing.T) {
	t.Parallel()
	b := startBroker(t, &server.Options{Authorization: brokertest.Secret}, nats.Token(brokertest.Secret))
	must(t, write(t, b.open("token", brokertest.Secret), rows(1, "a")))

	key, err := nkeys.CreateUser()
	must(t, err)
	public, _ := key.PublicKey()
	seed, _ := key.Seed()
	file := filepath.Join(t.TempDir(), "seed")
	must(t, os.WriteFile(file, seed, 0o600))
	b = startBroker(t, &server.Options{Nkeys: []*server.NkeyUser{{Nkey: public}}}, nats.Nkey(public, key.Sign))
	must(t, write(t, b.open("nkey-file", file), rows(1, "a")))
	wantError(t, write(t, b.open("credentials-file", file+".creds"), rows(1, "a")), "seed.creds")
}
