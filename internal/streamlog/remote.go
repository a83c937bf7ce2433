package streamlog

import (
	"context"
	"errors"
	"log/slog"

	"github.com/nats-io/nats.go"
)

// Remote says how to reach external servers. cloud.NATS has the same fields, and describes them.
type Remote struct {
	URLs                      string
	CredsFile, NKeyFile       string
	CAFile, CertFile, KeyFile string
}

// Connect uses external servers.
func Connect(_ context.Context, remote Remote, _ *slog.Logger) (*JetStream, error) {
	if remote.URLs == "" {
		return nil, errors.New("the settings for NATS name no server: give --nats URLS")
	}
	options := []nats.Option{nats.MaxReconnects(-1)}
	if remote.CredsFile != "" {
		options = append(options, nats.UserCredentials(remote.CredsFile))
	}
	if remote.NKeyFile != "" {
		option, err := nats.NkeyOptionFromSeed(remote.NKeyFile)
		if err != nil {
			return nil, err
		}
		options = append(options, option)
	}
	if remote.CAFile != "" {
		options = append(options, nats.RootCAs(remote.CAFile))
	}
	if remote.CertFile != "" || remote.KeyFile != "" {
		options = append(options, nats.ClientCert(remote.CertFile, remote.KeyFile))
	}
	return connect(remote.URLs, options...)
}

// Doubts says why what is acknowledged might yet be lost. It is empty when all is verified.
func (j *JetStream) Doubts(context.Context) []string {
	if !j.Shared() {
		return nil
	}
	return []string{"it is not verified that the NATS servers sync before they acknowledge: set sync_interval: always on each"}
}
