// Command lpp is a plug-in that decodes Cayenne LPP, a payload format of LoRaWAN sensors.
//
//	GOOS=wasip1 GOARCH=wasm go build -buildmode=c-shared -ldflags=-s -o lpp.wasm ./lpp
package main

import (
	"errors"
	"strconv"

	"github.com/blinklist/blinklist/plugin"
)

// lastPort is the highest that LoRaWAN gives to applications. Port 0 has the network's own commands.
const lastPort = 223

// frame decodes a table whose payloads are bare frames.
//
//go:wasmexport frame
func frame() {
	plugin.Run(func(args []plugin.Value) (any, error) { return decode(args[0].Bytes()) })
}

// uplink is a function of the frame and the port that a network server has put into its JSON.
//
//go:wasmexport uplink
func uplink() {
	plugin.Run(func(args []plugin.Value) (any, error) {
		if port := args[1].Int(); port < 1 || port > lastPort {
			return nil, nil
		}
		return decode(args[0].Bytes())
	})
}

// main never runs. It only shows linters that the exports are in use.
func main() { _, _ = frame, uplink }

// quantity is a big-endian number, of which so many make one unit.
type quantity struct {
	name    string
	bytes   int
	signed  bool
	perUnit float64
}

// types has the quantities that follow each type's byte, which is its IPSO object's id less 3200.
var types = map[byte][]quantity{
	0:   {{"digital_input", 1, false, 1}},
	1:   {{"digital_output", 1, false, 1}},
	2:   {{"analog_input", 2, true, 100}},
	3:   {{"analog_output", 2, true, 100}},
	101: {{"illuminance", 2, false, 1}},
	102: {{"presence", 1, false, 1}},
	103: {{"temperature", 2, true, 10}},
	104: {{"humidity", 1, false, 2}},
	113: {{"acceleration_x", 2, true, 1000}, {"acceleration_y", 2, true, 1000}, {"acceleration_z", 2, true, 1000}},
	115: {{"pressure", 2, false, 10}},
	134: {{"rotation_x", 2, true, 100}, {"rotation_y", 2, true, 100}, {"rotation_z", 2, true, 100}},
	136: {{"latitude", 3, true, 10_000}, {"longitude", 3, true, 10_000}, {"altitude", 3, true, 100}},
}

// decode gives a row for each quantity. A frame is any number of: a channel, a type, and that type's quantities.
func decode(frame []byte) (rows []plugin.Row, _ error) {
	for len(frame) > 0 {
		if len(frame) < 2 {
			return nil, errors.New("the frame ends after a channel")
		}
		channel, quantities := frame[0], types[frame[1]]
		if quantities == nil {
			return nil, errors.New("there is no type " + strconv.Itoa(int(frame[1])) + " in Cayenne LPP")
		}
		frame = frame[2:]
		for _, q := range quantities {
			if len(frame) < q.bytes {
				return nil, errors.New("the frame ends within its " + q.name)
			}
			rows = append(rows, plugin.Row{{Name: "channel", Value: channel}, {Name: "quantity", Value: q.name}, {Name: "reading", Value: q.read(frame)}})
			frame = frame[q.bytes:]
		}
	}
	return rows, nil
}

func (q quantity) read(data []byte) float64 {
	value := int64(data[0])
	if q.signed {
		value = int64(int8(data[0]))
	}
	for _, b := range data[1:q.bytes] {
		value = value<<8 | int64(b)
	}
	return float64(value) / q.perUnit
}
