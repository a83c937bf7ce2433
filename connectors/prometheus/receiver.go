package prometheus

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/klauspost/compress/snappy"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/connectors/internal/certs"
	"github.com/blinklist/blinklist/connectors/internal/web"
)

const (
	writePath, queryPath = "/api/v1/write", "/api/v1/query"
	maxAnswerBytes       = 32 << 20
)

// receiver is the server that samples go to.
type receiver struct {
	config connectors.Config
	files  certs.Files
	// queryURL is nil if there is none to be guessed.
	writeURL, queryURL *url.URL
	clients            map[*url.URL]*http.Client
}

// newReceiver takes options that have passed their checks.
func newReceiver(config connectors.Config) (r *receiver, err error) {
	r = &receiver{config: config, clients: map[*url.URL]*http.Client{}}
	r.writeURL, _ = url.Parse(config.Options[urlOption])
	if text, set := config.Options[queryOption]; set {
		r.queryURL, _ = url.Parse(text)
	} else if base, usual := strings.CutSuffix(r.writeURL.Path, writePath); usual {
		r.queryURL = new(*r.writeURL)
		r.queryURL.Path = base + queryPath
	}
	r.files, err = certs.Of(config.Options)
	return r, err
}

type answer struct {
	status int
	body   []byte
}

func (a answer) String() string {
	line, _, _ := strings.Cut(string(a.body), "\n")
	return strings.TrimSuffix(fmt.Sprintf("%d %s: %.300s", a.status, http.StatusText(a.status), strings.ToValidUTF8(line, "")), ": ")
}

// send returns an objection if the server will never take all of the samples.
func (r *receiver) send(ctx context.Context, samples []sample) (objection string, err error) {
	a, err := r.post(ctx, r.writeURL, snappy.Encode(nil, encode(samples)), http.Header{
		"Content-Type": {"application/x-protobuf"}, "Content-Encoding": {"snappy"}, "X-Prometheus-Remote-Write-Version": {"0.1.0"},
	})
	switch {
	case err != nil || a.status/100 == 2:
		return "", err
	case a.status == http.StatusBadRequest, a.status == http.StatusConflict, a.status == http.StatusRequestEntityTooLarge,
		a.status == http.StatusInternalServerError && bytes.HasPrefix(a.body, []byte("too old sample")): // as Prometheus 2.42 has it
		return a.String(), nil
	case a.status == http.StatusTooManyRequests, a.status >= 500:
		return "", fmt.Errorf("the server can't take samples now: %s", a)
	case a.status == http.StatusUnauthorized, a.status == http.StatusForbidden:
		return "", fmt.Errorf("%s; check 'username' and 'password', or '%sAuthorization'", a, headerPrefix)
	}
	return "", fmt.Errorf("%s; check '%s', which for Prometheus ends in %s, and that it runs with --web.enable-remote-write-receiver", a, urlOption, writePath)
}

func (r *receiver) post(ctx context.Context, to *url.URL, body []byte, header http.Header) (answer, error) {
	if r.clients[to] == nil {
		security, err := r.files.Load(r.config, to.Hostname())
		if err != nil {
			return answer{}, err
		}
		r.clients[to] = web.NewClient(r.config, security)
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, to.String(), bytes.NewReader(body))
	if err != nil {
		return answer{}, web.WithoutURL(err)
	}
	request.Header = header
	request.Header.Set("User-Agent", "blinklist")
	if name := r.config.Options["username"]; name != "" {
		request.SetBasicAuth(name, r.config.Options["password"])
	}
	web.SetHeaders(request, r.config.Options, headerPrefix)
	response, err := r.clients[to].Do(request)
	if err != nil {
		return answer{}, web.WithoutURL(err)
	}
	defer func() { _ = response.Body.Close() }()
	text, err := io.ReadAll(io.LimitReader(response.Body, maxAnswerBytes))
	return answer{response.StatusCode, text}, err
}

func (r *receiver) Close() error {
	for _, client := range r.clients {
		client.CloseIdleConnections()
	}
	clear(r.clients)
	return nil
}
