package demo

import (
	"context"
	"crypto/rand"
	_ "embed"

	"github.com/blinklist/blinklist/cloud"
	"github.com/blinklist/blinklist/edge"
	"github.com/blinklist/blinklist/internal/showcase"
)

//go:embed plant.sql
var job string

// onTrial is what the job's second version adds. Its rollout stays at the first stage, to be looked at.
const onTrial = `
CREATE MATERIALIZED VIEW warm_sensors AS
SELECT window_start, COUNT(DISTINCT sensor) AS sensors
FROM TABLE(TUMBLE(TABLE readings, DESCRIPTOR(ts), INTERVAL '10' SECOND))
WHERE celsius > 20 GROUP BY window_start, window_end;
`

type fleet struct {
	showcase.Fleet
	gateways []*edge.Gateway
	links    [len(sites)]showcase.Link
	sensors  sensors
	// url is the dashboard's, and token its read-only one.
	url, token, adminToken string
}

// start returns a fleet that must be stopped, even with an error.
func start(ctx context.Context, config Config) (f *fleet, err error) {
	f = &fleet{adminToken: rand.Text()}
	if err := f.Start(ctx, cloud.Config{Name: "demo", Token: f.adminToken, Connectors: config.Connectors}); err != nil {
		return f, err
	}
	if err := f.serve(ctx, config.HTTP); err != nil {
		return f, err
	}
	if _, err := f.Cloud.ApplyJob(ctx, "plant.sql", job); err != nil {
		return f, err
	}
	if err := f.startGateways(ctx); err != nil {
		return f, err
	}
	trial := cloud.JobChange{File: "plant.sql", SQL: job + onTrial, Stages: []string{"ring=canary", "50%"}, Soak: "manual"}
	_, err = f.Cloud.ChangeJob(ctx, trial)
	return f, err
}
