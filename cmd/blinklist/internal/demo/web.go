package demo

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"

	"github.com/blinklist/blinklist/internal/monitor"
)

// serve starts the cloud's API and dashboard, with the links' switches beside them.
func (f *fleet) serve(ctx context.Context, address string) error {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return fmt.Errorf("the dashboard can't listen: %w; give another address with --http", err)
	}
	f.url = "http://" + listener.Addr().String() + "/"
	api, mux := f.Cloud.Handler(), http.NewServeMux()
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Blinklist-Demo", "true") // so the page knows that there are switches
		api.ServeHTTP(w, r)
	})
	mux.HandleFunc("GET /demo/links", f.guarded(f.serveLinks))
	mux.HandleFunc("PUT /demo/links/{gateway}", f.guarded(f.serveSwitch))
	f.AtStop(monitor.Serve(listener, mux))

	f.token, err = f.newToken(ctx, "demo")
	return err
}

// signedInURL has the token in its fragment, which browsers never send.
func (f *fleet) signedInURL() string { return f.url + "#token=" + f.token }

// newToken returns a read-only one.
func (f *fleet) newToken(ctx context.Context, name string) (string, error) {
	var made struct{ Token, Error string }
	status, err := f.call(ctx, "Bearer "+f.adminToken, "POST", "tokens", map[string]string{"name": name}, &made)
	if err == nil && status != http.StatusOK {
		err = errors.New(made.Error)
	}
	return made.Token, err
}

func (f *fleet) call(ctx context.Context, authorization, method, route string, body, answer any) (status int, err error) {
	data, err := json.Marshal(body)
	if err != nil {
		return 0, err
	}
	request, err := http.NewRequestWithContext(ctx, method, f.url+"api/v1/"+route, bytes.NewReader(data))
	if err != nil {
		return 0, err
	}
	request.Header.Set("Authorization", authorization)
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request) // and no proxy
	if err != nil {
		return 0, err
	}
	defer func() { _ = response.Body.Close() }()
	return response.StatusCode, json.NewDecoder(response.Body).Decode(answer)
}

// guarded lets in whomever the cloud does.
func (f *fleet) guarded(serve http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var who struct{ Error string }
		switch status, err := f.call(r.Context(), r.Header.Get("Authorization"), "GET", "whoami", nil, &who); {
		case err != nil:
			refuse(w, http.StatusServiceUnavailable, err.Error())
		case status != http.StatusOK:
			refuse(w, status, who.Error)
		default:
			serve(w, r)
		}
	}
}

type linkState struct {
	Gateway string `json:"gateway"`
	Up      *bool  `json:"up"`
}

func (f *fleet) serveLinks(w http.ResponseWriter, _ *http.Request) {
	var states []linkState
	for i, site := range sites {
		states = append(states, linkState{site.name, new(f.links[i].Up())})
	}
	answer(w, http.StatusOK, states)
}

func (f *fleet) serveSwitch(w http.ResponseWriter, r *http.Request) {
	var wanted linkState
	i := slices.IndexFunc(sites[:], func(s site) bool { return s.name == r.PathValue("gateway") })
	switch err := json.NewDecoder(http.MaxBytesReader(w, r.Body, 1<<10)).Decode(&wanted); {
	case i < 0:
		refuse(w, http.StatusNotFound, "the demo has no such gateway; GET /demo/links lists them")
	case err != nil || wanted.Up == nil:
		refuse(w, http.StatusBadRequest, `the body must be {"up": true} or {"up": false}`)
	default:
		f.links[i].Set(*wanted.Up)
		f.serveLinks(w, r)
	}
}

func refuse(w http.ResponseWriter, status int, reason string) {
	answer(w, status, map[string]string{"error": reason})
}

func answer(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // it fails only if the client has gone
}
