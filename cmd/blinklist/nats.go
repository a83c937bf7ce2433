package main

import (
	"github.com/spf13/pflag"

	"github.com/blinklist/blinklist/cloud"
)

// natsFlags adds the flags that say how to reach an external JetStream.
func natsFlags(flags *pflag.FlagSet, nats *cloud.NATS) {
	flags.StringVar(&nats.URLs, "nats", "", "`URLs` of external JetStream servers, in place of the embedded one")
	flags.StringVar(&nats.CredsFile, "nats-creds", "", "`file` with a NATS user's JWT and seed")
	flags.StringVar(&nats.NKeyFile, "nats-nkey", "", "`file` with a NATS user's NKey seed")
	flags.StringVar(&nats.CAFile, "nats-ca", "", "`file` with the authorities to trust for NATS (default the system's)")
	flags.StringVar(&nats.CertFile, "nats-cert", "", "`file` with the client certificate for NATS")
	flags.StringVar(&nats.KeyFile, "nats-key", "", "`file` with the key of --nats-cert")
	flags.StringVar(&nats.MonitorURLs, "nats-monitor", "", "`URLs` of the NATS servers' monitoring ports, to verify that they sync each write")
}
