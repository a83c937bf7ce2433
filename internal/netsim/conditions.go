// Package netsim stands in for the network between gateways and their cloud: links that delay,
// lose, reorder and repeat packets, with UDP and TCP on top of them.
package netsim

import "time"

// Conditions are a link's state at one time. The zero value is a perfect link.
// Up is from the gateway to the cloud.
type Conditions struct {
	// Delay is one way. Each packet takes up to Jitter more, and keeps its place.
	Delay, Jitter time.Duration
	// RateUp and RateDown are in bytes a second, or zero for no limit.
	RateUp, RateDown int64
	// Loss is the share of packets that are lost, in runs whose mean length is Burst if that is above 1.
	Loss, Burst float64
	// Reorder is the share of packets that are overtaken, and Duplicate of those that come twice.
	Reorder, Duplicate float64
	// MTU, if above zero, is the largest IP packet that passes.
	MTU int
	// NATTimeout, if above zero, is the silence after which a NAT forgets a flow.
	NATTimeout time.Duration
	// These drop without a word.
	NoUp, NoDown, NoUDP, NoTCP bool
}
