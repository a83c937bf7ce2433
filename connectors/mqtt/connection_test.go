package mqtt

import (
	"bytes"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/eclipse/paho.golang/packets"

	"github.com/blinklist/blinklist/connectors"
)

func TestFallsBackAndTriesVersion5Again(t *testing.T) {
	for name, refusal := range map[string][]byte{
		"code 1": {0x20, 2, 0, 1}, "code 0x84": {0x20, 3, 0, 0x84, 0}, "hanging up": nil,
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := newScript(t)
				r := run(t, s.config("a"))
				p := s.accept()
				p.expectConnect(version5)
				if refusal != nil {
					p.send(refusal...)
				}
				p.close()
				p = s.accept()
				p.expectConnect(version311)
				p.send(0x20, 2, 0, 0)
				if event := <-r.events; event.Kind != connectors.Connected {
					t.Fatalf("the first event is %+v", event)
				}
				p.close()
				s.accept().expectConnect(version5)
			})
		})
	}
}

func TestSilenceIsNoReasonToFallBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newScript(t)
		r := run(t, s.config("a"))
		s.accept().expectConnect(version5)
		s.accept().expectConnect(version5)
		wantError(t, r.await(connectors.Disconnected).Err, "no answer to CONNECT")
	})
}

func TestSubscribesWhenAResumedSessionMayBeEmpty(t *testing.T) {
	for name, interrupt := range map[string]func(*script){
		"SUBACK lost": func(s *script) {
			p := s.session(0)
			p.expect(packets.SUBSCRIBE)
			p.close()
		},
		"CONNACK lost": func(s *script) { s.accept().expectConnect(version5) },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := newScript(t)
				run(t, s.config("a"))
				s.subscribed().close()
				interrupt(s)
				p := s.session(1)
				p.expect(packets.SUBSCRIBE)
				p.grant(1)
				p.close()
				s.session(1).expect(packets.PINGREQ)
			})
		})
	}
}

func TestRefusedSubscriptionIsUndone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newScript(t)
		r := run(t, s.config("old"))
		s.subscribed()
		config := s.config("denied")
		config.State = r.await(connectors.Subscribed).State
		r.stop()

		r = run(t, config)
		p := s.session(1)
		p.expect(packets.UNSUBSCRIBE)
		p.expect(packets.SUBSCRIBE)
		p.grant(0x87)
		if !bytes.Contains(p.expect(packets.UNSUBSCRIBE), []byte("denied")) || !bytes.Contains(p.expect(packets.SUBSCRIBE), []byte("old")) {
			t.Error("the old filters were not restored")
		}
		wantError(t, r.await(connectors.Disconnected).Err, `"denied"`, "ACL")
	})
}

func TestIgnoredSubscriptionIsAnError(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newScript(t)
		r := run(t, s.config("a"))
		p := s.session(0)
		p.expect(packets.SUBSCRIBE)
		for range maxPingsUnsubscribed + 1 {
			p.expect(packets.PINGREQ)
			p.send(0xd0, 0)
		}
		wantError(t, r.await(connectors.Disconnected).Err, "doesn't answer the subscription")
	})
}

func TestGrantOfQoS0Warns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newScript(t)
		var log strings.Builder
		config := s.config("air")
		config.Log = slog.New(slog.NewTextHandler(&log, nil))
		r := run(t, config)
		p := s.session(0)
		p.expect(packets.SUBSCRIBE)
		p.grant(0)
		r.await(connectors.Subscribed)
		if got := log.String(); !strings.Contains(got, "QoS 0") || !strings.Contains(got, "topic=air") {
			t.Errorf("the log has %q", got)
		}
	})
}

func TestBlockedHandlerKeepsItsConnection(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		twin := newTwin(t)
		r := runWith(t, twinBroker(twin).config("air"), func(event connectors.Event) {
			if len(event.Messages) > 0 && string(event.Messages[0].Payload) == "slow" {
				time.Sleep(5 * time.Hour)
			}
		})
		r.await(connectors.Subscribed)
		twin.Publish(on("air", "slow")...)
		time.Sleep(6 * time.Hour)
		if count := len(r.events); count != 1 {
			t.Fatalf("got %d events, want only the message", count)
		}
		r.expect("slow")
		synctest.Wait()
		if count := twin.Unacknowledged(); count != 0 {
			t.Errorf("%d messages are unacknowledged", count)
		}
	})
}

func TestServerKeepAliveAndADeadConnection(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newScript(t)
		r := run(t, s.config("a"))
		p := s.accept()
		p.expectConnect(version5)
		p.send(0x20, 6, 0, 0, 3, packets.PropServerKeepAlive, 0, 10)
		p.expect(packets.SUBSCRIBE)
		p.grant(1)
		began := time.Now()
		p.expect(packets.PINGREQ)
		wantError(t, r.await(connectors.Disconnected).Err, "silent")
		if took := time.Since(began); took > 15*time.Second+closeTimeout {
			t.Errorf("noticed after %v of simulated time", took)
		}
	})
}

