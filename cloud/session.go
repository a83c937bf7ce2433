package cloud

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/blinklist/blinklist/cloud/internal/catalog"
	"github.com/blinklist/blinklist/cloud/internal/intake"
	"github.com/blinklist/blinklist/cloud/internal/limits"
	"github.com/blinklist/blinklist/internal/rejects"
	"github.com/blinklist/blinklist/internal/wake"
	"github.com/blinklist/blinklist/offload"
)

// session is one connection of a gateway. It holds nothing that the log doesn't: a lane's
// position is its last record there, and a compare-and-set keeps two connections from forking it.
type session struct {
	*Cloud
	link    *offload.Link
	gateway catalog.Gateway
	seat    *limits.Seat

	confirmed [offload.Lanes]atomic.Uint64
	// runs are those of the last report, until they have been noted.
	runs     atomic.Pointer[[]offload.Run]
	progress wake.Signal
	// tableRoom is that of the last report.
	tableRoom atomic.Pointer[offload.TableRoom]
	// storing counts the lanes that wait for the log. A gateway leaves a node at which that lasts,
	// so a wait that is on purpose must not count.
	storing atomic.Int32
	// sending is held for a message. Those who wait for it take turns, so a release holds up no confirmation.
	sending chan struct{}
}

func (s *session) send(m offload.Message) error {
	s.sending <- struct{}{}
	defer func() { <-s.sending }()
	m.Now = s.now()
	return s.link.Send(m)
}

func (s *session) run(ctx context.Context, hello offload.Hello) {
	s.log.Info("a gateway connected", "gateway", s.gateway.Name, "address", s.link.RemoteAddr(), "transport", s.link.Transport())
	leave := s.presence.arrive(s.gateway.ID, s.link, hello, s.now())

	err := s.converse(ctx, hello)
	s.link.Close(err)
	refusal, _ := offload.Refused(err)
	if leave(rejects.Text(string(refusal))) && !errors.Is(refusal, errRemoved) {
		_, _ = s.intake.Add(ctx, intake.Input{Gateway: s.gateway.ID, Refused: rejects.Text(string(refusal))}) // `gateway list` shows it in any case
	}
	if errors.Is(refusal, errRemoved) {
		s.forgetPrefixes(ctx, s.gateway.ID)
	}
	if offload.HungUp(err) {
		err = errors.New("it hung up")
	}
	if ctx.Err() == nil {
		s.log.Info("a gateway disconnected", "gateway", s.gateway.Name, "reason", rejects.Text(err.Error()))
	}
}

// converse returns what has ended the connection. Goroutines' stacks are half of a connection's memory, so it starts few.
func (s *session) converse(ctx context.Context, hello offload.Hello) error {
	running, end := context.WithCancelCause(ctx)
	defer context.AfterFunc(running, func() { s.link.Close(context.Cause(running)) })()
	var duties sync.WaitGroup
	lanes, err := s.welcome(running)
	if err == nil {
		duties.Go(func() { end(lanes[offload.Bulk].run(running, ctx)) })
		duties.Go(func() {
			// Most gateways use neither of the other lanes.
			if err := lanes[offload.Priority].receiver.AwaitOpen(); err != nil {
				end(err)
				return
			}
			duties.Go(func() { end(lanes[offload.History].run(running, ctx)) })
			end(lanes[offload.Priority].run(running, ctx))
		})
		duties.Go(func() { end(s.receiveReports(running, hello)) })
		err = s.sendNews(running, s.newBriefing(hello))
	}
	end(err)
	duties.Wait()
	return context.Cause(running)
}

// welcome tells the gateway what the cloud holds of each lane.
func (s *session) welcome(ctx context.Context) (lanes [offload.Lanes]*lane, err error) {
	var held [offload.Lanes]offload.Holding
	for number := range offload.Lane(offload.Lanes) {
		if lanes[number], held[number], err = s.openLane(ctx, number); err != nil {
			return lanes, err
		}
	}
	return lanes, s.send(offload.Message{Welcome: &held})
}

func (s *session) receiveReports(ctx context.Context, hello offload.Hello) error {
	stopSending := func() {}
	defer func() { stopSending() }()
	var wants wants
	defer wants.follow(ctx, s, nil)
	replies := &replying{session: s}
	defer replies.end()
	for {
		if err := s.seat.AwaitMessage(ctx); err != nil {
			return err
		}
		message, err := s.link.Receive()
		if err == nil && message.Ask { // not through sendNews, which may wait for a busy worker
			err = s.send(offload.Message{Answer: &offload.Answer{Storing: s.storing.Load() > 0}})
		}
		if err != nil {
			return err
		}
		replies.hear(ctx, message.Receipts)
		if message.Vitals != nil {
			s.presence.hearVitals(s.gateway.ID, s.now(), *message.Vitals)
		}
		if want := message.ReleaseWant; want != nil {
			stopSending()
			stopSending = start(ctx, func(ctx context.Context) { s.sendRelease(ctx, hello, *want) })
		}
		if s.presence.hear(s.gateway.ID, s.now(), message.Report); message.Report != nil {
			wants.follow(ctx, s, message.Report.Wants)
			s.runs.Store(&message.Report.Runs)
			s.tableRoom.Store(&message.Report.TableRoom)
			s.progress.Raise()
		}
	}
}

// sendNews tells the gateway what is confirmed, which jobs to run, and which windows wait for it.
func (s *session) sendNews(ctx context.Context, told *briefing) error {
	var confirmed [offload.Lanes]uint64
	for {
		progress, catalogChanged, posted := s.progress.Wait(), s.catalog.News.Wait(), s.board.newsFor(s.gateway.ID).Wait()
		var news offload.Message
		added, err := told.addNews(ctx, &news)
		if err != nil {
			return err
		}
		for lane := range confirmed {
			if number := s.confirmed[lane].Load(); number > confirmed[lane] {
				news.Confirmed = append(news.Confirmed, make([]uint64, lane+1-len(news.Confirmed))...)
				news.Confirmed[lane], confirmed[lane] = number, number
			}
		}
		if added || news.Confirmed != nil {
			if err := s.send(news); err != nil {
				return err
			}
		}
		if runs := s.runs.Swap(nil); runs != nil {
			if err := s.noteRuns(ctx, s.gateway.ID, *runs); err != nil {
				return err
			}
		}
		select {
		case <-progress:
		case <-catalogChanged:
		case <-posted:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}
