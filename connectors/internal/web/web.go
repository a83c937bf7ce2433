// Package web has what the connectors that are HTTP clients share.
package web

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/blinklist/blinklist/connectors"
)

const idleTimeout = time.Minute

// NewClient returns a client that follows no redirect, which would take its headers' secrets to wherever it leads.
func NewClient(config connectors.Config, security *tls.Config) *http.Client {
	// A proxy resolves the server's name itself, and the dial sees only the proxy.
	proxy := func(request *http.Request) (*url.URL, error) {
		through, err := http.ProxyFromEnvironment(request)
		if through != nil {
			err = config.Permit(Reaches(request.URL.String()))
		}
		return through, err
	}
	return &http.Client{
		Transport:     &http.Transport{DialContext: config.Dial, Proxy: proxy, IdleConnTimeout: idleTimeout, TLSClientConfig: security},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

// ParseURL reports whether some text is the URL of an HTTP server. It gives no error, which would repeat a secret in it.
func ParseURL(text string) (_ *url.URL, ok bool) {
	u, err := url.Parse(text)
	return u, err == nil && (u.Scheme == "http" || u.Scheme == "https") && u.Hostname() != ""
}

// Reaches is that of an option whose value has passed ParseURL.
func Reaches(value string) connectors.Resource {
	u, _ := ParseURL(value)
	port := cmp.Or(u.Port(), map[string]string{"http": "80", "https": "443"}[u.Scheme])
	return connectors.Resource{Kind: connectors.Host, Name: net.JoinHostPort(u.Hostname(), port)}
}

// WithoutURL keeps a secret in the URL out of an error.
func WithoutURL(err error) error {
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return failure.Err
	}
	return err
}

// Headers returns the family of options that are sent as headers.
func Headers(prefix string) connectors.Option {
	return connectors.Option{Name: prefix, Check: func(value string) error {
		if !httpguts.ValidHeaderFieldValue(value) {
			return errors.New("a header's value can't have line breaks or control characters")
		}
		return nil
	}}
}

// CheckHeaders says which of the options can't be a header, if one can't.
func CheckHeaders(options connectors.Options, prefix string) error {
	for _, option := range slices.Sorted(maps.Keys(options)) {
		switch name, is := strings.CutPrefix(option, prefix); {
		case is && !httpguts.ValidHeaderFieldName(name):
			return fmt.Errorf("'%s' must end in a header's name, such as X-Api-Key", option)
		case is && strings.EqualFold(name, "Host"): // the client would ignore it
			return fmt.Errorf("the header Host comes from the URL; remove '%s'", option)
		}
	}
	return nil
}

// SetHeaders adds those of the options to a request.
func SetHeaders(request *http.Request, options connectors.Options, prefix string) {
	for option, value := range options {
		if name, is := strings.CutPrefix(option, prefix); is {
			request.Header.Set(name, value)
		}
	}
}

// ParseCodes reads a list of status codes.
func ParseCodes(value string) (codes []int, err error) {
	for text := range strings.FieldsFuncSeq(value, func(r rune) bool { return r == ',' || r == ' ' }) {
		code, err := strconv.Atoi(text)
		if err != nil || code < 300 || code > 599 {
			return nil, errors.New("expected status codes from 300 to 599, such as '404, 410'")
		}
		codes = append(codes, code)
	}
	return codes, nil
}
