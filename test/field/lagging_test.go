package field

import (
	"testing"
	"time"
)

func TestSinkOnALaggingNodeWaitsForAPredecessorThatMovesToANewPartition(t *testing.T) {
	job := func(factor string) string {
		return readings + into("latest", "device STRING PRIMARY KEY NOT ENFORCED, v BIGINT", "") + "SELECT device, v * " + factor + " FROM readings;"
	}
	simulateCluster(t, 1, 2, job("1"), func(t *testing.T, c *cluster) {
		c.apply(job("10")) // in the slot 2, and its successor in 1
		g := c.joinAll("north", "partials")
		c.destination.with("latest", func(t *destinationTable) { t.stuckOn = "d,10" })
		g.measure(1)
		c.await("SELECT problem FROM _sinks", "connection refused")
		c.apply(job("100"))
		c.pass(time.Minute)
		g.measure(2)
		c.await("SELECT state, waiting_rows FROM _sinks ORDER BY state DESC", "running,1; draining,1")

		first, lagging := c.owner("views-0"), c.owner("views-1")
		if first == lagging {
			t.Fatal("one node has both view tasks")
		}
		catchUp, grown := lagging.lagBehindCatalog(), make(chan error)
		go func() { grown <- first.SetPartitions(t.Context(), 4) }()
		c.pass(time.Minute)
		catchUp()
		c.must(<-grown)
		c.destination.with("latest", func(t *destinationTable) { t.stuckOn = "" })
		c.await("SELECT state, waiting_rows FROM _sinks", "running,0")
		c.settleRows("latest", "d,200")
	})
}
