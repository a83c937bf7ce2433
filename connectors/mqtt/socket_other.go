//go:build !linux

package mqtt

import (
	"net"
	"time"
)

type socketTuner struct{}

func newSocketTuner(net.Conn) socketTuner { return socketTuner{} }

func (socketTuner) hurry() {}

func (socketTuner) gather(int, time.Duration) {}
