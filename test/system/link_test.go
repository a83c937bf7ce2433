package system

import (
	"encoding/base64"
	"encoding/pem"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/blinklist/blinklist/internal/mqtttest"
)

// unresolvable is a name that Go's resolver turns down without asking any server.
const unresolvable = "cloud.onion:443"

// splice copies both ways between a connection and the cloud, until either ends.
func (c *cloud) splice(near net.Conn) {
	defer func() { _ = near.Close() }()
	far, err := net.Dial("tcp", c.listen)
	if err != nil {
		return
	}
	go func() {
		_, _ = io.Copy(far, near)
		_ = far.Close()
	}()
	_, _ = io.Copy(near, far)
}

// proxy is an HTTP proxy that knows one user and one destination.
func (c *cloud) proxy(w http.ResponseWriter, r *http.Request) {
	switch {
	case r.Header.Get("Proxy-Authorization") != "Basic "+base64.StdEncoding.EncodeToString([]byte("plant:hush/hush")):
		w.WriteHeader(http.StatusProxyAuthRequired)
	case r.Method != http.MethodConnect || r.Host != unresolvable:
		w.WriteHeader(http.StatusForbidden)
	default:
		if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
			_, _ = io.WriteString(conn, "HTTP/1.1 200 Connection established\r\n\r\n")
			c.splice(conn)
		}
	}
}

// invite returns a gateway that has yet to be started.
func (c *cloud) invite(broker *mqtttest.Server, env ...string) *gateway {
	g := &gateway{dir: c.t.TempDir(), http: mqtttest.FreeAddress(c.t), command: []string{"blinklist-edge", "run"}}
	token := c.cli("gateway", "invite", "north").output()
	g.env = append(env, "MQTT_URL="+broker.URL, "BLINKLIST_DATA="+g.dir, "BLINKLIST_HTTP="+g.http, "BLINKLIST_JOIN="+token)
	return g
}

func (g *gateway) linkStatus() string { return get(g.http, "/status") }

func TestGatewayJoinsAndDeliversThroughAProxy(t *testing.T) {
	for scheme, serve := range map[string]func(http.Handler) *httptest.Server{"http": httptest.NewServer, "https": httptest.NewTLSServer} {
		t.Run(scheme, func(t *testing.T) {
			broker, c := mqtttest.Mosquitto(t), startCloud(t, "--job", "examples/sensors.sql")
			proxy := serve(http.HandlerFunc(c.proxy))
			defer proxy.Close()
			through := func(password string) string {
				return "HTTPS_PROXY=" + scheme + "://plant:" + password + "@" + proxy.Listener.Addr().String()
			}
			g := c.invite(broker, "BLINKLIST_CLOUD="+unresolvable, through("hush%2Fhush"))
			if scheme == "https" {
				root := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: proxy.Certificate().Raw})
				g.env = append(g.env, "SSL_CERT_FILE="+write(t, "proxy.pem", string(root)))
			}

			for change, advice := range map[string]string{through("hush"): "wants a user and password", "BLINKLIST_CLOUD=cloud.onion:7400": "403 Forbidden; it must allow CONNECT"} {
				wrong := start(t, append(slices.Clone(g.env), change), "blinklist-edge", "run")
				await(t, advice, g.linkStatus)
				if said := g.linkStatus() + wrong.stderr.String(); strings.Contains(said, "hush") {
					t.Fatal("the password is shown:", said)
				}
				wrong.terminate()
			}

			g.start(t)
			contains(t, g.linkStatus(), `"link_transport":"tcp"`)
			broker.Publish(t, temperatures(0, 1000)...)
			c.awaitRow(counted, `{"n":1000,"peak":49.0}`)
			c.kill()
			broker.Publish(t, temperatures(1000, 1000)...)
			c.start(t)
			c.awaitRow(counted, `{"n":2000,"peak":49.0}`)
			c.cli("gateway", "remove", "north").output()
			await(t, "not in the cloud's fleet", g.linkStatus)
		})
	}
}

// firewall relays TCP to the cloud, and UDP while passUDP is set.
func (c *cloud) firewall(t *testing.T, passUDP *atomic.Bool) string {
	address := mqtttest.FreeAddress(t)
	streams, err := net.Listen("tcp", address)
	must(t, err)
	packets, err := net.ListenPacket("udp", address)
	must(t, err)
	cloudAddress, err := net.ResolveUDPAddr("udp", c.listen)
	must(t, err)
	t.Cleanup(func() { _, _ = streams.Close(), packets.Close() })
	go func() {
		for conn, err := streams.Accept(); err == nil; conn, err = streams.Accept() {
			go c.splice(conn)
		}
	}()
	go func() {
		var gateway net.Addr
		for packet := make([]byte, 2000); ; {
			n, from, err := packets.ReadFrom(packet)
			if err != nil {
				return
			}
			to := gateway
			if from.String() != c.listen {
				gateway, to = from, cloudAddress
			}
			if passUDP.Load() {
				_, _ = packets.WriteTo(packet[:n], to)
			}
		}
	}()
	return address
}

func TestGatewayFallsBackToTCPAndReturnsToQUIC(t *testing.T) {
	broker, c := mqtttest.Mosquitto(t), startCloud(t, "--job", "examples/sensors.sql")
	var passUDP atomic.Bool
	g := c.invite(broker, "BLINKLIST_CLOUD="+c.firewall(t, &passUDP))
	g.start(t)
	contains(t, g.linkStatus(), `"link_transport":"tcp"`)
	passUDP.Store(true)
	broker.Publish(t, temperatures(0, 1000)...)
	await(t, `"link_transport":"quic"`, g.linkStatus)
	broker.Publish(t, temperatures(1000, 1000)...)
	c.awaitRow(counted, `{"n":2000,"peak":49.0}`)
}

func TestCloudTakesOneFreePortForBothTransports(t *testing.T) {
	c := start(t, []string{}, "blinklist", "cloud", "--data", t.TempDir(), "--listen", "127.0.0.1:0", "--http", "127.0.0.1:0")
	await(t, " api=", c.stderr.String)
	_, rest, _ := strings.Cut(c.stderr.String(), "gateways=")
	address, _, _ := strings.Cut(rest, " ")
	conn, err := net.Dial("tcp", address)
	must(t, err)
	must(t, conn.Close())
	start(t, []string{}, "blinklist", "cloud", "--data", t.TempDir(), "--listen", address, "--http", "127.0.0.1:0").fails("choose another --listen address")
}
