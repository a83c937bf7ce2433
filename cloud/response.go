package cloud

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"
)

const (
	maxRequestBytes = 2 << 20
	// A client that takes no piece of an answer for the route's stall is cut off, as it holds the rest in memory.
	pieceBytes   = 64 << 10
	defaultStall = 30 * time.Second
)

// requestError is the caller's mistake.
type requestError struct {
	status int
	error
}

func (e requestError) Unwrap() error { return e.error }

func refuse(status int, format string, args ...any) error {
	return requestError{status, fmt.Errorf(format, args...)}
}

func readRequest(w http.ResponseWriter, r *http.Request, into any) error {
	return readLargeRequest(w, r, maxRequestBytes, into)
}

func readLargeRequest(w http.ResponseWriter, r *http.Request, maxBytes int64, into any) error {
	decoder := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxBytes))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(into)
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return refuse(http.StatusRequestEntityTooLarge, "the request is over the limit of %d MiB", maxBytes>>20)
	} else if err != nil {
		return refuse(http.StatusBadRequest, "the request's body must be a JSON object, as docs/api.md describes: %w", err)
	}
	return nil
}

// reply sends value, unless there is an error to return.
func reply(w http.ResponseWriter, value any, err error) error {
	if err == nil {
		writeJSON(w, http.StatusOK, value)
	}
	return err
}

func statusOf(err error) int {
	if mistake, ok := errors.AsType[requestError](err); ok {
		return mistake.status
	}
	return http.StatusServiceUnavailable
}

func writeError(w http.ResponseWriter, err error) {
	if statusOf(err) == http.StatusUnauthorized {
		w.Header().Set("WWW-Authenticate", "Bearer")
	}
	writeJSON(w, statusOf(err), map[string]string{"error": err.Error()})
}

func writeJSON(w http.ResponseWriter, status int, value any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(value) // it fails only if the client has gone
}

// response bounds how long a client may stall, but not how long a route may take between two writes.
type response struct {
	http.ResponseWriter
	stall time.Duration
	begun bool
}

func (r *response) Unwrap() http.ResponseWriter { return r.ResponseWriter }

func (r *response) Write(data []byte) (written int, err error) {
	r.begun = true
	defer r.setDeadline(time.Time{})
	for piece := range slices.Chunk(data, pieceBytes) {
		r.setDeadline(time.Now().Add(r.stall))
		n, err := r.ResponseWriter.Write(piece)
		if written += n; err != nil {
			return written, err
		}
	}
	return written, nil
}

// FlushError is for http.ResponseController.
func (r *response) FlushError() error {
	r.setDeadline(time.Now().Add(r.stall))
	defer r.setDeadline(time.Time{})
	return http.NewResponseController(r.ResponseWriter).Flush()
}

func (r *response) setDeadline(at time.Time) {
	_ = http.NewResponseController(r.ResponseWriter).SetWriteDeadline(at) // a wrapped writer may have none
}

// end finishes a response, whose route has returned err.
func (r *response) end(err error) {
	switch {
	case err != nil && r.begun:
		_ = r.FlushError()          // what is written may say why
		panic(http.ErrAbortHandler) // so that no client takes the response for whole
	case err != nil:
		writeError(r, err)
	}
	r.setDeadline(time.Now().Add(r.stall)) // for what is still buffered; the server clears it
}
