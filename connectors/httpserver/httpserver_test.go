package httpserver

import (
	"bytes"
	"compress/gzip"
	"context"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/connectors/connectortest"
	"github.com/blinklist/blinklist/internal/mqtttest"
	"github.com/blinklist/blinklist/internal/wake"
)

var patient = waits{taken: time.Minute, durable: time.Minute}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// post takes headers as pairs of name and value, and returns the status, the answer's headers and its body.
func post(ctx context.Context, client *http.Client, url, body string, headers ...string) string {
	request, _ := http.NewRequestWithContext(ctx, http.MethodPost, url, strings.NewReader(body))
	request.Header.Set("Authorization", "Bearer s3cret")
	for pair := range slices.Chunk(headers, 2) {
		request.Header.Set(pair[0], pair[1])
	}
	response, err := client.Do(request)
	if err != nil {
		return err.Error()
	}
	defer func() { _ = response.Body.Close() }()
	text, _ := io.ReadAll(response.Body)
	return fmt.Sprint(response.StatusCode, " ", response.Header, " ", string(text))
}

func TestSuite(t *testing.T) {
	connectortest.TestSource(t, Connector().Source, func(t *testing.T) connectortest.Sender {
		address, queue := mqtttest.FreeAddress(t), make(chan string, 1000)
		var sending sync.WaitGroup
		t.Cleanup(func() { close(queue); sending.Wait() })
		sending.Go(func() {
			client, n := &http.Client{Transport: &http.Transport{}}, 0
			defer client.CloseIdleConnections()
			for payload := range queue {
				for n++; ; {
					answer := post(t.Context(), client, "http://"+address+"/in", payload, "Idempotency-Key", fmt.Sprint(n))
					if strings.HasPrefix(answer, "204") || strings.HasPrefix(answer, "413") || !wake.After(t.Context(), 10*time.Millisecond) {
						break
					}
				}
			}
		})
		return connectortest.Sender{
			Config: connectors.Config{Options: connectors.Options{"listen": address, "token": "s3cret"}}, Lazy: true,
			Send: func(payloads ...string) {
				for _, payload := range payloads {
					queue <- payload
				}
			},
		}
	})
}

// site is one port, with tables whose events a test handles.
type site struct {
	t       *testing.T
	ports   *ports
	address string
	url     string
	client  *http.Client
	waits   waits
}

func newSite(t *testing.T) *site {
	address, client := mqtttest.FreeAddress(t), &http.Client{Transport: &http.Transport{}}
	t.Cleanup(client.CloseIdleConnections)
	return &site{t, &ports{open: map[string]*port{}}, address, "http://" + address, client, patient}
}

type testTable struct {
	// status has nil for each Subscribed, and the error of each Disconnected.
	status chan error
	stop   func()

	mutex    sync.Mutex
	messages []string
	state    []byte
}

func acknowledge(e connectors.Event) {
	if e.Ack != nil {
		e.Ack()
	}
}

func (s *site) launch(options connectors.Options, state []byte, received func(connectors.Event)) *testTable {
	all := connectors.Options{"listen": s.address, "token": "s3cret"}
	maps.Copy(all, options)
	source, err := newSource(s.ports, connectors.Config{Options: all, State: state}, s.waits)
	must(s.t, err)
	ctx, cancel := context.WithCancel(s.t.Context())
	var running sync.WaitGroup
	table := &testTable{status: make(chan error, 100), state: state, stop: func() {
		cancel()
		running.Wait()
		s.client.CloseIdleConnections() // or the next POST may go out on one that the server has closed
	}}
	running.Go(func() {
		source.Run(ctx, func(e connectors.Event) {
			if e.Kind != connectors.Received {
				table.status <- e.Err
				return
			}
			table.mutex.Lock()
			for _, m := range e.Messages {
				table.messages = append(table.messages, fmt.Sprintf("%s %.9s", m.Topic, m.Payload))
			}
			if e.State != nil && !e.Appends {
				table.state = nil
			}
			table.state = append(table.state, e.State...)
			table.mutex.Unlock()
			received(e)
		})
	})
	s.t.Cleanup(table.stop)
	return table
}

