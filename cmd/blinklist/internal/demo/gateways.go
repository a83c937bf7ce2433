package demo

import (
	"context"
	"time"

	"github.com/blinklist/blinklist/cloud"
	"github.com/blinklist/blinklist/edge"
	"github.com/blinklist/blinklist/internal/gauge"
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
func (f *fleet) startGateways(ctx context.Context) error {
	for i, site := range sites {
		gateway, err := f.AddGateway(ctx, cloud.Invitation{Name: site.name, Labels: site.labels}, &f.links[i], func(config *edge.Config) {
			config.Settings.Offload, config.Host.Process = site.offload, shareOfProcess
		})
		if err != nil {
			return err
		}
		f.gateways = append(f.gateways, gateway)
	}
	return nil
}

// shareOfProcess divides it equally among the gateways, the cloud and the broker.
func shareOfProcess() (time.Duration, int64) {
	const shares = int64(len(sites) + 2)
	cpu, resident := gauge.Process()
	return cpu / time.Duration(shares), resident / shares
}
