package offload

import (
	"context"
	"math/rand/v2"
)

// TrialBytes take more packets than pass a firewall that cuts off a flow once it has seen its start.
const TrialBytes = 16 << 10

// Try finds out whether a new link carries data, before its greeting. The cloud's answer to a trial
// begins no session, so it disturbs none. It returns the cloud's time. If ctx ends first, the link is closed.
func (l *Link) Try(ctx context.Context) (now int64, err error) {
	stop := context.AfterFunc(ctx, func() { l.Close(nil) })
	filler := make([]byte, TrialBytes)
	_, _ = rand.NewChaCha8([32]byte{}).Read(filler) // it must not compress
	var answer Message
	if err = l.Send(Message{Trial: filler}); err == nil {
		answer, err = l.Receive()
	}
	if !stop() {
		return 0, context.Cause(ctx)
	}
	return answer.Now, err
}