func (s *site) start(options connectors.Options, state []byte, received func(connectors.Event)) *testTable {
	table := s.launch(options, state, received)
	must(s.t, <-table.status)
	return table
}

func (s *site) post(path, body string, headers ...string) string {
	return post(s.t.Context(), s.client, s.url+path, body, headers...)
}

func (s *site) want(answer string, parts ...string) {
	s.t.Helper()
	for _, part := range parts {
		if !strings.HasPrefix(answer, parts[0]) || !strings.Contains(answer, part) || strings.Contains(answer, "s3cret") {
			s.t.Fatalf("got %s, want %q", answer, parts)
		}
	}
}

func (s *site) wantMessages(table *testTable, want ...string) {
	s.t.Helper()
	if table.stop(); !slices.Equal(table.messages, want) {
		s.t.Fatalf("got the messages %q, want %q", table.messages, want)
	}
}

func packed(text string) string {
	var buffer bytes.Buffer
	w := gzip.NewWriter(&buffer)
	_, _ = io.WriteString(w, text)
	_ = w.Close()
	return buffer.String()
}

func TestRequests(t *testing.T) {
	s := newSite(t)
	table := s.start(connectors.Options{"path": "/in/", "username": "me", "password": "s3cret"}, nil, acknowledge)
	s.want(s.post("/in", "1"), "204")
	s.want(s.post("/in/a%20b?c=d", "2", "Authorization", "Basic bWU6czNjcmV0"), "204")
	s.want(s.post("/in/z", packed("3"), "Content-Encoding", "gzip", "Authorization", "token s3cret"), "204")
	s.want(s.post("/in/big", packed(strings.Repeat("4", 8<<20)), "Content-Encoding", "gzip"), "413", "262144 bytes")
	for _, wrong := range []string{"", "Bearer", "Bearer s3cre", "s3cret", "Basic Og==", "Basic eW91OnMzY3JldA=="} {
		s.want(s.post("/in", "5", "Authorization", wrong), "401", "Bearer Basic realm")
	}
	s.want(s.post("/inn", "5"), "404")
	s.want(s.post("/in", ""), "400", "empty")
	s.want(s.post("/in/%ff", "5"), "400", "UTF-8")
	s.want(s.post("/in", "not packed at all", "Content-Encoding", "gzip"), "400", "gzip")
	s.want(s.post("/in", packed("5")[:15], "Content-Encoding", "gzip"), "400", "unexpected EOF")
	s.want(s.post("/in", "5", "Content-Encoding", "br"), "415")
	s.want(s.post("/in", "5", "X-Long", strings.Repeat("x", 2*maxHeaderBytes)), "431")
	for request, status := range map[string]string{"GET /in": "405", "POST /in": "400"} { // the body is cut short
		conn, err := net.Dial("tcp", s.address)
		must(t, err)
		_, _ = fmt.Fprintf(conn, "%s HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer s3cret\r\nContent-Length: 9\r\n\r\n5", request)
		must(t, conn.(*net.TCPConn).CloseWrite())
		answer, _ := io.ReadAll(conn)
		must(t, conn.Close())
		s.want(string(answer), "HTTP/1.1 "+status)
	}
	s.wantMessages(table, "/in 1", "/in/a b 2", "/in/z 3", "/in/big 444444444")
}

