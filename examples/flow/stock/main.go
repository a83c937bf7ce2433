// Command stock moves stock between sites, and never lets it go below zero. It runs a broker, a cloud and two gateways,
// and shows what becomes of the requests that one of them takes while it is offline:
//
//	go run ./examples/flow/stock
//
// job.go has the ledger. ../traffic shows how such a job gets programs of its own.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"os/signal"
	"time"

	paho "github.com/eclipse/paho.mqtt.golang"

	"github.com/blinklist/blinklist/cloud"
	"github.com/blinklist/blinklist/connectors/standard"
	"github.com/blinklist/blinklist/edge"
	"github.com/blinklist/blinklist/internal/showcase"
	"github.com/blinklist/blinklist/internal/wake"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx)
	if stop(); err != nil {
		log.Fatal(err)
	}
}

// story is the fleet, and the people at its sites.
type story struct {
	showcase.Fleet
	ship    *edge.Gateway
	link    showcase.Link // the ship's
	client  paho.Client
	answers chan paho.Message
	heard   map[int64]bool
}

func run(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	s := &story{answers: make(chan paho.Message, 16), heard: map[int64]bool{}}
	defer s.Stop()
	if err := s.start(ctx); err != nil {
		return err
	}
	for _, step := range []func(context.Context) error{s.deliver, s.goOffline, s.comeBack} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (s *story) start(ctx context.Context) error {
	job := stockJob()
	text, err := job.SQL()
	if err == nil {
		err = s.Start(ctx, cloud.Config{Connectors: standard.Connectors()})
	}
	if err == nil {
		_, err = s.Cloud.StartJob(ctx, job.Name(), text)
	}
	if err == nil {
		_, err = s.AddGateway(ctx, cloud.Invitation{Name: "depot"}, &showcase.Link{}, nil)
	}
	if err == nil {
		s.ship, err = s.AddGateway(ctx, cloud.Invitation{Name: "ship"}, &s.link, nil)
	}
	if err != nil {
		return err
	}
	s.client = paho.NewClient(paho.NewClientOptions().AddBroker(s.BrokerURL).SetClientID("people"))
	s.AtStop(func() { s.client.Disconnect(0) })
	return errors.Join(wait(s.client.Connect()), wait(s.client.Subscribe("+/answers", 1, func(_ paho.Client, m paho.Message) { s.answers <- m })))
}

func wait(token paho.Token) error {
	token.Wait()
	return token.Error()
}

func (s *story) deliver(ctx context.Context) error {
	fmt.Println("The depot gets 10 pumps.")
	return errors.Join(s.ask("depot", move{Item: "pump", To: "depot", Count: 10}), s.hear(ctx, 1))
}

func (s *story) goOffline(ctx context.Context) error {
	fmt.Println("\nThe ship loses its link, and asks for 7 and then for 3.")
	s.link.Set(false)
	if err := errors.Join(s.ask("ship", move{"pump", "depot", "ship", 7}), s.ask("ship", move{"pump", "depot", "ship", 3})); err != nil {
		return err
	}
	for s.ship.Status().Tables[0].Messages < 2 {
		if !wake.After(ctx, 20*time.Millisecond) {
			return ctx.Err()
		}
	}
	fmt.Println("\nIts gateway keeps both. Meanwhile the depot sends 6 to the yard.")
	return errors.Join(s.ask("depot", move{"pump", "depot", "yard", 6}), s.hear(ctx, 1))
}

func (s *story) comeBack(ctx context.Context) error {
	fmt.Println("\nThe link returns. Each of the ship's requests runs once, in its order, and is answered there.")
	s.link.Set(true)
	if err := s.hear(ctx, 2); err != nil {
		return err
	}
	fmt.Println("\nSELECT * FROM stock")
	return s.Cloud.Query(ctx, "SELECT * FROM stock ORDER BY site", "table", os.Stdout)
}

// ask publishes a request at a site.
func (s *story) ask(site string, m move) error {
	payload := fmt.Sprintf(`{"item":%q,"from":%q,"to":%q,"count":%d}`, m.Item, m.From, m.To, m.Count)
	fmt.Printf("  %-15s %s\n", site+"/requests", payload)
	return wait(s.client.Publish(site+"/requests", 1, false, payload))
}

// hear prints so many answers. MQTT may repeat one.
func (s *story) hear(ctx context.Context, count int) error {
	for wanted := len(s.heard) + count; len(s.heard) < wanted; {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case m := <-s.answers:
			var answer struct {
				Number, Result int64
				Committed      bool
				Reason         string
				Event          move
			}
			switch err := json.Unmarshal(m.Payload(), &answer); {
			case err != nil:
				return err
			case s.heard[answer.Number]:
			case answer.Committed:
				fmt.Printf("  %-15s transaction %d committed: %s has %d\n", m.Topic(), answer.Number, answer.Event.To, answer.Result)
			default:
				fmt.Printf("  %-15s transaction %d aborted: %s\n", m.Topic(), answer.Number, answer.Reason)
			}
			s.heard[answer.Number] = true
		}
	}
	return nil
}
