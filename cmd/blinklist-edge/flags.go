package main

import (
	"github.com/spf13/pflag"

	"github.com/blinklist/blinklist/cmd/internal/cli"
	"github.com/blinklist/blinklist/connectors/standard"
	"github.com/blinklist/blinklist/edge"
)

// gatewayFlags adds those that describe a gateway, and returns what gives its Config once they are parsed.
func gatewayFlags(flags *pflag.FlagSet) func() edge.Config {
	config := edge.Config{Connectors: standard.Connectors()}
	flags.StringVar(&config.Dir, "data", "", "folder for the gateway's identity, journal and backlog")
	flags.StringSliceVar(&config.Cloud, "cloud", nil, "the cloud's addresses, as HOST:PORT, for both UDP and TCP")
	flags.StringVar(&config.JoinToken, "join", "", "token from 'blinklist gateway invite'; ignored once the gateway has joined")
	flags.StringVar(&config.Name, "name", "", "what to call the gateway, if the token is for a batch (default the batch's name and a number)")
	cli.KeyFileFlag(flags, &config.EncryptionKeyFile)
	allowed := &config.Allowed
	flags.StringSliceVar(&allowed.Files, "allow-files", nil, "the only `paths` of files and folders that jobs may read, or none (default all but the gateway's own)")
	flags.StringSliceVar(&allowed.Hosts, "allow-hosts", nil, "the only `hosts` that jobs may connect to, such as broker:1883, *.example.com or 10.0.0.0/8, or none (default all)")
	flags.StringSliceVar(&allowed.Listen, "allow-listen", nil, "the only `addresses` that jobs may listen on, such as localhost:8080 or *:8000-8099, or none (default all)")
	flags.StringSliceVar(&allowed.Variables, "allow-variables", nil, "the only `names` that jobs may use as ${NAME}, such as MQTT_*, or none (default all but BLINKLIST_*)")
	flags.StringSliceVar(&allowed.Plugins, "allow-plugins", nil, "the SHA-256 `hashes` of the only WebAssembly modules that jobs may run, or none (default all)")
	cli.SettingsFlags(flags, &config.Settings)
	return func() edge.Config {
		configFile, _ := flags.GetString("config") // it has the join token, and every variable
		allowed.Private = []string{configFile}
		return config
	}
}