func TestRepeatCountsOnceAcrossRestarts(t *testing.T) {
	s := newSite(t)
	table := s.start(nil, nil, acknowledge)
	s.want(s.post("/a", "1", "Idempotency-Key", "k"), "204")
	s.want(s.post("/a", "1", "Idempotency-Key", "k"), "204", "Idempotent-Replayed")
	s.want(s.post("/b", "1", "Idempotency-Key", "k"), "204")
	s.wantMessages(table, "/a 1", "/b 1")

	table = s.start(nil, table.state, acknowledge)
	s.want(s.post("/b", "1", "Idempotency-Key", "k"), "204", "Idempotent-Replayed")
	s.want(s.post("/a", "2", "Idempotency-Key", "k"), "422", "another body")
	s.want(s.post("/a", "3"), "204")
	s.want(s.post("/a", "3"), "204")
	s.wantMessages(table, "/a 3", "/a 3")
}

func TestKeysAreBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for pause, least := range map[time.Duration]int{0: maxKeys, 100 * time.Millisecond: 6000, time.Hour: keptKeys} {
			var k, restored keys
			var state []byte
			k.restore(nil)
			for n := range uint64(3 * least) {
				time.Sleep(pause)
				k.add(key{name: n + 1})
				change, appends := k.change()
				if !appends {
					state = nil
				}
				state = append(state, change...)
			}
			restored.restore(state)
			if n := len(restored.bodies); n < least || n > least*4/3+1 || !maps.Equal(restored.bodies, k.bodies) {
				t.Errorf("with a request every %v, %d keys are stored and %d known; want %d or a third more", pause, n, len(k.bodies), least)
			}
		}
	})
}

func TestAnswersWaitForACommitThatTheyShare(t *testing.T) {
	s, acks, answers := newSite(t), make(chan connectors.Event, 2), make(chan string, 20)
	s.start(nil, nil, func(e connectors.Event) {
		if e.Ack != nil {
			acks <- e
		}
	})
	go func() { answers <- s.post("/", "first") }()
	first, in := <-acks, s.ports.open[s.address].tables[0]
	const fit = maxHeldBytes/connectors.MaxPayloadBytes - 1
	for range fit {
		go func() { answers <- s.post("/", strings.Repeat("x", connectors.MaxPayloadBytes)) }()
	}
	for waiting := 0; waiting < fit && wake.After(t.Context(), time.Millisecond); {
		in.mutex.Lock()
		waiting = len(in.waiting)
		in.mutex.Unlock()
	}
	s.want(s.post("/", strings.Repeat("x", connectors.MaxPayloadBytes)), "429", "Retry-After")
	if len(answers) > 0 {
		t.Fatalf("%s came before the commit", <-answers)
	}
	first.Ack()
	s.want(<-answers, "204")
	second := <-acks
	if len(second.Messages) != fit || !second.Full {
		t.Fatalf("the second commit has %d messages, want %d", len(second.Messages), fit)
	}
	second.Ack()
	for range fit {
		s.want(<-answers, "204")
	}
}

func TestStalledGatewaySaysWhetherItMayHaveTheMessage(t *testing.T) {
	s, goOn := newSite(t), make(chan struct{})
	s.waits = waits{taken: 10 * time.Millisecond}
	table := s.start(nil, nil, func(connectors.Event) {
		select {
		case <-goOn:
		case <-t.Context().Done():
		}
	})
	s.want(s.post("/", "refused"), "503", "Retry-After", "not stored")
	close(goOn)
	s.wantMessages(table)

	s.waits = patient
	taken, answer := make(chan struct{}), make(chan string)
	table = s.start(nil, nil, func(e connectors.Event) {
		if e.Ack != nil {
			close(taken)
		}
	})
	go func() { answer <- s.post("/", "unsure") }()
	select {
	case <-taken:
	case early := <-answer:
		t.Fatal(early)
	}
	table.stop()
	s.want(<-answer, "504", "Retry-After", "may or may not")
}

