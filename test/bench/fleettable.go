//go:build linux

package main

import (
	"fmt"
	"slices"
	"strings"
)

// These have a figure for each arrangement of the cloud, in a table of their own.
var (
	fleetEnrol      = &row{title: "Inviting all, until all have joined and deliver, s"}
	fleetDrop       = &row{title: "All drop at once, until all deliver again, s"}
	fleetMedian     = &row{title: "Sealed to confirmed, median, ms"}
	fleetP99        = &row{title: "Sealed to confirmed, p99, ms"}
	fleetNodeCPU    = &row{title: "CPU for a segment, of all nodes, µs"}
	fleetServerCPU  = &row{title: "CPU for a segment, of the three NATS servers, µs"}
	fleetTaskCPU    = &row{title: "Time that all tasks work for a segment, µs"}
	fleetSkew       = &row{title: "Time that the busiest task works, over the mean"}
	fleetViewSkew   = &row{title: "The same, among the view tasks"}
	fleetSegment    = &row{title: "Bytes of a segment"}
	fleetWritten    = &row{title: "Bytes written to the disk for a segment, by all processes"}
	fleetStored     = &row{title: "Bytes that a NATS server holds, for each segment so far"}
	fleetRestart    = &row{title: "A node is killed and started, until all deliver again, s"}
	fleetNodeMemory = &row{title: "Peak resident memory of the largest node, MiB"}
	fleetFigures    = []*row{fleetEnrol, fleetDrop, fleetMedian, fleetP99, fleetNodeCPU, fleetServerCPU, fleetTaskCPU, fleetSkew, fleetViewSkew, fleetSegment, fleetWritten, fleetStored, fleetRestart, fleetNodeMemory}
)

// fleetTable has a column for each arrangement, if any was run.
func (b *bench) fleetTable() string {
	if b.fleetColumns == nil {
		return ""
	}
	line := func(first string, text func(contender) string) string {
		cells := []string{first}
		for _, column := range b.fleetColumns {
			cells = append(cells, text(column))
		}
		return tableLine(cells...)
	}
	var out strings.Builder
	out.WriteString("\n" + line(fmt.Sprint("A fleet of ", b.fleet.gateways), func(column contender) string { return string(column) }))
	out.WriteString(tableLine(slices.Repeat([]string{"---"}, 1+len(b.fleetColumns))...))
	for _, r := range fleetFigures {
		out.WriteString(line(r.title, func(column contender) string { return b.text(cell{r, column}) }))
	}
	return out.String()
}
