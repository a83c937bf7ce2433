package webhook

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/pem"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/internal/outgoing"
)

func open(t *testing.T, options connectors.Options) connectors.Sink {
	t.Helper()
	sink, err := newSink(connectors.Config{Options: options, Dial: new(net.Dialer).DialContext})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = sink.Close() })
	return sink
}

func rowsOf(payloads string) []connectors.Row {
	var all [][]byte
	for _, payload := range strings.Fields(payloads) {
		all = append(all, []byte(payload))
	}
	return outgoing.Bare(1, all)
}

func TestFlakyServiceGetsEachRowOfABatchOnceButTheBadOne(t *testing.T) {
	var taken []string
	requests, keys := 0, map[string]string{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		data, _ := io.ReadAll(r.Body)
		body, key := string(data), r.Header.Get("Idempotency-Key")
		if known, repeated := keys[body]; repeated && known != key || !repeated && slices.Contains(slices.Collect(maps.Values(keys)), key) {
			t.Errorf("%s has the key %s, among %v", body, key, keys)
		}
		switch keys[body], requests = key, requests+1; {
		case requests%4 == 0:
			w.WriteHeader(http.StatusServiceUnavailable)
		case strings.Contains(body, "3"):
			http.Error(w, "no threes", http.StatusUnprocessableEntity)
		default:
			taken = append(taken, body)
		}
	}))
	defer server.Close()
	sink, rows := open(t, connectors.Options{"url": server.URL, batchOption: "4"}), rowsOf("1 2 3 4 5 6 7 8 9")
	var refused []connectors.Refusal
	for tries, err := 0, io.EOF; err != nil; tries++ {
		var more []connectors.Refusal
		more, err = sink.Write(t.Context(), rows)
		if refused = append(refused, more...); tries == 10 {
			t.Fatal(err)
		}
	}
	if got := strings.Join(taken, " "); got != "[1,2] [4] [5,6,7,8] [9]" || len(refused) != 1 || refused[0].Row != 2 || !strings.Contains(refused[0].Reason, "no threes") {
		t.Errorf("took %s, and refused %v", got, refused)
	}
}

func TestTableThatCouldNeverPostIsRefused(t *testing.T) {
	for option, want := range map[string]string{"header.Api Key": "header's name", "header.": "header's name", "header.host": "from the URL", "tls.key-file": "needs both"} {
		_, err := Connector().Sink.Guarantee(connectors.Config{Options: connectors.Options{"url": "${URL}", option: "x"}})
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: %v", option, err)
		}
	}
}

func TestSignedRequestOverTLS(t *testing.T) {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		signature := hmac.New(sha256.New, []byte("s3cret"))
		_, _ = io.Copy(signature, r.Body)
		if r.Header.Get("Blinklist-Signature") != "sha256="+hex.EncodeToString(signature.Sum(nil)) || r.Header.Get("Authorization") != "Bearer t" {
			w.WriteHeader(http.StatusUnauthorized)
		}
	}))
	defer server.Close()
	roots := filepath.Join(t.TempDir(), "ca.pem")
	if err := os.WriteFile(roots, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600); err != nil {
		t.Fatal(err)
	}
	for without, want := range map[string]string{"": "<nil>", "tls.ca-file": "certificate", secretOption: "401 Unauthorized; check", "header.Authorization": "401"} {
		options := connectors.Options{"url": server.URL + "/?token=s3cret", "tls.ca-file": roots, secretOption: "s3cret", "header.Authorization": "Bearer t"}
		delete(options, without)
		refused, err := open(t, options).Write(t.Context(), rowsOf("1"))
		if got := fmt.Sprint(err); refused != nil || !strings.Contains(got, want) || strings.Contains(got, "s3cret") {
			t.Errorf("without %q: %v, %v", without, refused, err)
		}
	}
}
