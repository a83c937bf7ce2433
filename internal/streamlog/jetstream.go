package streamlog

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const replicas, namePrefix = 3, "BLINKLIST_"

// JetStream is a Log on NATS, embedded or external. It speaks JetStream's API itself, since the
// client library may read from any replica, and takes half a minute to miss a dead consumer.
type JetStream struct {
	embedded *server.Server
	conn     *nats.Conn
	// monitors are the URLs of the servers' monitoring ports.
	monitors      []string
	monitorClient *http.Client
	// opened has a *natsStream for each name.
	opened sync.Map
	// moved is when the connection last left a server that got nothing done.
	moved atomic.Pointer[time.Time]
}

// Shared implements Log.
func (j *JetStream) Shared() bool { return j.embedded == nil }

// Close disconnects, and stops an embedded server.
func (j *JetStream) Close() {
	j.conn.Close()
	if j.embedded != nil {
		j.embedded.Shutdown()
		j.embedded.WaitForShutdown()
	}
}

// Stream implements Log.
func (j *JetStream) Stream(ctx context.Context, name string) (Stream, error) {
	return j.StreamAfter(ctx, name, 0)
}

// StreamAfter implements Restorable.
func (j *JetStream) StreamAfter(ctx context.Context, name string, sequence uint64) (Stream, error) {
	s := &natsStream{log: j, name: namePrefix + strings.ToUpper(name), prefix: "blinklist." + name + "."}
	// The server remembers a message id only for as long as one Append may last.
	config := jetstream.StreamConfig{Name: s.name, Subjects: []string{s.prefix + "*"}, Storage: jetstream.FileStorage, Duplicates: patience}
	if config.AllowAtomicPublish = !j.Shared(); sequence > 0 {
		config.FirstSeq = sequence + 1
	}
	_, err := persist(ctx, j, quickly, func(ctx context.Context) (streamInfo, error) {
		info, err := s.askLeader(ctx, nil)
		if !refused(err, server.JSStreamNotFoundErr) {
			return info, err
		}
		config := config
		if j.conn.ConnectedClusterName() != "" {
			config.Replicas = replicas
		} else if !j.conn.IsConnected() {
			return info, nats.ErrDisconnected // which must not pass for a lone server
		}
		return ask[streamInfo](ctx, j, "STREAM.CREATE."+s.name, config) // several may ask for the same at once
	})
	if err != nil {
		return nil, fmt.Errorf("opening the JetStream stream %s: %w", s.name, err)
	}
	j.opened.Store(s.name, s)
	return s, nil
}

// ask makes one request of JetStream's API.
func ask[Answer any](ctx context.Context, j *JetStream, subject string, request any) (answer Answer, err error) {
	message := &nats.Msg{Subject: "$JS.API." + subject}
	if request != nil {
		if message.Data, err = json.Marshal(request); err != nil {
			return answer, err
		}
	}
	return exchange[Answer](ctx, j, message)
}

// exchange returns JetStream's refusal as a *jetstream.APIError.
func exchange[Answer any](ctx context.Context, j *JetStream, message *nats.Msg) (answer Answer, err error) {
	reply, err := j.conn.RequestMsgWithContext(ctx, message)
	if err != nil {
		return answer, err
	}
	var outcome struct{ Error *jetstream.APIError }
	if err := json.Unmarshal(reply.Data, &outcome); err != nil {
		return answer, fmt.Errorf("something other than JetStream answers on %s: %w", message.Subject, err)
	}
	if outcome.Error != nil {
		return answer, outcome.Error
	}
	err = json.Unmarshal(reply.Data, &answer)
	return answer, err
}

func refused(err error, codes ...server.ErrorIdentifier) bool {
	refusal, ok := errors.AsType[*jetstream.APIError](err)
	return ok && slices.Contains(codes, server.ErrorIdentifier(refusal.ErrorCode))
}
