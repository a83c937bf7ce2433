//go:build linux

package main

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/user"
	"time"

	"github.com/eclipse/paho.mqtt.golang/packets"
)

type broker struct {
	*process
	address string
}

func (b *broker) url() string { return "tcp://" + b.address }

// startBroker starts a Mosquitto that drops nothing, however far its subscriber falls behind.
func (t *trial) startBroker(extraConfig string) (*broker, error) {
	program := *t.programs[mosquitto]
	if program == "" {
		return nil, errors.New("this needs a broker: install Mosquitto, or give --mosquitto")
	}
	b := &broker{address: freeAddress()}
	config := "listener " + portOf(b.address) + " 127.0.0.1\nallow_anonymous true\nmax_inflight_messages 1000\nmax_queued_messages 5000000\n"
	// Started by root, it would become another user, and then outlive a benchmark that is killed.
	if current, err := user.Current(); err == nil {
		config += "user " + current.Username + "\n"
	}
	err := t.write(map[string]string{"mosquitto.conf": config + extraConfig + "\n"})
	if err != nil {
		return nil, err
	}
	if b.process, err = t.start(nil, program, "-c", "mosquitto.conf"); err != nil {
		return nil, err
	}
	return b, t.await(10*time.Millisecond, patience, func() error {
		conn, err := t.connect(b)
		if err != nil {
			return err
		}
		return conn.Close()
	})
}

// logSubscriptions is the broker's setting that awaitSubscriber needs.
const logSubscriptions = "log_type error\nlog_type warning\nlog_type subscribe"

// awaitSubscriber is for peers that don't tell when they are ready.
func (t *trial) awaitSubscriber(b *broker) error {
	return t.await(20*time.Millisecond, patience, func() error {
		log, err := os.ReadFile(b.stderr)
		if err == nil && !bytes.Contains(log, []byte(" 1 site/#")) {
			return errors.New("nothing has subscribed at QoS 1")
		}
		return err
	})
}

// connect opens a bare session. A full client would cost more CPU than the gateway that it measures.
func (t *trial) connect(b *broker) (net.Conn, error) {
	conn, err := net.Dial("tcp", b.address)
	if err != nil {
		return nil, err
	}
	t.own(conn)
	hello := packets.NewControlPacket(packets.Connect).(*packets.ConnectPacket)
	hello.ProtocolName, hello.ProtocolVersion, hello.CleanSession = "MQTT", 4, true
	answer, err := exchange(conn, hello)
	if err != nil {
		return nil, err
	}
	if ack, ok := answer.(*packets.ConnackPacket); !ok || ack.ReturnCode != packets.Accepted {
		return nil, fmt.Errorf("the broker answered %v", answer)
	}
	return conn, nil
}

func exchange(conn net.Conn, request packets.ControlPacket) (packets.ControlPacket, error) {
	if err := request.Write(conn); err != nil {
		return nil, err
	}
	return packets.ReadPacket(conn)
}

// subscribe calls handle, from one goroutine, until the trial ends.
func (t *trial) subscribe(b *broker, filter string, handle func(payload []byte)) error {
	conn, err := t.connect(b)
	if err != nil {
		return err
	}
	request := packets.NewControlPacket(packets.Subscribe).(*packets.SubscribePacket)
	request.MessageID, request.Topics, request.Qoss = 1, []string{filter}, []byte{1}
	if _, err := exchange(conn, request); err != nil {
		return err
	}
	go receive(conn, handle)
	return nil
}

// receive takes messages until the connection ends. It also answers what a bridge asks of a broker.
func receive(conn io.ReadWriter, handle func(payload []byte)) {
	in, out := bufio.NewReaderSize(conn, 128<<10), bufio.NewWriter(conn)
	for {
		packet, err := packets.ReadPacket(in)
		if err != nil {
			return
		}
		var answer packets.ControlPacket
		switch p := packet.(type) {
		case *packets.PublishPacket:
			if handle(p.Payload); p.Qos > 0 {
				answer = &packets.PubackPacket{FixedHeader: packets.FixedHeader{MessageType: packets.Puback}, MessageID: p.MessageID}
			}
		case *packets.UnsubscribePacket:
			answer = &packets.UnsubackPacket{FixedHeader: packets.FixedHeader{MessageType: packets.Unsuback}, MessageID: p.MessageID}
		case *packets.ConnectPacket:
			answer = packets.NewControlPacket(packets.Connack)
		case *packets.PingreqPacket:
			answer = packets.NewControlPacket(packets.Pingresp)
		}
		if answer != nil && answer.Write(out) != nil {
			return
		}
		if in.Buffered() == 0 && out.Flush() != nil {
			return
		}
	}
}
