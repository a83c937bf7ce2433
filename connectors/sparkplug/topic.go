package sparkplug

import (
	"bytes"
	"errors"
	"fmt"
	"unicode/utf8"
)

const namespace = "spBv1.0"

// The types of messages.
const (
	nodeBirth     = "NBIRTH"
	nodeData      = "NDATA"
	nodeDeath     = "NDEATH"
	nodeCommand   = "NCMD"
	deviceBirth   = "DBIRTH"
	deviceData    = "DDATA"
	deviceDeath   = "DDEATH"
	deviceCommand = "DCMD"
	hostState     = "STATE"
)

var messageTypes = []string{nodeData, deviceData, nodeBirth, deviceBirth, nodeDeath, deviceDeath, nodeCommand, deviceCommand}

var errTopic = errors.New("the topic is not Sparkplug B's, which is spBv1.0/GROUP/TYPE/NODE, with /DEVICE for the types that start with D; " +
	"subscribe only to those, as with 'topic' = 'spBv1.0/#'")

// topic points into a message's topic. A part that it lacks is empty.
type topic struct {
	kind                      string
	group, node, device, host []byte
}

func parseTopic(text []byte) (topic, error) {
	if len(text) > maxTopicBytes {
		return topic{}, fmt.Errorf("the topic has more than %d bytes; use shorter ids", maxTopicBytes)
	}
	var parts [5][]byte
	count := 0
	for rest, more := text, true; more; count++ {
		if count == len(parts) {
			return topic{}, errTopic
		}
		if parts[count], rest, more = bytes.Cut(rest, []byte("/")); len(parts[count]) == 0 {
			return topic{}, errTopic
		}
	}
	switch {
	case !utf8.Valid(text):
	case count == 2 && string(parts[0]) == hostState: // before Sparkplug 3.0
		return topic{kind: hostState, host: parts[1]}, nil
	case string(parts[0]) != namespace:
	case count == 3 && string(parts[1]) == hostState:
		return topic{kind: hostState, host: parts[2]}, nil
	case count >= 4:
		for _, kind := range messageTypes {
			if kind == string(parts[2]) && (kind[0] == 'D') == (count == 5) {
				return topic{kind: kind, group: parts[1], node: parts[3], device: parts[4]}, nil
			}
		}
	}
	return topic{}, errTopic
}

func (t *topic) isBirth() bool   { return t.kind == nodeBirth || t.kind == deviceBirth }
func (t *topic) isDeath() bool   { return t.kind == nodeDeath || t.kind == deviceDeath }
func (t *topic) isCommand() bool { return t.kind == nodeCommand || t.kind == deviceCommand }

// nodeID names an edge node among all.
func (t *topic) nodeID() string { return string(t.group) + "/" + string(t.node) }
