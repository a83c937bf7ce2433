package main

import (
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"slices"

	"github.com/spf13/pflag"
	"golang.org/x/net/netutil"

	"github.com/blinklist/blinklist/cloud"
	"github.com/blinklist/blinklist/cmd/internal/cli"
)

// maxConnections keeps the API's callers from using up the files that the node can open. Others wait to be accepted.
const maxConnections = 4096

// apiFlags say where and how the API is served.
type apiFlags struct {
	address, mode string
	https         cloud.HTTPS
}

func (a *apiFlags) add(flags *pflag.FlagSet) {
	flags.StringVar(&a.address, "http", defaultHTTP, "address for the API, /readyz and /metrics")
	flags.StringVar(&a.mode, "tls", "auto", "whether that is HTTPS: on, off, or auto for on beyond loopback and with any other --tls flag")
	flags.StringVar(&a.https.CertFile, "tls-cert", "", "PEM `file` with the API's certificate and its chain (default one from the cloud's own authority)")
	flags.StringVar(&a.https.KeyFile, "tls-key", "", "PEM `file` with its key; both are read again when they change")
	flags.StringSliceVar(&a.https.Names, "tls-name", nil, "host `name` or IP address for the cloud's own certificate, besides the machine's; may be repeated")
}

func (a *apiFlags) hasFiles() bool { return a.https.CertFile != "" || a.https.KeyFile != "" }

func (a *apiFlags) check() error {
	switch {
	case a.mode != "auto" && a.mode != "on" && a.mode != "off":
		return fmt.Errorf("--tls can't be %.40q; give auto, on or off", a.mode)
	case a.mode == "off" && (a.hasFiles() || len(a.https.Names) > 0):
		return errors.New("--tls off has no use for --tls-cert, --tls-key or --tls-name; remove one or the other")
	case a.hasFiles() && len(a.https.Names) > 0:
		return errors.New("--tls-name is for the cloud's own certificate, and --tls-cert has its names already; remove one or the other")
	}
	return nil
}

// listen also returns the API's URL.
func (a *apiFlags) listen(node *cloud.Cloud) (net.Listener, string, error) {
	listener, err := cli.ListenHTTP(a.address)
	if err != nil {
		return nil, "", err
	}
	listener = netutil.LimitListener(listener, maxConnections)
	bound := listener.Addr().(*net.TCPAddr)
	if a.mode == "off" || a.mode == "auto" && bound.IP.IsLoopback() && !a.hasFiles() && len(a.https.Names) == 0 {
		if !bound.IP.IsLoopback() {
			slog.Warn("with --tls off, tokens cross the network unprotected unless a proxy or the network encrypts them")
		}
		return listener, "http://" + bound.String(), nil
	}
	https := a.https
	https.Names = slices.Compact(slices.Sorted(slices.Values(append(machineNames(a.address, bound.IP), https.Names...))))
	config, err := node.TLS(https)
	if err != nil {
		return nil, "", errors.Join(err, listener.Close())
	}
	return tls.NewListener(listener, config), "https://" + bound.String(), nil
}

// machineNames returns those by which clients are likely to reach a listener.
func machineNames(address string, bound net.IP) []string {
	names := []string{"localhost", "127.0.0.1", "::1"}
	if machine, err := os.Hostname(); err == nil {
		names = append(names, machine)
	}
	if given, _, _ := net.SplitHostPort(address); given != "" && net.ParseIP(given) == nil {
		names = append(names, given)
	}
	if !bound.IsUnspecified() {
		return append(names, bound.String())
	}
	addresses, _ := net.InterfaceAddrs() // --tls-name makes up for it
	for _, address := range addresses {
		if network, ok := address.(*net.IPNet); ok && network.IP.IsGlobalUnicast() {
			names = append(names, network.IP.String())
		}
	}
	return names
}
