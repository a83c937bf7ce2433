//go:build linux

package main

import (
	"encoding/json"
	"errors"
	"net"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// farEnd is where a bridge forwards to. It runs the job on what arrives, to show that all did.
type farEnd struct {
	mutex    sync.Mutex
	conns    []*net.TCPConn
	payloads [][]byte
}

func startBridge(t *trial, _ workload) (*agent, error) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return nil, err
	}
	t.own(listener)
	far := &farEnd{}
	go far.serve(t, listener)
	b, err := t.startBroker("connection uplink\naddress " + listener.Addr().String() + "\ntopic site/# out 1\nnotifications false")
	if err != nil {
		return nil, err
	}
	a := &agent{process: b.process, broker: b, linkBytes: far.linkBytes, finished: far.finished, check: far.check}
	return a, t.await(10*time.Millisecond, patience, func() error {
		far.mutex.Lock()
		defer far.mutex.Unlock()
		if len(far.conns) == 0 {
			return errors.New("the bridge has not connected")
		}
		return nil
	})
}

func (f *farEnd) serve(t *trial, listener *net.TCPListener) {
	for {
		conn, err := listener.AcceptTCP()
		if err != nil {
			return
		}
		t.own(conn)
		f.mutex.Lock()
		f.conns = append(f.conns, conn)
		f.mutex.Unlock()
		go receive(conn, func(payload []byte) {
			f.mutex.Lock()
			defer f.mutex.Unlock()
			f.payloads = append(f.payloads, payload)
		})
	}
}

func (f *farEnd) finished(load *traffic) error {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	return reached(len(f.payloads), load.count())
}

// A message has the fields that readings and alerts share.
type message struct {
	Device      string
	TS          millis
	Temperature float64
}

func (f *farEnd) check(load *traffic) error {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	got := table{}
	for _, payload := range f.payloads {
		var m message
		if err := json.Unmarshal(payload, &m); err != nil {
			return err
		}
		got.addReading(m.Device, int64(m.TS), load.window, m.Temperature)
	}
	return load.check(got.rows())
}

// linkBytes asks the kernel, as only it sees the packets. Those of loopback can be larger than
// a real link's, which is in the bridge's favour.
func (f *farEnd) linkBytes() (bytes float64, err error) {
	const headerBytes = 20 + 32 // IPv4, and TCP with timestamps
	f.mutex.Lock()
	defer f.mutex.Unlock()
	for _, conn := range f.conns {
		raw, err := conn.SyscallConn()
		if err != nil {
			return 0, err
		}
		var info *unix.TCPInfo
		if closed := raw.Control(func(fd uintptr) { info, err = unix.GetsockoptTCPInfo(int(fd), unix.IPPROTO_TCP, unix.TCP_INFO) }); closed != nil || err != nil {
			return 0, errors.Join(closed, err)
		}
		bytes += float64(info.Bytes_received+info.Bytes_sent) + headerBytes*float64(info.Segs_in+info.Segs_out)
	}
	return bytes, nil
}