func TestBackoffGrowsWhileConnectionsDieAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newScript(t)
		r := run(t, s.config("a"))
		p := s.subscribed()
		reconnect := func() time.Duration {
			p.send(0xe0, 1, packets.DisconnectSessionTakenOver)
			p.close()
			began := time.Now()
			p = s.subscribed()
			return time.Since(began)
		}
		for i := range 20 {
			if pause := reconnect(); pause < firstBackoff || pause > maxBackoff || i > 5 && pause < maxBackoff/2 {
				t.Errorf("pause %d is %v", i, pause)
			}
		}
		time.Sleep(stableAfter)
		if pause := reconnect(); pause > 2*firstBackoff {
			t.Errorf("the pause after a stable connection is %v", pause)
		}
		wantError(t, r.await(connectors.Disconnected).Err, "took over", "'client-id'")
	})
}

func TestAcksAreOrderedGatheredAndStayOnTheirConnection(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newScript(t)
		r := run(t, s.config("a"))
		p := s.subscribed()
		p.send(publishPacket(1)...)
		stale := r.await(connectors.Received)
		p.close()

		p = s.session(1)
		p.send(slices.Concat(publishPacket(9), publishPacket(3))...)
		p.send(publishPacket(5)...)
		p.send(publishPacket(6)...)
		first, second := r.await(connectors.Received), r.await(connectors.Received)
		stale.Ack()
		second.Ack()
		first.Ack()
		got := make([]byte, 100)
		count, err := p.socket.Read(got)
		must(t, err)
		if want := appendPuback(appendPuback(appendPuback(nil, 9), 3), 5); !bytes.Equal(got[:count], want) {
			t.Errorf("got % x, want % x", got[:count], want)
		}

		r.await(connectors.Received).Ack()
		go r.stop()
		p.expect(packets.PUBACK)
		p.expect(packets.DISCONNECT)
	})
}

func TestBacklogFillsReceiveMaximum(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		twin := newTwin(t)
		r := run(t, twinBroker(twin).config("air"))
		r.await(connectors.Subscribed)
		twin.DropAcks(true)
		twin.Publish(on("air", numbers(1500)...)...)
		for count := 0; count < receiveMaximum; {
			event := r.await(connectors.Received)
			if count += len(event.Messages); event.Full != (count >= fullCount) || count > receiveMaximum {
				t.Fatalf("Full is %v at %d messages", event.Full, count)
			}
		}
		twin.DropAcks(false)
		twin.SetDown(true)
		twin.SetDown(false)
		if got := r.expect(numbers(1500)...); !got[receiveMaximum-1].Repeat || got[receiveMaximum].Repeat {
			t.Error("the repeats are not exactly the first window")
		}
	})
}

func TestMemoryForAcksIsBounded(t *testing.T) {
	flood := func(p scriptedPeer) (sent int) {
		burst := bytes.Repeat(publishPacket(1), 5000)
		for ; sent < 1_000_000; sent += 5000 {
			_ = p.socket.SetWriteDeadline(time.Now().Add(time.Second))
			if _, err := p.socket.Write(burst); err != nil {
				break
			}
		}
		return sent
	}
	t.Run("never given", func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			s := newScript(t)
			r := run(t, s.config("a"))
			if sent := flood(s.subscribed()); sent > maxUnacknowledged+5000 {
				t.Errorf("the source took %d messages", sent)
			}
			if count := len(r.await(connectors.Received).Messages); count != maxEventMessages {
				t.Errorf("an event has %d messages", count)
			}
		})
	})
	t.Run("never read", func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			s := newScript(t)
			r := runWith(t, s.config("a"), func(event connectors.Event) {
				if event.Ack != nil {
					event.Ack()
				}
			})
			flood(s.subscribed())
			wantError(t, r.await(connectors.Disconnected).Err, "takes no acknowledgements")
		})
	})
}

func TestHangingUpOnVersion5LeavesAKnownBrokersSessionSure(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newScript(t)
		r := run(t, s.config("a"))
		p := s.fallBack(0)
		if p.grantAt311(); r.await(connectors.Subscribed).Unsure {
			t.Error("a new session is unsure")
		}
		p.close()
		if p = s.fallBack(1); r.await(connectors.Subscribed).Unsure {
			t.Error("a resumed session is unsure")
		}
		// It may have been upgraded, and have begun an empty session. Silence has that checked.
		p.expect(packets.PINGREQ)
		p.send(0xd0, 0)
		p.grantAt311()
		r.await(connectors.Subscribed)
	})
}

// fallBack hangs up on MQTT 5, and accepts 3.1.1.
func (s *script) fallBack(resumed byte) scriptedPeer {
	p := s.accept()
	p.expectConnect(version5)
	p.close()
	p = s.accept()
	p.expectConnect(version311)
	p.send(0x20, 2, resumed, 0)
	return p
}

func (p scriptedPeer) grantAt311() {
	p.expect(packets.SUBSCRIBE)
	p.send(0x90, 3, 0, subscribeID, 1)
}

func TestEachHangUpOfABrokerThatSpokeVersion5LeavesItsSessionUnsure(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newScript(t)
		r := run(t, s.config("a"))
		s.subscribed().close()
		r.await(connectors.Subscribed)
		for i := range 2 {
			p := s.fallBack(1)
			if p.grantAt311(); !r.await(connectors.Subscribed).Unsure {
				t.Errorf("connection %d is sure", i)
			}
			p.close()
		}
	})
}
