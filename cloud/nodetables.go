package cloud

import (
	"math"
	"slices"

	"github.com/blinklist/blinklist/cloud/internal/cluster"
	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/plan"
)

var (
	nodeColumns = []column.Field{
		{Name: "name", Type: textType}, {Name: "state", Type: textType}, {Name: "address", Type: textType}, {Name: "version", Type: textType},
		{Name: "cores", Type: countType}, {Name: "gateways", Type: countType}, {Name: "tasks", Type: countType}, {Name: "problems", Type: textsType},
	}
	taskColumns = []column.Field{
		{Name: "task", Type: textType}, {Name: "node", Type: textType}, {Name: "state", Type: textType}, {Name: "load", Type: shareType},
		{Name: "busy_seconds", Type: shareType}, {Name: "work_bytes", Type: countType}, {Name: "cached_on", Type: textsType}, {Name: "problem", Type: textType},
	}
)

// nodeTables are those that every node can answer for by itself.
func (c *Cloud) nodeTables() []relation {
	return []relation{tableOf(plan.Relation{Name: "_nodes", Columns: nodeColumns}, c.nodeRows), tableOf(plan.Relation{Name: "_tasks", Columns: taskColumns}, c.taskRows)}
}

// members are as they last said, but for this node, which is as it is now.
func (c *Cloud) members() []cluster.Member {
	all := slices.DeleteFunc(c.cluster.Members(), func(m cluster.Member) bool { return m.Left })
	for i := range all {
		if all[i].Node == c.cluster.Node {
			all[i].Beat = c.describe()
		}
	}
	return all
}

func (c *Cloud) nodeRows(*reading) *column.Batch {
	b := column.NewBatch(nodeColumns)
	for _, m := range c.members() {
		state := "alive"
		switch cutOff := c.unfit() != nil; {
		case cutOff && m.Node == c.cluster.Node:
			state = "cut off"
		case cutOff:
			state = "unknown"
		case !m.Alive():
			state, m.Gateways, m.Tasks = "dead", 0, nil
		}
		for i, text := range []string{m.Name, state, m.Address, m.Release} {
			b.Columns[i].AppendString(text)
		}
		for i, n := range []int{m.Cores, m.Gateways, len(m.Tasks)} {
			b.Columns[4+i].AppendInt(int64(n))
		}
		appendTexts(b.Columns[7], m.Problems)
		b.Len++
	}
	return b
}

func (c *Cloud) taskRows(*reading) *column.Batch {
	b, members := column.NewBatch(taskColumns), c.members()
	for _, name := range cluster.Tasks(c.catalog.Partitions()) {
		var owner cluster.Member
		var cachedOn []string
		for _, m := range members {
			if m.Node == c.cluster.Owner(name) && m.Alive() {
				owner = m
			} else if m.Cached[name] >= 0.5 && m.Alive() {
				cachedOn = append(cachedOn, m.Name)
			}
		}
		report, runs := owner.Tasks[name]
		state := "running"
		switch {
		case !runs || report.Starting:
			state = "starting"
		case report.Problem != "":
			state = "stopped"
		}
		b.Columns[0].AppendString(name.String())
		appendText(b.Columns[1], owner.Name)
		b.Columns[2].AppendString(state)
		b.Columns[3].AppendFloat(math.Round(report.Load*1000) / 1000)
		b.Columns[4].AppendFloat(float64(report.Busy.Microseconds()) / 1e6)
		b.Columns[5].AppendInt(int64(report.Bytes))
		appendTexts(b.Columns[6], cachedOn)
		appendText(b.Columns[7], report.Problem)
		b.Len++
	}
	return b
}