func TestTablesShareAPort(t *testing.T) {
	s := newSite(t)
	s.waits.settled = time.Minute
	air := s.start(connectors.Options{"path": "/air"}, nil, acknowledge)
	s.want(s.post("/water", "0"), "503", "starting")
	water := s.start(connectors.Options{"path": "/water", "token": "other"}, nil, acknowledge)
	s.want(s.post("/air/1", "1"), "204")
	s.want(s.post("/water", "2"), "401")
	for words, options := range map[string]connectors.Options{
		"another table takes the paths below /air/": {"path": "/air/1"},
		"another table takes the paths below":       {},
		"another table listens":                     {"path": "/soil", "tls.cert-file": "a", "tls.key-file": "b"},
	} {
		refused := s.launch(options, nil, acknowledge)
		s.want(fmt.Sprint(<-refused.status), words)
		refused.stop()
	}
	s.wantMessages(air, "/air/1 1")
	s.want(s.post("/water", "3", "Authorization", "Bearer other"), "204")
	s.wantMessages(water, "/water 3")

	other, err := net.Listen("tcp", s.address)
	must(t, err)
	air = s.launch(nil, nil, acknowledge)
	s.want(fmt.Sprint(<-air.status), "listen", "set 'listen' to a free port")
	must(t, other.Close())
	for <-air.status != nil {
	}
	s.want(s.post("/", "4"), "204")
}

func TestTLS(t *testing.T) {
	s, model := newSite(t), httptest.NewTLSServer(nil)
	defer model.Close()
	key, err := x509.MarshalPKCS8PrivateKey(model.TLS.Certificates[0].PrivateKey)
	must(t, err)
	file := filepath.Join(t.TempDir(), "server.pem")
	table := s.launch(connectors.Options{"tls.cert-file": file, "tls.key-file": file}, nil, acknowledge)
	s.want(fmt.Sprint(<-table.status), "options 'tls.cert-file'", "no such file")
	table.stop()

	must(t, os.WriteFile(file, slices.Concat(
		pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: model.Certificate().Raw}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})), 0o600))
	table = s.start(connectors.Options{"tls.cert-file": file, "tls.key-file": file}, nil, acknowledge)
	s.want(s.post("/", "plain"), "400", "HTTPS")
	s.url, s.client = "https://"+s.address, model.Client()
	s.want(s.post("/", "secure"), "204")
	s.wantMessages(table, "/ secure")
}

func TestAddressIsLoopbackUnlessItSaysOtherwise(t *testing.T) {
	for value, want := range map[string]string{
		"8080": "127.0.0.1:8080", ":8080": "127.0.0.1:8080", "localhost:080": "127.0.0.1:80", "0.0.0.0:80": "0.0.0.0:80", "[::]:80": "[::]:80",
		"": "", "0": "", "65536": "", "host": "", "http://host:80": "",
	} {
		if got, err := parseAddress(value); got != want || (err == nil) != (want != "") {
			t.Errorf("%q gives %q, %v", value, got, err)
		}
	}
}

// exchange sends a request's bytes, and returns the start of the answer.
func (s *site) exchange(request string) string {
	conn, err := net.Dial("tcp", s.address)
	must(s.t, err)
	defer func() { _ = conn.Close() }()
	_, err = io.WriteString(conn, request)
	must(s.t, err)
	answer := make([]byte, 1024)
	n, err := conn.Read(answer)
	must(s.t, err)
	return string(answer[:n])
}

func TestStrangerCannotKeepAConnection(t *testing.T) {
	s := newSite(t)
	s.start(nil, nil, acknowledge)
	s.want(s.exchange("OPTIONS * HTTP/1.1\r\nHost: x\r\n\r\n"), "HTTP/1.1 404", "Connection: close")
}

func TestHeaderLinesAreBounded(t *testing.T) {
	s := newSite(t)
	s.start(nil, nil, acknowledge)
	for range 2 { // on one connection
		s.want(s.post("/", strings.Repeat("1\n", 20_000), "X-Long", strings.Repeat("x", maxHeaderBytes/2)), "204")
	}
	s.want(s.exchange("POST / HTTP/1.1\r\nHost: x\r\n"+strings.Repeat("a:\n", 2000)+"\r\n"), "HTTP/1.1 400")
}
