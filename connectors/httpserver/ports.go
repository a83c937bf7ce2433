package httpserver

import (
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/net/netutil"
)

const (
	maxConnections = 256
	maxHeaderBytes = 16 << 10

	headerTimeout, requestTimeout = 10 * time.Second, 30 * time.Second
	idleTimeout                   = 2 * time.Minute
	// lastAnswersTimeout is how long a port that closes waits for its answers to leave.
	lastAnswersTimeout = time.Second
)

// ports are those that a program listens on, by address.
type ports struct {
	mutex sync.Mutex
	open  map[string]*port
}

// port is one server, with the tables that it serves. Their paths never overlap, so that where a
// request goes doesn't depend on which tables have started.
type port struct {
	server      *http.Server
	security    keyPair
	connections atomic.Int32
	// ended is closed once the server has, with err.
	ended chan struct{}
	err   error

	mutex     sync.Mutex
	tables    []*intake
	settledAt time.Time
}

func (all *ports) join(in *intake) (p *port, err error) {
	all.mutex.Lock()
	defer all.mutex.Unlock()
	if p = all.open[in.address]; p == nil {
		if p, err = openPort(in); err == nil {
			all.open[in.address] = p
		}
		return p, err
	}
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.security != in.security {
		return nil, fmt.Errorf("another table listens on %s with other 'tls.' options; give both the same, or choose another port", in.address)
	}
	for _, other := range p.tables {
		if strings.HasPrefix(in.prefix, other.prefix) || strings.HasPrefix(other.prefix, in.prefix) {
			return nil, fmt.Errorf("another table takes the paths below %s on %s; give each a 'path' that is not below the other's", other.prefix, in.address)
		}
	}
	p.tables, p.settledAt = append(p.tables, in), time.Now().Add(in.waits.settled)
	return p, nil
}

// leave frees the port, if no other table has it, before it returns.
func (all *ports) leave(p *port, in *intake) {
	all.mutex.Lock()
	defer all.mutex.Unlock()
	p.mutex.Lock()
	p.tables, p.settledAt = slices.DeleteFunc(p.tables, func(t *intake) bool { return t == in }), time.Now().Add(in.waits.settled)
	unused := len(p.tables) == 0
	if p.mutex.Unlock(); !unused {
		return
	}
	delete(all.open, in.address)
	ctx, cancel := context.WithTimeout(context.Background(), lastAnswersTimeout)
	defer cancel()
	if p.server.Shutdown(ctx) != nil {
		_ = p.server.Close() // these senders have had no answer, and try again
	}
	<-p.ended
}

func openPort(first *intake) (*port, error) {
	security, err := first.security.load(first.means, first.log)
	if err != nil {
		return nil, err
	}
	listener, err := first.means.Listen(first.address)
	if err != nil {
		return nil, fmt.Errorf("%w; set 'listen' to a free port, at an address of this machine", err)
	}
	if listener = netutil.LimitListener(listener, maxConnections); security != nil {
		listener = tls.NewListener(listener, security)
	}
	p := &port{security: first.security, ended: make(chan struct{}), tables: []*intake{first}, settledAt: time.Now().Add(first.waits.settled)}
	p.server = &http.Server{
		Handler: p, ConnState: p.track, MaxHeaderBytes: maxHeaderBytes,
		DisableGeneralOptionsHandler: true, // it would keep a stranger's connection open
		ReadHeaderTimeout:            headerTimeout, ReadTimeout: requestTimeout, WriteTimeout: 2 * requestTimeout, IdleTimeout: idleTimeout,
		ErrorLog: slog.NewLogLogger(first.log.Handler(), slog.LevelDebug), // anyone could fill the log with failed handshakes
	}
	go func() {
		defer close(p.ended)
		p.err = p.server.Serve(boundedListener{listener})
	}()
	return p, nil
}

func (p *port) track(conn net.Conn, state http.ConnState) {
	switch state {
	case http.StateNew:
		p.connections.Add(1)
	case http.StateActive, http.StateIdle:
		c := conn.(*boundedConn)
		c.inBody, c.lines = state == http.StateActive, 0
	case http.StateClosed:
		p.connections.Add(-1)
	default:
	}
}

func (p *port) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if p.connections.Load() > maxConnections*3/4 {
		w.Header().Set("Connection", "close") // idle connections must not keep other senders out
	}
	table, refused := p.tableOf(r.URL.Path + "/")
	if refused == nil {
		refused = table.serve(w, r)
	}
	if refused != nil {
		if refused.status == http.StatusUnauthorized || refused.status == http.StatusNotFound {
			w.Header().Set("Connection", "close") // nor must strangers
		}
		refused.send(w)
	}
}

func (p *port) tableOf(path string) (*intake, *refusal) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	for _, table := range p.tables {
		if strings.HasPrefix(path, table.prefix) {
			return table, nil
		}
	}
	if time.Now().Before(p.settledAt) { // a sender would take a 404 for final
		return nil, &refusal{http.StatusServiceUnavailable, "no table has this path yet, as tables are starting or stopping; try again"}
	}
	return nil, &refusal{http.StatusNotFound, "no table has this path; see the 'path' option in the job"}
}
