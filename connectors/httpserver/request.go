package httpserver

import (
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"os"
	"strings"
	"unicode/utf8"

	"github.com/blinklist/blinklist/connectors"
)

const (
	maxPathBytes = 1024
	// maxHeldBytes bounds the bodies of a table's unanswered requests.
	maxHeldBytes = 4 << 20
)

// refusal is an answer other than success.
type refusal struct {
	status int
	reason string
}

func (r *refusal) send(w http.ResponseWriter) {
	if r.status == http.StatusTooManyRequests || r.status >= http.StatusInternalServerError {
		w.Header().Set("Retry-After", "1")
	}
	http.Error(w, r.reason, r.status)
}

func (in *intake) serve(w http.ResponseWriter, r *http.Request) *refusal {
	switch path := r.URL.Path; {
	case !in.credentials.admit(r):
		in.credentials.challenge(w.Header())
		return &refusal{http.StatusUnauthorized, "the token or password is missing or wrong"}
	case r.Method != http.MethodPost && r.Method != http.MethodPut:
		w.Header().Set("Allow", "POST, PUT")
		return &refusal{http.StatusMethodNotAllowed, "send the message as the body of a POST"}
	case len(path) > maxPathBytes || !utf8.ValidString(path):
		return &refusal{http.StatusBadRequest, fmt.Sprintf("the path must be UTF-8, of at most %d bytes", maxPathBytes)}
	}
	body := &heldBody{intake: in}
	defer func() { in.heldBytes.Add(-body.bytes) }()
	message, refused := body.message(r)
	if refused != nil {
		return refused
	}
	sent := &request{Message: message, key: keyOf(r.URL.Path, r.Header.Get("Idempotency-Key"), message.Payload), durable: make(chan struct{})}
	switch refused := in.store(sent); {
	case refused != nil:
		return refused
	case sent.conflicts:
		return &refusal{http.StatusUnprocessableEntity, "this Idempotency-Key came before with another body; give each message a key of its own"}
	case message.Size > connectors.MaxPayloadBytes: // it was stored for the rejects
		return &refusal{http.StatusRequestEntityTooLarge, fmt.Sprintf("a body may have %d bytes, once unpacked; send it in parts", connectors.MaxPayloadBytes)}
	case sent.repeated:
		w.Header().Set("Idempotent-Replayed", "true")
	}
	w.WriteHeader(http.StatusNoContent)
	return nil
}

// heldBody counts what has been read of a body among its table's heldBytes.
type heldBody struct {
	intake *intake
	from   io.Reader
	bytes  int64
}

var errCrowded = errors.New("too many bytes are waiting to be stored; try again, with fewer requests at a time")

func (b *heldBody) Read(into []byte) (int, error) {
	n, err := b.from.Read(into)
	if b.bytes += int64(n); b.intake.heldBytes.Add(int64(n)) > maxHeldBytes {
		return n, errCrowded
	}
	return n, err
}

// message reads no further than it takes to see that a body is too large.
func (b *heldBody) message(r *http.Request) (m connectors.Message, _ *refusal) {
	var err error
	switch strings.ToLower(r.Header.Get("Content-Encoding")) {
	case "", "identity":
		b.from, m.Size = r.Body, int(min(r.ContentLength, math.MaxInt32))
	case "gzip", "x-gzip":
		b.from, err = gzip.NewReader(r.Body)
	default:
		return m, &refusal{http.StatusUnsupportedMediaType, "the Content-Encoding must be gzip, or absent"}
	}
	if err == nil {
		m.Payload, err = io.ReadAll(io.LimitReader(b, connectors.MaxPayloadBytes+1))
	}
	switch {
	case errors.Is(err, errCrowded):
		return m, &refusal{http.StatusTooManyRequests, err.Error()}
	case errors.Is(err, os.ErrDeadlineExceeded):
		return m, &refusal{http.StatusRequestTimeout, fmt.Sprintf("a request must arrive within %v", requestTimeout)}
	case err != nil:
		return m, &refusal{http.StatusBadRequest, "the body can't be read: " + err.Error()}
	case len(m.Payload) == 0:
		return m, &refusal{http.StatusBadRequest, "the body is empty; send the message in it, and not in the URL"}
	}
	m.Topic, m.Size = []byte(r.URL.Path), max(m.Size, len(m.Payload))
	m.Payload = m.Payload[:min(len(m.Payload), connectors.MaxPayloadBytes)]
	return m, nil
}
