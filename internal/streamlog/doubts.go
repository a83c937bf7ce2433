package streamlog

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// A server tells whether it syncs only in its monitoring data, which it serves on an HTTP port and
// to the system account. That account can export this one request to ours.
const (
	reportSubject = "$SYS.REQ.SERVER.PING.VARZ"
	reportTimeout = 2 * time.Second
	reportBytes   = 1 << 20
)

// report is the part of a server's monitoring data that matters here.
type report struct {
	Name      string `json:"server_name"`
	JetStream struct {
		Config *struct {
			SyncAlways   bool          `json:"sync_always"`
			SyncInterval time.Duration `json:"sync_interval"`
		}
	}
}

// Doubts says why what is acknowledged in the streams opened so far might yet be lost, each time with
// the way out. It is empty when all is verified. It takes some seconds if a server is down.
func (j *JetStream) Doubts(ctx context.Context) []string {
	if !j.Shared() {
		return nil
	}
	doubts, servers := j.doubtStreams(ctx)
	reports, failures := j.fetchReports(ctx)
	j.requestReports(ctx, servers, reports)
	var unknown []string
	for _, name := range servers {
		if config := reports[name].JetStream.Config; config == nil {
			unknown = append(unknown, name)
		} else if !config.SyncAlways {
			doubts = append(doubts, fmt.Sprintf("the NATS server %s acknowledges without fsync, so a power cut can lose up to %v of "+
				"confirmed data: set sync_interval: always in its jetstream block, and restart it", name, config.SyncInterval))
		}
	}
	if len(unknown) > 0 {
		advice := "set sync_interval: always on each, and let it be verified: give their monitoring ports as --nats-monitor, or import " +
			reportSubject + " into the account, as docs/jetstream.md shows"
		if len(reports)+len(failures) > 0 {
			advice = strings.Join(append(failures, "check that each runs, and is in --nats-monitor if that is used"), "; ")
		}
		doubts = append(doubts, fmt.Sprintf("it is not verified that NATS syncs before it acknowledges, on %s: %s", strings.Join(unknown, ", "), advice))
	}
	return doubts
}

// doubtStreams also returns the servers that hold the streams.
func (j *JetStream) doubtStreams(ctx context.Context) (doubts, servers []string) {
	affected := map[string][]string{}
	for _, opened := range j.opened.Range {
		s := opened.(*natsStream) //nolint:forcetypeassert // Nothing else is stored.
		info, err := s.describe(ctx, quickly, nil)
		if err != nil {
			return []string{"it is not verified that JetStream keeps what it acknowledges: " + err.Error()}, nil
		}
		for doubt, holds := range map[string]bool{
			"%s: fewer than three replicas, so the loss of one server can lose data: use a cluster of three, " +
				"and run nats stream edit --replicas 3 on each stream": info.Config.Replicas < replicas,
			"%s: asynchronous persistence, which acknowledges before writing: back up, delete the streams, and restore": info.Config.PersistMode == jetstream.AsyncPersistMode,
			"%s: stored in memory only: back up, delete the streams, and restore":                                       info.Config.Storage != jetstream.FileStorage,
		} {
			if holds {
				affected[doubt] = append(affected[doubt], s.name)
			}
		}
		if info.Cluster != nil && info.Cluster.Leader != "" {
			servers = append(servers, info.Cluster.Leader)
			for _, replica := range info.Cluster.Replicas {
				servers = append(servers, replica.Name)
			}
		}
	}
	for _, doubt := range slices.Sorted(maps.Keys(affected)) {
		slices.Sort(affected[doubt])
		doubts = append(doubts, fmt.Sprintf(doubt, "JetStream's "+strings.Join(affected[doubt], ", ")))
	}
	if len(servers) == 0 {
		servers = []string{j.conn.ConnectedServerName()}
	}
	slices.Sort(servers)
	return doubts, slices.Compact(servers)
}

// requestReports adds those of the servers' reports that are missing, if the account may ask for them.
func (j *JetStream) requestReports(ctx context.Context, servers []string, reports map[string]report) {
	ctx, cancel := context.WithTimeout(ctx, reportTimeout)
	defer cancel()
	missing := func(name string) bool { return reports[name].Name == "" }
	if !slices.ContainsFunc(servers, missing) {
		return
	}
	inbox, err := j.conn.SubscribeSync(j.conn.NewInbox())
	if err != nil {
		return
	}
	defer func() { _ = inbox.Unsubscribe() }() // it fails only once the connection is closed
	for err = j.conn.PublishRequest(reportSubject, inbox.Subject, nil); err == nil && slices.ContainsFunc(servers, missing); {
		var reply *nats.Msg
		var answer struct{ Data report }
		if reply, err = inbox.NextMsgWithContext(ctx); err == nil && json.Unmarshal(reply.Data, &answer) == nil && answer.Data.Name != "" {
			reports[answer.Data.Name] = answer.Data
		}
	}
}

// fetchReports asks the monitoring ports.
func (j *JetStream) fetchReports(ctx context.Context) (reports map[string]report, failures []string) {
	reports = map[string]report{}
	for _, monitor := range j.monitors {
		if r, err := fetchReport(ctx, j.monitorClient, monitor); err != nil {
			failures = append(failures, err.Error())
		} else {
			reports[r.Name] = r
		}
	}
	return reports, failures
}

func fetchReport(ctx context.Context, client *http.Client, monitor string) (r report, _ error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, monitor+"/varz", nil)
	if err != nil {
		return r, errors.New("a URL in --nats-monitor is malformed")
	}
	response, err := client.Do(request)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		err = failed.Err // the URL may hold a secret
	}
	if err != nil {
		return r, fmt.Errorf("%s: %w", request.URL.Host, err)
	}
	defer func() { _ = response.Body.Close() }()
	if json.NewDecoder(io.LimitReader(response.Body, reportBytes)).Decode(&r) != nil || r.Name == "" {
		return r, fmt.Errorf("%s answers %s, but not as a NATS monitoring port", request.URL.Host, response.Status)
	}
	return r, nil
}

// newMonitorClient trusts the same authorities as the connection to NATS.
func newMonitorClient(roots nats.RootCAsHandler) (*http.Client, error) {
	security := &tls.Config{MinVersion: tls.VersionTLS12}
	var err error
	if roots != nil {
		security.RootCAs, err = roots()
	}
	return &http.Client{Timeout: reportTimeout, Transport: &http.Transport{TLSClientConfig: security, DisableKeepAlives: true}}, err
}
