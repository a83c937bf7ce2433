package opensearch

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"

	"github.com/elastic/elastic-transport-go/v8/elastictransport"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/connectors/internal/certs"
	"github.com/blinklist/blinklist/connectors/internal/web"
)

const (
	// dialTimeout gives the next host its turn before the Write runs out of time.
	dialTimeout    = 10 * time.Second
	maxAnswerBytes = 32 << 20
	bulkPath       = "/_bulk?filter_path=error,items.*.status,items.*.error"
)

// cluster sends requests to the hosts in turn, and passes over those that fail.
type cluster struct {
	config connectors.Config
	files  certs.Files
	client *elastictransport.Client
	// hosts has a client for each host and port, as each has its own name to verify.
	hosts map[string]*http.Client
}

func newCluster(config connectors.Config) (c *cluster, err error) {
	c = &cluster{config: config, hosts: map[string]*http.Client{}}
	c.config.Dial = func(ctx context.Context, network, address string) (net.Conn, error) {
		ctx, cancel := context.WithTimeout(ctx, dialTimeout)
		defer cancel()
		return config.Dial(ctx, network, address)
	}
	if c.files, err = certs.Of(config.Options); err != nil {
		return nil, err
	}
	urls, err := parseHosts(config.Options["hosts"], config.Options[prefixOption])
	if err != nil {
		return nil, err
	}
	options := []elastictransport.Option{
		elastictransport.WithURLs(urls...), elastictransport.WithTransport(c), elastictransport.WithUserAgent("blinklist"), elastictransport.WithMaxRetries(len(urls)),
	}
	if key := config.Options[apiKeyOption]; key != "" {
		options = append(options, elastictransport.WithHeader(http.Header{"Authorization": {"ApiKey " + key}}))
	} else if name := config.Options["username"]; name != "" {
		options = append(options, elastictransport.WithBasicAuth(name, config.Options["password"]))
	}
	c.client, err = elastictransport.NewClient(options...)
	return c, err
}

// RoundTrip reads the certificates anew after a failure.
func (c *cluster) RoundTrip(request *http.Request) (*http.Response, error) {
	host := c.hosts[request.URL.Host]
	if host == nil {
		security, err := c.files.Load(c.config, request.URL.Hostname())
		if err != nil {
			return nil, err
		}
		host = web.NewClient(c.config, security)
		c.hosts[request.URL.Host] = host
	}
	response, err := host.Transport.RoundTrip(request)
	if err != nil {
		host.CloseIdleConnections()
		delete(c.hosts, request.URL.Host)
		return nil, fmt.Errorf("%s://%s: %w", request.URL.Scheme, request.URL.Host, err)
	}
	return response, nil
}

// bulk returns an outcome for each action.
func (c *cluster) bulk(ctx context.Context, actions []action) ([]outcome, error) {
	var body []byte
	for _, a := range actions {
		body = append(body, a.lines...)
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, bulkPath, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/x-ndjson")
	response, err := c.client.Perform(request)
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	text, err := io.ReadAll(io.LimitReader(response.Body, maxAnswerBytes))
	var answer struct {
		Error json.RawMessage
		Items []map[string]outcome
	}
	unreadable := json.Unmarshal(text, &answer)
	switch whole := (outcome{Status: response.StatusCode}); {
	case whole.Status == http.StatusRequestEntityTooLarge:
		return nil, errTooLarge
	case whole.Status != http.StatusOK:
		if json.Unmarshal(answer.Error, &whole.Error) != nil { // a proxy answers as it likes
			whole.Error = nil
		}
		return nil, whole.failure()
	case err != nil:
		return nil, err
	}
	var outcomes []outcome
	for _, item := range answer.Items {
		for _, o := range item {
			outcomes = append(outcomes, o)
		}
	}
	if unreadable != nil || len(outcomes) != len(actions) {
		return nil, errors.New("the answer is not that of a bulk request; check that 'hosts' leads to the server's REST API, and not to its dashboards")
	}
	return outcomes, nil
}

func (c *cluster) Close() error {
	for _, host := range c.hosts {
		host.CloseIdleConnections()
	}
	return c.client.Close(context.Background())
}
