package streamlog

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// JetStream is a Log on NATS, embedded or external.
type JetStream struct {
	embedded *server.Server
	conn     *nats.Conn
	client   jetstream.JetStream
}

// Embed starts a server inside this process, with no socket, that stores in dir.
func Embed(dir string, log *slog.Logger) (*JetStream, error) {
	embedded, err := server.NewServer(&server.Options{
		ServerName: "blinklist", DontListen: true, NoSigs: true, JetStream: true, StoreDir: dir,
		SyncAlways: true, // by default JetStream acknowledges before fsync
	})
	if err != nil {
		return nil, err
	}
	embedded.SetLogger(serverLog{log}, false, false)
	embedded.Start()
	if !embedded.ReadyForConnections(time.Minute) || !embedded.JetStreamEnabled() {
		embedded.Shutdown()
		return nil, fmt.Errorf("the store in %s did not start; the log above has the cause", dir)
	}
	j, err := connect("", nats.InProcessServer(embedded))
	if err != nil {
		embedded.Shutdown()
		return nil, err
	}
	j.embedded = embedded
	return j, nil
}

func connect(urls string, options ...nats.Option) (*JetStream, error) {
	conn, err := nats.Connect(urls, append(options, nats.Name("blinklist"))...)
	if err != nil {
		return nil, fmt.Errorf("connecting to NATS: %w", err)
	}
	client, err := jetstream.New(conn)
	if err != nil {
		conn.Close()
		return nil, err
	}
	return &JetStream{conn: conn, client: client}, nil
}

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
	s := &natsStream{client: j.client, prefix: "blinklist." + name + "."}
	config := jetstream.StreamConfig{Name: "BLINKLIST_" + strings.ToUpper(name), Subjects: []string{s.prefix + "*"}, Storage: jetstream.FileStorage}
	if j.conn.ConnectedClusterName() != "" {
		config.Replicas = 3
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	var err error
	if s.stream, err = j.client.Stream(ctx, config.Name); errors.Is(err, jetstream.ErrStreamNotFound) {
		s.stream, err = j.client.CreateStream(ctx, config)
	}
	if err != nil {
		return nil, fmt.Errorf("opening the JetStream stream %s: %w", config.Name, err)
	}
	return s, nil
}

const requestTimeout = 30 * time.Second

type natsStream struct {
	client jetstream.JetStream
	stream jetstream.Stream
	prefix string
}

func (s *natsStream) Append(ctx context.Context, subject string, data []byte, after uint64) (uint64, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	var options []jetstream.PublishOpt
	if after != Anywhere {
		options = append(options, jetstream.WithExpectLastSequencePerSubject(after))
	}
	ack, err := s.client.Publish(ctx, s.prefix+subject, data, options...)
	if refused, ok := errors.AsType[*jetstream.APIError](err); ok {
		switch server.ErrorIdentifier(refused.ErrorCode) {
		case server.JSStreamWrongLastSequenceErrF, server.JSStreamWrongLastSequenceConstantErr:
			return 0, ErrConflict
		}
	}
	if err != nil {
		return 0, err
	}
	return ack.Sequence, nil
}

func (s *natsStream) Last(ctx context.Context, subject string) (Record, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	return recordOrNone(s.stream.GetLastMsgForSubject(ctx, s.prefix+subject))
}

func (s *natsStream) Next(ctx context.Context, subject string, after uint64) (Record, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	return recordOrNone(s.stream.GetMsg(ctx, after+1, jetstream.WithGetMsgSubject(s.prefix+subject)))
}

func recordOrNone(message *jetstream.RawStreamMsg, err error) (Record, error) {
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return Record{}, nil
	} else if err != nil {
		return Record{}, err
	}
	return Record{message.Sequence, message.Data}, nil
}

func (s *natsStream) Get(ctx context.Context, sequence uint64) (Record, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	message, err := s.stream.GetMsg(ctx, sequence)
	if err != nil {
		return Record{}, fmt.Errorf("record %d: %w", sequence, err)
	}
	return Record{message.Sequence, message.Data}, nil
}

func (s *natsStream) Follow(ctx context.Context, after uint64, each func(Record) error) error {
	consumer, err := s.stream.OrderedConsumer(ctx, jetstream.OrderedConsumerConfig{
		DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: after + 1,
	})
	if err != nil {
		return err
	}
	messages, err := consumer.Messages(jetstream.PullMaxBytes(8 << 20))
	if err != nil {
		return err
	}
	defer messages.Stop()
	for {
		message, err := messages.Next(jetstream.NextContext(ctx))
		if err != nil {
			return err
		}
		metadata, err := message.Metadata()
		if err != nil {
			return err
		}
		if err := each(Record{metadata.Sequence.Stream, message.Data()}); err != nil {
			return err
		}
	}
}

func (s *natsStream) Trim(ctx context.Context, subject string, below uint64) error {
	if below <= 1 {
		return nil // JetStream would take 0 to mean everything
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	if subject == AnySubject {
		return s.stream.Purge(ctx, jetstream.WithPurgeSequence(below))
	}
	return s.stream.Purge(ctx, jetstream.WithPurgeSubject(s.prefix+subject), jetstream.WithPurgeSequence(below))
}

// Extent and Subjects use handles of their own, as Info changes the one that it is called on.
func (s *natsStream) Extent(ctx context.Context) (Extent, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	handle, err := s.client.Stream(ctx, s.stream.CachedInfo().Config.Name)
	if err != nil {
		return Extent{}, err
	}
	state := handle.CachedInfo().State
	return Extent{First: max(state.FirstSeq, 1), Last: state.LastSeq, Bytes: state.Bytes, Subjects: state.NumSubjects}, nil
}

func (s *natsStream) Subjects(ctx context.Context) (subjects []string, err error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	handle, err := s.client.Stream(ctx, s.stream.CachedInfo().Config.Name)
	if err != nil {
		return nil, err
	}
	info, err := handle.Info(ctx, jetstream.WithSubjectFilter(s.prefix+"*"))
	if err != nil {
		return nil, err
	}
	for subject := range info.State.Subjects {
		subjects = append(subjects, strings.TrimPrefix(subject, s.prefix))
	}
	return subjects, nil
}

// serverLog passes on the embedded server's warnings and errors.
type serverLog struct{ log *slog.Logger }

func (l serverLog) Warnf(format string, v ...any) { l.log.Warn("store: " + fmt.Sprintf(format, v...)) }
func (l serverLog) Errorf(format string, v ...any) {
	l.log.Error("store: " + fmt.Sprintf(format, v...))
}
func (l serverLog) Fatalf(format string, v ...any) { l.Errorf(format, v...) }
func (serverLog) Noticef(string, ...any)           {}
func (serverLog) Debugf(string, ...any)            {}
func (serverLog) Tracef(string, ...any)            {}
