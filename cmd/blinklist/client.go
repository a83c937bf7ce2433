package main

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"

	"github.com/spf13/cobra"
)

// client calls the cloud's API. The token has no flag, since other users can see a command line.
type client struct {
	url, caFile string
	http        *http.Client
}

func newClient(command *cobra.Command) *client {
	c, flags := &client{}, command.PersistentFlags()
	flags.StringVar(&c.url, "url", "http://"+defaultHTTP, "the cloud's HTTP address; the token comes from BLINKLIST_TOKEN")
	flags.StringVar(&c.caFile, "ca-file", "", "for HTTPS, the PEM `file` of the only authority to trust, such as ca.pem of the cloud's data folder")
	return c
}

// base takes an address with no scheme for what the cloud serves by default: HTTP on loopback, and HTTPS beyond.
func (c *client) base() string {
	base := strings.TrimSuffix(c.url, "/")
	if strings.Contains(base, "://") {
		return base
	}
	host, _, _ := net.SplitHostPort(base)
	if ip := net.ParseIP(host); c.caFile == "" && (strings.HasPrefix(base, ":") || host == "localhost" || ip.IsLoopback() || ip.IsUnspecified()) {
		return "http://" + base
	}
	return "https://" + base
}

func (c *client) prepare() error {
	if c.http != nil {
		return nil
	}
	transport := http.DefaultTransport.(*http.Transport).Clone()
	if c.caFile != "" {
		authority, err := os.ReadFile(c.caFile)
		if err != nil {
			return fmt.Errorf("reading --ca-file: %w", err)
		}
		if transport.TLSClientConfig = (&tls.Config{RootCAs: x509.NewCertPool()}); !transport.TLSClientConfig.RootCAs.AppendCertsFromPEM(authority) {
			return fmt.Errorf("%s has no PEM certificate; give --ca-file the ca.pem of the cloud's data folder", c.caFile)
		}
	}
	// A redirect could take the token to plain HTTP.
	c.http = &http.Client{Transport: transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	return nil
}

func explainUnreached(host string, err error) error {
	cause := cmp.Or(errors.Unwrap(err), err) // without the URL
	if _, is := errors.AsType[x509.HostnameError](err); is {
		return fmt.Errorf("the certificate of %s is for other names; use one of those, or start the cloud with --tls-name (%w)", host, cause)
	}
	if _, is := errors.AsType[*tls.CertificateVerificationError](err); is {
		return fmt.Errorf("the certificate of %s is not trusted; if it is the cloud's own, set BLINKLIST_CA_FILE to a copy of ca.pem in its data folder (%w)", host, cause)
	}
	if errors.Is(err, http.ErrSchemeMismatch) {
		return fmt.Errorf("%s serves plain HTTP; start the cloud with --tls on, or write http:// in BLINKLIST_URL", host)
	}
	return fmt.Errorf("no cloud answers at %s; start it, or set BLINKLIST_URL to its --http address (%w)", host, cause)
}

// send returns only a successful response.
func (c *client) send(ctx context.Context, method, path string, body any) (*http.Response, error) {
	encoded, err := json.Marshal(body)
	if err != nil {
		return nil, err
	}
	if err := c.prepare(); err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, method, c.base()+"/api/v1/"+path, bytes.NewReader(encoded))
	if err != nil {
		return nil, fmt.Errorf("BLINKLIST_URL must be like http://%s: %w", defaultHTTP, err)
	}
	request.Header.Set("Authorization", "Bearer "+strings.TrimSpace(os.Getenv("BLINKLIST_TOKEN")))
	request.Header.Set("Content-Type", "application/json")
	response, err := c.http.Do(request)
	if err != nil {
		return nil, explainUnreached(request.URL.Host, err)
	}
	if response.StatusCode == http.StatusOK {
		return response, nil
	}
	defer func() { _ = response.Body.Close() }()
	var failure struct{ Error string }
	if json.NewDecoder(response.Body).Decode(&failure) != nil || failure.Error == "" {
		return nil, fmt.Errorf("%s answered %s; is BLINKLIST_URL the cloud's --http address, with https:// if it serves that?", request.URL.Host, response.Status)
	}
	return nil, errors.New(failure.Error)
}

func (c *client) call(ctx context.Context, method, path string, body, answer any) error {
	response, err := c.send(ctx, method, path, body)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	return json.NewDecoder(response.Body).Decode(answer)
}

// query prints a result.
func (c *client) query(ctx context.Context, sql, format string) error {
	response, err := c.send(ctx, http.MethodPost, "query", map[string]string{"sql": sql, "format": format})
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	if warning, _ := url.PathUnescape(response.Header.Get("Blinklist-Warning")); warning != "" {
		fmt.Fprintln(os.Stderr, "warning:", warning)
	}
	_, err = io.Copy(os.Stdout, response.Body)
	return err
}

// selectRows returns a result's rows, each read as JSON.
func selectRows[Row any](ctx context.Context, c *client, sql string) (rows []Row, err error) {
	response, err := c.send(ctx, http.MethodPost, "query", map[string]string{"sql": sql})
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	for decoder := json.NewDecoder(response.Body); decoder.More(); {
		var row Row
		if err := decoder.Decode(&row); err != nil {
			return nil, err
		}
		rows = append(rows, row)
	}
	return rows, nil
}
