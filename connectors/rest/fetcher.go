package rest

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/connectors/internal/certs"
	"github.com/blinklist/blinklist/connectors/internal/scalar"
	"github.com/blinklist/blinklist/connectors/internal/web"
	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/lookup/driver"
)

const maxAnswerBytes = 32 << 20

type fetcher struct {
	config  connectors.Config
	keys    []column.Field
	method  string
	maxKeys int
	// missing are the status codes which say that a key has no row.
	missing []int
	// client is nil until it is needed.
	client *http.Client
}

func newFetcher(config connectors.Config, request driver.Request) (driver.Fetcher, error) {
	options := config.Options
	if err := cmp.Or(scalar.Check(knownOptions(), options), web.CheckHeaders(options, headerPrefix)); err != nil {
		return nil, err
	}
	f := &fetcher{config: config, keys: request.Keys, method: strings.ToUpper(cmp.Or(options[methodOption], http.MethodGet))}
	f.maxKeys, _ = strconv.Atoi(cmp.Or(options[batchOption], "1"))
	if codes, set := options[missingOption]; set {
		f.missing, _ = web.ParseCodes(codes)
	} else if f.maxKeys == 1 {
		f.missing = []int{http.StatusNotFound}
	}
	for _, match := range placeholder.FindAllStringSubmatch(options["url"], -1) {
		if f.keyNamed(match[1]) < 0 {
			return nil, fmt.Errorf("the URL has {%s}, which the join doesn't look up by: compare that column with = in ON, and don't cache the table whole", match[1])
		}
		if f.maxKeys > 1 {
			return nil, fmt.Errorf("a URL with {%s} has room for one key: remove '%s'", match[1], batchOption)
		}
	}
	if f.maxKeys > 1 && len(f.keys) > 1 && f.method == http.MethodGet {
		return nil, fmt.Errorf("a batch of keys with several columns doesn't fit a URL: set '%s' = 'POST'", methodOption)
	}
	return f, nil
}

func (f *fetcher) keyNamed(name string) int {
	return slices.IndexFunc(f.keys, func(key column.Field) bool { return key.Name == name })
}

func (f *fetcher) MaxKeys() int { return f.maxKeys }

func (f *fetcher) Fetch(ctx context.Context, keys *column.Batch, each func(driver.Record) error) error {
	request, err := f.newRequest(ctx, keys)
	if request == nil {
		return web.WithoutURL(err)
	}
	if f.client == nil {
		roots, err := certs.Roots(f.config, rootsOption, f.config.Options[rootsOption])
		if err != nil {
			return err
		}
		f.client = web.NewClient(f.config, &tls.Config{RootCAs: roots})
	}
	response, err := f.client.Do(request)
	if err != nil {
		return web.WithoutURL(err)
	}
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxAnswerBytes+1))
	switch code := response.StatusCode; {
	case keys != nil && slices.Contains(f.missing, code):
		return nil
	case code/100 == 3:
		return fmt.Errorf("%s answered with a redirect (%d), and none is followed: set 'url' to where it leads", request.URL.Host, code)
	case code/100 != 2 && keys != nil:
		return fmt.Errorf("%s answered %d %s; if that means that a key has no row, add it to '%s'", request.URL.Host, code, http.StatusText(code), missingOption)
	case code/100 != 2:
		return fmt.Errorf("%s answered %d %s", request.URL.Host, code, http.StatusText(code))
	case err != nil:
		return fmt.Errorf("reading the answer of %s: %w", request.URL.Host, err)
	case len(body) > maxAnswerBytes:
		return fmt.Errorf("the answer of %s is over the limit of %d MiB", request.URL.Host, maxAnswerBytes>>20)
	case slices.Contains([]string{"", "null", "{}"}, string(bytes.TrimSpace(body))):
		return nil
	}
	return each(driver.Record{Payload: body})
}

// newRequest returns nil, and no error, for a key that no URL can name.
func (f *fetcher) newRequest(ctx context.Context, keys *column.Batch) (*http.Request, error) {
	placed, nameable := make([]bool, len(f.keys)), true
	path, _, _ := strings.Cut(f.config.Options["url"], "?")
	address := placeholder.ReplaceAllStringFunc(f.config.Options["url"], func(match string) string {
		i := f.keyNamed(match[1 : len(match)-1])
		value := string(keys.Columns[i].AppendText(nil, 0))
		if placed[i] = true; strings.Contains(path, match) && (value == "" || value == "." || value == "..") {
			nameable = false // those would name another resource
		}
		return strings.ReplaceAll(url.QueryEscape(value), "+", "%20")
	})
	if !nameable {
		return nil, nil
	}
	request, err := http.NewRequestWithContext(ctx, f.method, address, bytes.NewReader(f.body(keys)))
	if err != nil {
		return nil, err
	}
	query := url.Values{}
	for i, key := range f.keys {
		for row := 0; row < keys.Len && !placed[i] && f.method == http.MethodGet; row++ {
			query.Add(key.Name, string(keys.Columns[i].AppendText(nil, row)))
		}
	}
	if request.URL.RawQuery != "" && len(query) > 0 {
		request.URL.RawQuery += "&"
	}
	if request.URL.RawQuery += query.Encode(); f.method == http.MethodPost {
		request.Header.Set("Content-Type", "application/json")
	}
	web.SetHeaders(request, f.config.Options, headerPrefix)
	return request, nil
}

func (f *fetcher) body(keys *column.Batch) []byte {
	switch {
	case f.method == http.MethodGet:
		return nil
	case keys == nil:
		return []byte("{}")
	case f.maxKeys == 1:
		return column.AppendJSONObject(nil, f.keys, keys.Columns, 0)
	}
	body := []byte{'['}
	for row := range keys.Len {
		body = append(column.AppendJSONObject(body, f.keys, keys.Columns, row), ',')
	}
	return append(body[:len(body)-1], ']')
}

func (f *fetcher) Close() {
	if f.client != nil {
		f.client.CloseIdleConnections()
	}
}
