package webhook

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"time"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/connectors/internal/certs"
	"github.com/blinklist/blinklist/connectors/internal/web"
	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/wake"
)

const (
	requestTimeout = 30 * time.Second
	// maxPause bounds a Retry-After, within the time that a write may take.
	maxPause       = 2 * time.Minute
	maxAnswerBytes = 64 << 10
)

type sink struct {
	config    connectors.Config
	url       *url.URL
	files     certs.Files
	batchRows int
	arrays    bool
	refusals  []int

	// client is nil until it is needed, and after a failure, so that renewed certificates are read.
	client *http.Client
	// done is the Number of a write's last row that needs no further try, so a flaky service still gets to the end of it.
	done      int64
	notBefore time.Time
}

func (s *sink) Write(ctx context.Context, rows []connectors.Row) (refused []connectors.Refusal, err error) {
	if !wake.After(ctx, time.Until(s.notBefore)) {
		return nil, context.Cause(ctx)
	}
	for start := 0; start < len(rows) && err == nil; start += s.batchRows {
		refused, err = s.deliver(ctx, rows, start, min(start+s.batchRows, len(rows)), refused)
	}
	if err != nil {
		_ = s.Close()
	} else {
		s.done = 0 // the next rows may be another INSERT's, with lower numbers
	}
	return refused, err
}

// deliver halves a batch that is refused, until it has found the rows at fault.
func (s *sink) deliver(ctx context.Context, rows []connectors.Row, start, end int, refused []connectors.Refusal) (_ []connectors.Refusal, err error) {
	if rows[end-1].Number <= s.done {
		return refused, nil
	}
	var reason string
	halve := rows[start].Number <= s.done // an earlier try has begun to
	if !halve {
		reason, err = s.post(ctx, rows[start:end])
	}
	switch middle := (start + end) / 2; {
	case err != nil:
		return refused, err
	case halve || reason != "" && end-start > 1:
		if refused, err = s.deliver(ctx, rows, start, middle, refused); err != nil {
			return refused, err
		}
		return s.deliver(ctx, rows, middle, end, refused)
	case reason != "":
		refused = append(refused, connectors.Refusal{Row: start, Reason: reason})
	}
	s.done = rows[end-1].Number
	return refused, nil
}

// post returns the reason if the service refuses the rows for good.
func (s *sink) post(ctx context.Context, rows []connectors.Row) (reason string, err error) {
	if s.client == nil {
		security, err := s.files.Load(s.config, s.url.Hostname())
		if err != nil {
			return "", err
		}
		s.client = web.NewClient(s.config, security)
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	request, err := s.newRequest(ctx, rows)
	if err != nil {
		return "", web.WithoutURL(err)
	}
	response, err := s.client.Do(request)
	if err != nil {
		return "", fmt.Errorf("posting to %s: %w", request.URL.Host, web.WithoutURL(err))
	}
	defer func() { _ = response.Body.Close() }()
	body, _ := io.ReadAll(io.LimitReader(response.Body, maxAnswerBytes)) // the status is the answer
	code := response.StatusCode
	answer := fmt.Sprintf("%s answered %d %s", request.URL.Host, code, http.StatusText(code))
	switch {
	case code/100 == 2:
		return "", nil
	case slices.Contains(s.refusals, code):
		return answer + ": " + column.Quote(bytes.TrimSpace(body)), nil
	case code/100 == 3:
		return "", fmt.Errorf("%s, and no redirect is followed: set 'url' to where it leads", answer)
	case code/100 == 5 || code == http.StatusTooManyRequests:
		s.notBefore = time.Now().Add(min(retryAfter(response), maxPause))
		return "", errors.New(answer)
	default:
		return "", fmt.Errorf("%s; check 'url' and the headers or, if that means a bad row, add it to '%s'", answer, refusalOption)
	}
}

func retryAfter(response *http.Response) time.Duration {
	value := response.Header.Get("Retry-After")
	if at, err := http.ParseTime(value); err == nil {
		return time.Until(at)
	}
	seconds, _ := strconv.ParseUint(value, 10, 31)
	return time.Duration(seconds) * time.Second
}

func (s *sink) newRequest(ctx context.Context, rows []connectors.Row) (*http.Request, error) {
	body, key := rows[0].Payload, rows[0].ID
	if s.arrays {
		body = []byte{'['}
		ids := sha256.New()
		for _, row := range rows {
			body = append(append(body, row.Payload...), ',')
			ids.Write([]byte(row.ID + " "))
		}
		body[len(body)-1], key = ']', hex.EncodeToString(ids.Sum(nil)[:16])
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, s.url.String(), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Idempotency-Key", key)
	if secret := s.config.Options[secretOption]; secret != "" {
		signature := hmac.New(sha256.New, []byte(secret))
		signature.Write(body)
		request.Header.Set("Blinklist-Signature", "sha256="+hex.EncodeToString(signature.Sum(nil)))
	}
	web.SetHeaders(request, s.config.Options, headerPrefix)
	return request, nil
}

func (s *sink) Close() error {
	if s.client != nil {
		s.client.CloseIdleConnections()
		s.client = nil
	}
	return nil
}
