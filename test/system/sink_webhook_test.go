package system

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/connectors/connectortest"
	"github.com/blinklist/blinklist/connectors/webhook"
)

func TestSinkWebhook(t *testing.T) {
	t.Parallel()
	routes := http.NewServeMux()
	server := httptest.NewServer(routes)
	t.Cleanup(server.Close)
	via := startRelay(t, server.Listener.Addr().String())
	exercise(t, destination{interrupt: via.interrupt, steps: []int{1, 20}, Destination: connectortest.Destination{
		Connector: webhook.Connector(), SetDown: via.setDown, Secret: "s3cret",
		Target: func(t *testing.T, name string, _ bool) connectortest.Target {
			var got inbox
			routes.HandleFunc("POST /"+name, func(w http.ResponseWriter, r *http.Request) {
				switch body, _ := io.ReadAll(r.Body); {
				case strings.Contains(string(body), "unfit"):
					w.WriteHeader(http.StatusUnprocessableEntity)
				case !strings.Contains(string(body), `"_id":"`+r.Header.Get("Idempotency-Key")+`"`):
					t.Errorf("%s came with the key %q", body, r.Header.Get("Idempotency-Key"))
				default:
					got.take(t, body)
				}
			})
			return connectortest.Target{Options: connectors.Options{"url": "http://" + via.address + "/" + name + "?token=s3cret"}, Read: got.read, Unfit: "unfit"}
		},
	}})
}
