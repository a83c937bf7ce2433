package demo

import (
	"context"
	"errors"
	"fmt"
	"net"
	"path/filepath"
	"time"

	"github.com/blinklist/blinklist/cloud"
	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/edge"
	"github.com/blinklist/blinklist/internal/gauge"
	"github.com/blinklist/blinklist/internal/wake"
	"github.com/blinklist/blinklist/offload"
)

type site struct {
	name    string
	labels  map[string]string
	sensors int
	celsius float64
	// offload is its flag of that name.
	offload string
}

var sites = [...]site{
	{"harbour", map[string]string{"link": "satellite"}, 12, 12, "auto"},
	{"dairy", map[string]string{"link": "fibre", "ring": "canary"}, 8, 4, "auto"},
	{"foundry", map[string]string{"link": "fibre"}, 10, 32, "rows"},
	{"mill", map[string]string{"link": "cellular", "ring": "canary"}, 9, 25, "auto"},
	{"orchard", map[string]string{"link": "cellular"}, 5, 17, "auto"},
	{"quarry", map[string]string{"link": "cellular"}, 6, 21, "auto"},
}

// startGateways returns once they are all ready.
func (f *fleet) startGateways(ctx context.Context, set connectors.Set) error {
	for i, site := range sites {
		if err := f.startGateway(ctx, site, &f.links[i], set); err != nil {
			return err
		}
	}
	for i, gateway := range f.gateways {
		for !gateway.Status().Ready {
			if !wake.After(ctx, 20*time.Millisecond) {
				return fmt.Errorf("the gateway at %s did not become ready: %w", sites[i].name, ctx.Err())
			}
		}
	}
	return nil
}

func (f *fleet) startGateway(ctx context.Context, at site, way *link, set connectors.Set) error {
	token, err := f.cloud.Invite(ctx, cloud.Invitation{Name: at.name, Labels: at.labels})
	if err != nil {
		return err
	}
	machine := machineWith(map[string]string{"MQTT_URL": f.brokerURL, "SITE": at.name})
	machine.ListenUDP = way.listen
	machine.DialTCP = func(context.Context, string) (net.Conn, error) { return nil, errors.ErrUnsupported } // no way round the cut
	machine.Process = shareOfProcess
	gateway, err := edge.Open(edge.Config{
		Dir: filepath.Join(f.dir, at.name), Cloud: []string{f.cloud.Addr().String()}, JoinToken: token, Connectors: set, Log: f.log, Host: machine,
		Settings: offload.Settings{Offload: at.offload, Keepalive: time.Second}, // so that a cut is soon noticed
	})
	if err != nil {
		return err
	}
	f.gateways = append(f.gateways, gateway)
	f.background(ctx, gateway.Run)
	return nil
}

// shareOfProcess divides it equally among the gateways, the cloud and the broker.
func shareOfProcess() (time.Duration, int64) {
	const shares = int64(len(sites) + 2)
	cpu, resident := gauge.Process()
	return cpu / time.Duration(shares), resident / shares
}
