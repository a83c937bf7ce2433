// Package demo runs a broker, a cloud and six gateways in one process, on loopback sockets and a
// temporary folder. It tells the story of an outage, and serves the dashboard.
package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/internal/wake"
)

const (
	warmUp  = 4 * time.Second
	outage  = 6 * time.Second
	timeout = 2 * time.Minute
	// window is that of the view temperature.
	window = 2 * time.Second
)

// Config describes a demo.
type Config struct {
	Connectors connectors.Set
	// HTTP is the dashboard's address.
	HTTP string
	// Stay keeps it running after its story, until ctx ends.
	Stay bool
}

// Run fails unless the cloud ends up with exactly the readings that were published.
func Run(ctx context.Context, config Config, out io.Writer) error {
	running, stop := context.WithCancel(ctx)
	defer stop()
	if !config.Stay { // otherwise the story may wait for as long as its user keeps a link cut
		defer time.AfterFunc(timeout, stop).Stop()
	}
	say := func(format string, args ...any) { _, _ = fmt.Fprintf(out, format+"\n", args...) }
	say("The job:\n\n%s", job)
	f, err := start(running, config)
	defer f.Stop()
	if err != nil {
		return err
	}
	say("The dashboard: %s\n", f.signedInURL())

	group, running := errgroup.WithContext(running)
	group.Go(func() error { return f.sensors.run(running, f.BrokerURL) })
	group.Go(func() error {
		if err := f.tell(running, out, say); err != nil {
			return err
		}
		if config.Stay {
			say("\nThe fleet runs on until Ctrl-C. Cut links yourself, in the dashboard:\n\n  %s", f.signedInURL())
		} else {
			say("With --stay, the fleet and its dashboard would run on.")
			stop()
		}
		return nil
	})
	if err := group.Wait(); !config.Stay || ctx.Err() == nil {
		return err
	}
	return nil
}

func (f *fleet) tell(ctx context.Context, out io.Writer, say func(string, ...any)) error {
	show := func() error {
		defer say("")
		const newest = "SELECT *, _complete, _missing FROM temperature ORDER BY window_start DESC LIMIT 12"
		return f.Cloud.Query(ctx, "SELECT * FROM ("+newest+") ORDER BY window_start", "table", out)
	}
	say("%d gateways take made-up readings. A window appears early, and names the gateways that it still waits for.\n", len(sites))
	wake.After(ctx, warmUp)
	if err := show(); err != nil {
		return err
	}

	say("Now the link of %s is cut for %s. It keeps working, and the results say what they lack.\n", sites[0].name, outage)
	f.links[0].Set(false)
	wake.After(ctx, outage)
	if err := show(); err != nil {
		return err
	}

	say("The link returns, and %s sends the %d segments that it has stored.\n", sites[0].name, f.gateways[0].Status().BacklogSegments)
	f.links[0].Set(true)
	end := time.Now().Add(window + readingInterval).Truncate(window)
	f.sensors.countUntil.Store(end.UnixMilli())
	wake.After(ctx, time.Until(end))
	for counted := int64(-1); counted != f.sensors.counted.Load(); {
		if !wake.After(ctx, readingInterval) {
			return errors.Join(fmt.Errorf("%d readings were published, and %d are in complete windows", f.sensors.counted.Load(), counted), ctx.Err())
		}
		var err error
		if counted, err = f.countComplete(ctx, end); err != nil && ctx.Err() == nil {
			return err
		}
	}
	if err := show(); err != nil {
		return err
	}
	say("%d readings were published before %s, and the complete windows count exactly as many.", f.sensors.counted.Load(), end.UTC().Format(time.TimeOnly))
	return nil
}

func (f *fleet) countComplete(ctx context.Context, before time.Time) (int64, error) {
	var answer strings.Builder
	sql := "SELECT COALESCE(SUM(readings), 0) AS n FROM temperature WHERE _complete AND window_start < TIMESTAMP '" + before.UTC().Format(time.DateTime) + "'"
	if err := f.Cloud.Query(ctx, sql, "csv", &answer); err != nil {
		return 0, err
	}
	return strconv.ParseInt(strings.TrimSpace(strings.TrimPrefix(answer.String(), "n")), 10, 64)
}
