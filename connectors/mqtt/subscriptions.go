package mqtt

import (
	"bytes"
	"encoding/json"
	"fmt"
	"log/slog"
	"slices"

	"github.com/eclipse/paho.golang/packets"

	"github.com/blinklist/blinklist/connectors"
)

const (
	stateVersion = 1

	unsubscribeID = 1
	subscribeID   = 2
	// undoOffset gives the packets that undo a change ids of their own.
	undoOffset = 2
)

// state is what a source keeps between starts, as JSON.
type state struct {
	Version int `json:"version"`
	// Session names the broker and the client id that the filters were subscribed under.
	Session string   `json:"session"`
	Filters []string `json:"filters"`
	// Connecting says that a CONNECT may have begun a new session since.
	Connecting bool `json:"connecting,omitempty"`
	// Spoken is the highest protocol level that the broker has accepted.
	Spoken version `json:"spoken,omitempty"`
}

// subscriptions brings the broker's session to the wanted filters, across connections.
// It sends no more than it must, since each SUBSCRIBE repeats the retained messages.
type subscriptions struct {
	session string
	wanted  []string
	log     *slog.Logger

	held []string
	// doubtful says that the session may lack some of held.
	doubtful bool
	// unsure says that a CONNECT's answer was lost, or not kept. connecting is the stored state's.
	unsure, connecting bool
	spoken             version
	// proven says that a message or a SUBACK has shown the session to have subscriptions. A broker
	// may resume one that has none.
	proven bool
	// adding and removing await the broker's answer on this connection.
	adding, removing []string
}

// restore takes a state that it can't read for none, which costs one needless SUBSCRIBE.
func (s *subscriptions) restore(encoded []byte) {
	var stored state
	if json.Unmarshal(encoded, &stored) == nil && stored.Version == stateVersion {
		s.held, s.doubtful = stored.Filters, stored.Session != s.session || stored.Connecting
		s.unsure, s.connecting = stored.Connecting, stored.Connecting
		if stored.Session == s.session {
			s.spoken = stored.Spoken
		}
	}
}

func (s *subscriptions) encode() []byte {
	encoded, _ := json.Marshal(state{stateVersion, s.session, s.held, s.connecting, s.spoken}) // Strings always encode.
	return encoded
}

// announce comes before each CONNECT. A crash just after the broker has answered with a new session
// would otherwise leave one that resumes, has no subscriptions, and passes for the old one.
func (s *subscriptions) announce(handle func(connectors.Event)) {
	if len(s.held) > 0 && !s.connecting {
		s.connecting = true
		handle(connectors.Event{Kind: connectors.Connecting, State: s.encode()})
	}
}

// noteAttempt takes in what connect returned. A broker that has only ever spoken 3.1.1 begins no session
// by hanging up on MQTT 5, unless it was just upgraded. So that session must still prove itself.
func (s *subscriptions) noteAttempt(conn *connection, unanswered bool) {
	switch {
	case !unanswered:
	case conn != nil && s.spoken == version311:
		s.proven = false
	default:
		s.doubtful, s.unsure = true, true
	}
	if conn != nil {
		s.spoken = max(s.spoken, conn.version)
	}
}

// begin asks a new connection for what is missing.
func (s *subscriptions) begin(conn *connection) error {
	if !conn.connack.SessionPresent {
		s.held, s.unsure = nil, false
	}
	s.adding, s.removing = without(s.wanted, s.held), without(s.held, s.wanted)
	if s.doubtful {
		s.adding = s.wanted
	}
	return change(conn, s.removing, s.adding, 0)
}

// change removes first, so that an old and a new filter never both deliver a message.
func change(conn *connection, remove, add []string, idOffset uint16) error {
	var request bytes.Buffer
	if len(remove) > 0 {
		if err := conn.version.writeUnsubscribe(&request, unsubscribeID+idOffset, remove); err != nil {
			return err
		}
	}
	if len(add) > 0 {
		if err := conn.version.writeSubscribe(&request, subscribeID+idOffset, add); err != nil {
			return err
		}
	}
	conn.send(request.Bytes())
	return nil
}

func (s *subscriptions) pending() bool { return len(s.adding)+len(s.removing) > 0 }

// settle records that the session has the wanted filters, and returns the state to store.
func (s *subscriptions) settle() []byte {
	s.held, s.doubtful, s.unsure, s.connecting = s.wanted, false, false, false
	return s.encode()
}

// answer takes a SUBACK or an UNSUBACK.
func (s *subscriptions) answer(conn *connection, p packet) error {
	id, reasons, err := conn.version.parseReasons(p.body)
	switch {
	case err != nil:
		return err
	case p.kind == packets.UNSUBACK && id == unsubscribeID && len(s.removing) > 0:
		for i, code := range reasons[:min(len(reasons), len(s.removing))] {
			if code >= firstFailure {
				return s.undo(conn, fmt.Errorf("it refused to unsubscribe from %q: %w", s.removing[i], reason(code)))
			}
		}
		s.removing = nil
	case p.kind == packets.SUBACK && id == subscribeID && len(s.adding) > 0 && len(reasons) == len(s.adding):
		for i, code := range reasons {
			if code >= firstFailure {
				return s.undo(conn, fmt.Errorf("it refused the subscription to %q, which its ACL must allow: %w",
					s.adding[i], reason(code)))
			}
			if code == packets.SubackGrantedQoS0 {
				s.log.Warn("the MQTT broker grants only QoS 0, so a crash or an outage loses messages", "topic", s.adding[i])
			}
		}
		s.adding, s.proven = nil, true
	default:
		return malformed("a SUBACK or UNSUBACK matches no request")
	}
	return nil
}

// undo puts the session back as the stored state describes it. Otherwise a job that returns to its
// old topics would take them for subscribed, and hear nothing.
func (s *subscriptions) undo(conn *connection, cause error) error {
	if err := change(conn, without(s.wanted, s.held), without(s.held, s.wanted), undoOffset); err != nil {
		return err
	}
	return cause
}

func without(filters, unwanted []string) []string {
	return slices.DeleteFunc(slices.Clone(filters), func(filter string) bool { return slices.Contains(unwanted, filter) })
}
