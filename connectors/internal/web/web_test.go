package web

import (
	"context"
	"errors"
	"net"
	"strings"
	"testing"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/internal/confine"
	"github.com/blinklist/blinklist/internal/host"
)

func TestProxyLeadsOnlyToAllowedHosts(t *testing.T) {
	t.Setenv("HTTP_PROXY", "http://proxy.test:3128") // which Go reads once for each process
	t.Setenv("NO_PROXY", "direct.test")
	guard, err := confine.New(confine.Limits{Hosts: []string{"proxy.test", "hook.test:80"}}, &host.Host{
		Dial: func(_ context.Context, _, address string) (net.Conn, error) {
			return nil, errors.New("dialled " + address)
		},
	})
	if err != nil {
		t.Fatal(err)
	}
	client := NewClient(connectors.Config{Dial: guard.Dial, Guard: guard}, nil)
	for url, want := range map[string]string{
		"http://hook.test/a":  "dialled proxy.test:3128",
		"http://other.test/a": "not let jobs connect to other.test:80",
		"http://direct.test/": "not let jobs connect to direct.test:80",
	} {
		if _, err := client.Get(url); !strings.Contains(err.Error(), want) { //nolint:bodyclose // no dial succeeds
			t.Errorf("%s: got %v", url, err)
		}
	}
}
