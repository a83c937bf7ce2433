package edge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/internal/chain"
	"github.com/blinklist/blinklist/internal/disk"
	"github.com/blinklist/blinklist/internal/doctor"
	"github.com/blinklist/blinklist/internal/host"
	"github.com/blinklist/blinklist/internal/trust"
	"github.com/blinklist/blinklist/offload"
)

// Examination says what Examine looks at, besides what the Config and the data folder name.
type Examination struct {
	// Broker is the URL of one that no job reads yet, and MosquittoConfig the path of a broker's configuration.
	Broker, MosquittoConfig string
	// Listen is how long each table's devices are listened to, and Patience how long the cloud may take to answer.
	Listen, Patience time.Duration
}

// Finding is one thing that Examine has looked at.
type Finding struct {
	// Area is "setup", "broker", "disk", "link" or "clock".
	Area string `json:"area"`
	// Level is "ok", "warning", or "failure" for what loses data or stops the gateway as things stand.
	Level string `json:"level"`
	Text  string `json:"text"`
}

// unwritable keeps a damaged document from being mended beside a running gateway.
type unwritable struct{ disk.FS }

func (unwritable) Create(string) (disk.File, error) { return nil, errors.ErrUnsupported }

// Examine looks for what would lose data or keep a gateway from the cloud, whether or not it runs or has joined.
func Examine(ctx context.Context, config Config, e Examination, report func(Finding)) error {
	if err := config.check(); err != nil {
		return err
	}
	machine := *cmp.Or(config.Host, host.Real())
	machine.Disk = unwritable{machine.Disk}
	g := &Gateway{config: config, host: &machine, log: slog.New(slog.DiscardHandler)}
	var err error
	if g.guard, err = newGuard(config, g.host); err != nil {
		return err
	}
	tell := func(findings ...doctor.Finding) {
		for _, f := range findings {
			report(Finding{f.Area, string(f.Level), f.Text})
		}
	}
	jobs, setup := g.examineSetup()
	tell(setup)
	g.examineBrokers(ctx, jobs, e, tell)
	if e.MosquittoConfig != "" {
		tell(doctor.Mosquitto(e.MosquittoConfig)...)
	}
	tell(doctor.Disk(config.Dir, g.settings().DiskBytes)...)
	tell(doctor.Cloud{Host: g.host, Addresses: config.Cloud, Authority: g.identity.Authority, Patience: e.Patience}.Examine(ctx)...)
	return ctx.Err()
}

func (g *Gateway) examineSetup() (jobs offload.Jobs, f doctor.Finding) {
	_, err := g.loadKeys()
	if err == nil {
		err = errors.Join(g.loadDocument(identityFile, &g.identity), g.loadDocument(jobsFile, &jobs), g.loadDocument(settingsFile, &g.cloudSettings))
	}
	f = doctor.Finding{Area: "setup", Level: doctor.Fine, Text: fmt.Sprintf("it has joined as %s; jobs: %d", g.identity.Name, len(jobs.Jobs))}
	switch token, badToken := trust.ParseToken(g.config.JoinToken); {
	case err != nil:
		f.Level, f.Text = doctor.Failure, fmt.Sprintf("the data folder can't be read: %v; run this as the gateway's user, with its flags", err)
	case g.identity.joined():
	case g.config.JoinToken == "":
		f.Level, f.Text = doctor.Warning, "it has not joined a cloud; give --join the token from `blinklist gateway invite NAME`"
	case badToken != nil:
		f.Level, f.Text = doctor.Failure, badToken.Error()
	default:
		g.identity.Authority, f.Text = token.Authority, "it has a join token, and has yet to use it"
	}
	return jobs, f
}

func (g *Gateway) examineBrokers(ctx context.Context, jobs offload.Jobs, e Examination, tell func(...doctor.Finding)) {
	tried := map[string]bool{}
	examine := func(name string, connector connectors.Connector, options connectors.Options) {
		means := g.means()
		means.Options = options
		broker := doctor.Broker{Name: name, Connector: connector, Config: means, Listen: e.Listen, MosquittoConfig: e.MosquittoConfig}
		tell(broker.Examine(ctx, !tried[options["url"]])...)
		tried[options["url"]] = true
	}
	for _, job := range jobs.Jobs {
		planned, err := chain.Compile(g.config.Connectors, job)
		if err == nil {
			err = g.checkAllowed(planned.Job)
		}
		for i := 0; err == nil && i < len(planned.Sources); i++ {
			var options connectors.Options
			source := planned.Sources[i]
			if options, err = source.ConnectorOptions(g.guard.LookupEnv); err == nil && source.Connector.Name == "mqtt" {
				examine(job.Name+"."+source.Table.Name, source.Connector, options)
			}
		}
		if err != nil {
			tell(doctor.Finding{Area: "setup", Level: doctor.Failure, Text: fmt.Sprintf("the job %s can't run with these flags and variables: %v", job.Name, err)})
		}
	}
	all := g.config.Connectors.Connectors
	if i := slices.IndexFunc(all, func(c connectors.Connector) bool { return c.Name == "mqtt" }); i >= 0 && e.Broker != "" {
		examine("--broker", all[i], connectors.Options{"url": e.Broker})
	} else if len(tried) == 0 {
		tell(doctor.Finding{Area: "broker", Level: doctor.Warning, Text: "no job reads one yet; name it with --broker URL"})
	}
}
