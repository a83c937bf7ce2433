package sparkplug

import (
	"maps"
	"time"

	"google.golang.org/protobuf/encoding/protowire"
)

// A node that is asked again and again waits twice as long each time, as its births evidently don't help.
const (
	firstRequestWait = 10 * time.Second
	maxRequestWait   = 10 * time.Minute
	// maxRequestsPerSecond keeps a whole plant from answering at once.
	maxRequestsPerSecond = 20
)

// requests limits rebirth requests. It is not saved: a replay makes none.
type requests struct {
	asked    map[string]request
	second   time.Time
	inSecond int
}

type request struct {
	at   time.Time
	wait time.Duration
}

// isSettled reports whether the node has needed no request for so long that its wait starts anew.
func (r request) isSettled(now time.Time) bool { return now.Sub(r.at) > r.wait+maxRequestWait }

// rebirth asks the node of a topic for its births, unless it is too soon.
func (r *requests) rebirth(t *topic, reply func(topic string, payload []byte)) {
	now := time.Now()
	if r.asked == nil {
		r.asked = map[string]request{}
	}
	if now.Sub(r.second) >= time.Second {
		r.second, r.inSecond = now, 0
		maps.DeleteFunc(r.asked, func(_ string, old request) bool { return old.isSettled(now) })
	}
	last := r.asked[t.nodeID()]
	if r.inSecond == maxRequestsPerSecond || now.Sub(last.at) < last.wait {
		return
	}
	r.inSecond++
	r.asked[t.nodeID()] = request{now, min(max(2*last.wait, firstRequestWait), maxRequestWait)}
	reply(namespace+"/"+string(t.group)+"/"+nodeCommand+"/"+string(t.node), rebirthRequest(now))
}

func rebirthRequest(now time.Time) []byte {
	number := func(to []byte, field protowire.Number, value uint64) []byte {
		return protowire.AppendVarint(protowire.AppendTag(to, field, varint), value)
	}
	m := protowire.AppendString(protowire.AppendTag(nil, metricName, delimited), "Node Control/Rebirth")
	m = number(number(m, metricDatatype, uint64(typeBoolean)), booleanValue, 1)
	p := number(nil, payloadTimestamp, uint64(now.UnixMilli()))
	return protowire.AppendBytes(protowire.AppendTag(p, payloadMetrics, delimited), m)
}
