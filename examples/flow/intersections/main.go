// Command intersections gives each intersection of a made-up town a twin, which forecasts its traffic from its
// neighbours'. It runs a broker, a cloud and three gateways, and cuts the link of one:
//
//	go run ./examples/flow/intersections
//
// On a terminal it then runs on, with its dashboard, until Ctrl-C. job.go has the twins. ../traffic shows how such a job
// gets programs of its own.
package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"log"
	mathrand "math/rand/v2"
	"net"
	"os"
	"os/signal"
	"strings"
	"time"

	paho "github.com/eclipse/paho.mqtt.golang"

	"github.com/blinklist/blinklist/cloud"
	"github.com/blinklist/blinklist/connectors/standard"
	"github.com/blinklist/blinklist/internal/monitor"
	"github.com/blinklist/blinklist/internal/showcase"
	"github.com/blinklist/blinklist/internal/wake"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	s := &story{out: os.Stdout}
	err := s.start(ctx)
	if err == nil {
		err = s.tell(ctx)
	}
	if info, _ := os.Stdout.Stat(); err == nil && info != nil && info.Mode()&os.ModeCharDevice != 0 {
		s.say("The town runs on until Ctrl-C, and west is offline for half of each minute. Watch with \"Stale after 3 s\":\n\n  %s", s.dashboard)
		for wake.After(ctx, 30*time.Second) {
			s.links[0].Set(!s.links[0].Up())
		}
	}
	s.Stop()
	if stop(); err != nil && !errors.Is(err, context.Canceled) {
		log.Fatal(err)
	}
}

// story is the fleet, and the town that it watches.
type story struct {
	showcase.Fleet
	out       io.Writer
	links     [len(sites)]showcase.Link
	client    paho.Client
	dashboard string
}

func (s *story) say(format string, args ...any) { _, _ = fmt.Fprintf(s.out, format+"\n\n", args...) }

func (s *story) start(ctx context.Context) error {
	job, token := townJob(), rand.Text()
	text, err := job.SQL()
	if err == nil {
		err = s.Start(ctx, cloud.Config{Connectors: standard.Connectors(), Token: token})
	}
	if err == nil {
		_, err = s.Cloud.StartJob(ctx, job.Name(), text)
	}
	for i := 0; err == nil && i < len(sites); i++ {
		_, err = s.AddGateway(ctx, cloud.Invitation{Name: sites[i]}, &s.links[i], nil)
	}
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	s.AtStop(monitor.Serve(listener, s.Cloud.Handler()))
	s.dashboard = "http://" + listener.Addr().String() + "/#token=" + token

	s.client = paho.NewClient(paho.NewClientOptions().AddBroker(s.BrokerURL).SetClientID("town"))
	s.AtStop(func() { s.client.Disconnect(0) })
	if err := wait(s.client.Connect()); err != nil {
		return err
	}
	s.Background(ctx, s.drive)
	return nil
}

func wait(token paho.Token) error {
	token.Wait()
	return token.Error()
}

// drive publishes each cycle's counts. It starts in the past, so that there is something to learn from.
func (s *story) drive(ctx context.Context) (err error) {
	t := town{random: mathrand.New(mathrand.NewPCG(1, 0))}
	for at := time.Now().Truncate(cycle).Add(-(remembered + 10) * cycle); err == nil && wake.After(ctx, time.Until(at)); at = at.Add(cycle) {
		messages := map[string][]string{}
		t.count(at, func(site, payload string) { messages[site] = append(messages[site], payload) })
		for site, payloads := range messages {
			err = errors.Join(err, wait(s.client.Publish(site+"/counts", 1, false, "["+strings.Join(payloads, ",")+"]")))
		}
	}
	return err
}

// elm is the street that the story follows. Its traffic goes from the west's gateway to the middle's at 3rd Avenue.
const elm = `SELECT twin, gateway, result.*, TIMESTAMPDIFF(SECOND, updated_at, NOW()) AS age_s, TIMESTAMPDIFF(SECOND, as_of, NOW()) AS oldest_link_s
FROM intersections WHERE twin LIKE 'Elm%'`

func (s *story) tell(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	s.say("The dashboard, where Results has the graph: %s", s.dashboard)
	s.say("Each intersection has a twin on its gateway. It forecasts its next count from those near it, whichever gateway they are behind.")
	const everyNeighbour = "COUNT(*) FILTER (WHERE neighbours = 4 AND miss > 0 AND oldest_link_s <= 1) = 4"
	if err := s.show(ctx, everyNeighbour); err != nil {
		return err
	}
	s.say("The link of west is cut. Its twins grow old, and Elm & 3rd does without the neighbour that told it most.")
	s.links[0].Set(false)
	if err := s.show(ctx, "MAX(age_s) >= 4 AND SUM(neighbours) FILTER (WHERE gateway = 'middle') = 7"); err != nil {
		return err
	}
	s.say("The link returns. The twins of west have gone on counting, so nothing is missing.")
	s.links[0].Set(true)
	if err := s.show(ctx, everyNeighbour); err != nil {
		return err
	}
	return s.hearForecast(ctx)
}

// show prints Elm Street once a condition holds of it.
func (s *story) show(ctx context.Context, condition string) error {
	for {
		var table strings.Builder
		err := s.Cloud.Query(ctx, "WITH elm AS ("+elm+") SELECT * FROM elm WHERE (SELECT "+condition+" FROM elm) ORDER BY twin", "table", &table)
		if err != nil {
			return err
		}
		if strings.Contains(table.String(), "Elm") {
			s.say("%s", strings.TrimSpace(table.String()))
			return nil
		}
		if !wake.After(ctx, 100*time.Millisecond) {
			return ctx.Err()
		}
	}
}

func (s *story) hearForecast(ctx context.Context) error {
	heard := make(chan []byte, 1)
	err := wait(s.client.Subscribe("west/forecasts", 0, func(_ paho.Client, m paho.Message) {
		select {
		case heard <- m.Payload():
		default:
		}
	}))
	if err != nil {
		return err
	}
	select {
	case payload := <-heard:
		s.say("Each forecast also goes back to its own gateway, for the traffic lights:\n\n  west/forecasts  %s", payload)
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
