//go:build linux

package main

import (
	"encoding/json"
	"fmt"
	"net"
	"net/netip"
	"os"
	"strings"
	"time"

	"github.com/prometheus/procfs"

	"github.com/blinklist/blinklist/internal/trust"
)

// fleetStateMemory leaves most of a node's GiB to the connections, however long the phases are.
const fleetStateMemory = "128MiB"

// A fleetCloud is the nodes that a swarm delivers to, and their JetStream servers unless that is embedded.
type fleetCloud struct {
	*site
	nodes   []*cloudNode
	servers []*process
	// natsURLs is empty with an embedded JetStream. monitor is the first server's HTTP address.
	natsURLs, monitor string
}

type cloudNode struct {
	*process
	listen, http, dir string
	// peakMiB is that of its processes that have been killed.
	peakMiB float64
}

// startNATS starts three servers of the release that the cloud embeds, each in a process of its own.
func (c *fleetCloud) startNATS() error {
	if err := c.build("github.com/nats-io/nats-server/v2"); err != nil {
		return err
	}
	var clients, peers, monitors, urls, routes []string
	for i := range 3 {
		clients, peers, monitors = append(clients, freeAddress()), append(peers, freeAddress()), append(monitors, freeAddress())
		urls, routes = append(urls, "nats://"+clients[i]), append(routes, `"nats://`+peers[i]+`"`)
	}
	for i := range clients {
		name := fmt.Sprint("nats", i)
		config := fmt.Sprintf("server_name: %s\nlisten: %q\nhttp: %q\njetstream { store_dir: %[1]q, sync_interval: always }\n"+
			"cluster { name: bench, listen: %[4]q, routes: [%s] }\n", name, clients[i], monitors[i], peers[i], strings.Join(routes, ", "))
		if err := c.write(map[string]string{name + ".conf": config}); err != nil {
			return err
		}
		server, err := c.start(nil, c.binary("nats-server"), "--config", name+".conf")
		if err != nil {
			return err
		}
		c.servers = append(c.servers, server)
	}
	c.natsURLs, c.monitor = strings.Join(urls, ","), monitors[0]
	for _, monitor := range monitors {
		if err := c.awaitOK(monitor, "/healthz"); err != nil {
			return err
		}
	}
	return nil
}

// addNode returns the addresses of all nodes, once the new one is ready.
func (c *fleetCloud) addNode() (addresses []net.Addr, err error) {
	c.nodes = append(c.nodes, &cloudNode{listen: freeAddress(), http: freeAddress(), dir: fmt.Sprint("node", len(c.nodes))})
	c.cloudHTTP = c.nodes[0].http
	for _, n := range c.nodes {
		addresses = append(addresses, n.address())
	}
	return addresses, c.startNode(c.nodes[len(c.nodes)-1])
}

func (n *cloudNode) address() net.Addr {
	return net.UDPAddrFromAddrPort(netip.MustParseAddrPort(n.listen))
}

func (c *fleetCloud) startNode(n *cloudNode) (err error) {
	n.process, err = c.start([]string{"BLINKLIST_TOKEN=" + c.token}, c.binary("blinklist"), "cloud", "--data", n.dir, "--node", n.dir,
		"--listen", n.listen, "--http", n.http, "--job", "job.sql", "--nats", c.natsURLs, "--state-memory", fleetStateMemory)
	if err != nil {
		return err
	}
	return c.awaitOK(n.http, "/readyz")
}

func (c *fleetCloud) invite(name string) (token trust.Token, err error) {
	text, err := c.invitation(name)
	if err != nil {
		return token, err
	}
	return trust.ParseToken(text)
}

func (c *fleetCloud) nodeProcesses() (processes []*process) {
	for _, n := range c.nodes {
		processes = append(processes, n.process)
	}
	return processes
}

// notePeak takes in the kernel's peak of the resident memory, with mapped files.
func (n *cloudNode) notePeak() error {
	proc, err := procfs.NewProc(n.pid())
	if err != nil {
		return err
	}
	status, err := proc.NewStatus()
	n.peakMiB = max(n.peakMiB, float64(status.VmHWM)/mebibyte)
	return err
}

// forgetPeak starts the peak anew, from what the node holds now.
func (n *cloudNode) forgetPeak() error {
	n.peakMiB = 0
	return os.WriteFile(fmt.Sprintf("/proc/%d/clear_refs", n.pid()), []byte("5"), 0)
}

// storedBytes is what one JetStream server holds.
func (c *fleetCloud) storedBytes() (float64, error) {
	var account struct{ Bytes float64 }
	answer, err := c.call(c.monitor, "/jsz", "", nil)
	if err == nil {
		err = json.Unmarshal(answer, &account)
	}
	return account.Bytes, err
}

// spent is what some processes have used together.
type spent struct {
	cpu     time.Duration
	written float64
}

func spentBy(processes []*process) (sum spent, err error) {
	for _, p := range processes {
		written, err := p.writtenBytes()
		if err != nil {
			return sum, err
		}
		sum.cpu, sum.written = sum.cpu+p.cpu(), sum.written+written
	}
	return sum, nil
}
