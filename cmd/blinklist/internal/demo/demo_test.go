package demo

import (
	"bufio"
	"context"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/blinklist/blinklist/connectors/all"
)

func TestItStaysAfterItsStory(t *testing.T) {
	t.Parallel()
	ctx, interrupt := context.WithCancel(t.Context())
	printed, out := io.Pipe()
	ended := make(chan error, 1)
	go func() {
		ended <- Run(ctx, Config{Connectors: all.Connectors(), HTTP: "127.0.0.1:0", Stay: true}, out)
		_ = out.Close()
	}()
	defer func() {
		interrupt()
		must(t, <-ended)
	}()
	var story, address string
	for lines := bufio.NewScanner(printed); address == "" && lines.Scan(); story += lines.Text() {
		if strings.HasPrefix(lines.Text(), "  http") {
			address = strings.TrimSpace(lines.Text())
		}
	}
	base, token, _ := strings.Cut(address, "#token=")
	if !strings.Contains(story, "count exactly as many") || token == "" {
		t.Fatal(story)
	}

	for _, c := range []struct {
		token, gateway, body string
		status               int
	}{
		{token, "mill", `{"up": false}`, 200}, {"", "mill", `{"up": true}`, 401}, {token + "x", "mill", `{"up": true}`, 401},
		{token, "moon", `{"up": true}`, 404}, {token, "mill", `{}`, 400}, {token, "mill", `up`, 400},
	} {
		request, err := http.NewRequestWithContext(ctx, "PUT", base+"demo/links/"+c.gateway, strings.NewReader(c.body))
		must(t, err)
		request.Header.Set("Authorization", "Bearer "+c.token)
		response, err := http.DefaultClient.Do(request)
		must(t, err)
		if _ = response.Body.Close(); response.StatusCode != c.status {
			t.Errorf("%+v is answered with %d", c, response.StatusCode)
		}
	}
}
