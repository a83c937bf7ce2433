package main

import (
	"encoding/hex"
	"fmt"
	"strings"
	"testing"
)

// The first four frames are the examples of Cayenne LPP's specification, and the next has its other types.
func TestDecode(t *testing.T) {
	for frame, want := range map[string]string{
		"03 67 01 10 05 67 00 FF":          "3 temperature 27.2, 5 temperature 25.5",
		"01 67 FF D7":                      "1 temperature -4.1",
		"06 71 04 D2 FB 2E 00 00":          "6 acceleration_x 1.234, 6 acceleration_y -1.234, 6 acceleration_z 0",
		"01 88 06 76 5f f2 96 0a 00 03 e8": "1 latitude 42.3519, 1 longitude -87.9094, 1 altitude 10",
		"0100FF 020101 0302FF9C 04030064 0565FFFF 066601 0768C8 08732794 09860001FFFF0064": "1 digital_input 255, 2 digital_output 1, " +
			"3 analog_input -1, 4 analog_output 1, 5 illuminance 65535, 6 presence 1, 7 humidity 100, 8 pressure 1013.2, " +
			"9 rotation_x 0.01, 9 rotation_y -0.01, 9 rotation_z 1",
		"":         "",
		"01":       "the frame ends after a channel",
		"01 67 FF": "the frame ends within its temperature",
		"01 FE 00": "there is no type 254 in Cayenne LPP",
	} {
		data, _ := hex.DecodeString(strings.ReplaceAll(frame, " ", ""))
		rows, err := decode(data)
		var got []string
		for _, row := range rows {
			got = append(got, fmt.Sprintf("%v %v %v", row[0].Value, row[1].Value, row[2].Value))
		}
		if err != nil {
			got = append(got, err.Error())
		}
		if strings.Join(got, ", ") != want {
			t.Errorf("%s gave %q, want %s", frame, got, want)
		}
	}
}
