package system

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"net/netip"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"go.yaml.in/yaml/v4"

	"github.com/blinklist/blinklist/internal/mqtttest"
	"github.com/blinklist/blinklist/internal/streamlog"
)

// deploySecrets start with digits, which NATS would take for a number if they had no quotes.
var deploySecrets = map[string]string{"NATS_PASSWORD": "12ab34", "ROUTE_PASSWORD": "56cd78", "BLINKLIST_TOKEN": clusterToken}

// container is what the files in deploy/ give to one process.
type container struct {
	Args []string          `yaml:"command"`
	Env  map[string]string `yaml:"environment"`
}

func deployFile(t *testing.T, name string) []byte {
	text, err := os.ReadFile(filepath.Join(root, "deploy", name))
	must(t, err)
	return text
}

func composeContainers(t *testing.T) map[string]container {
	var file struct{ Services map[string]container }
	must(t, yaml.Unmarshal([]byte(os.Expand(string(deployFile(t, "compose.yaml")), func(variable string) string {
		name, _, _ := strings.Cut(variable, ":?")
		return deploySecrets[name]
	})), &file))
	return file.Services
}

// statefulSet is the first document of its file.
type statefulSet struct {
	Metadata struct{ Name string }
	Spec     struct {
		Replicas int
		Template struct {
			Spec struct {
				Containers []struct {
					Args []string
					Env  []struct {
						Name, Value string
						From        map[string]map[string]string `yaml:"valueFrom"`
					}
				}
			}
		}
	}
}

func kubernetesContainers(t *testing.T) map[string]container {
	all := map[string]container{}
	for _, name := range []string{"kubernetes/nats.yaml", "kubernetes/nodes.yaml"} {
		var set statefulSet
		first, _, _ := strings.Cut(string(deployFile(t, name)), "\n---\n")
		must(t, yaml.Unmarshal([]byte(first), &set))
		for i := range set.Spec.Replicas {
			pod, given := fmt.Sprint(set.Metadata.Name, "-", i), set.Spec.Template.Spec.Containers[0]
			all[pod] = container{given.Args, map[string]string{}}
			for _, v := range given.Env {
				for earlier, value := range all[pod].Env {
					v.Value = strings.ReplaceAll(v.Value, "$("+earlier+")", value)
				}
				if v.From["fieldRef"]["fieldPath"] == "metadata.name" {
					v.Value = pod
				}
				all[pod].Env[v.Name] = v.Value + deploySecrets[v.From["secretKeyRef"]["key"]]
			}
		}
	}
	return all
}

// loopback stands in for the containers' network. It has a free address for each port of each NATS server.
type loopback map[string]string

var natsAddress = regexp.MustCompile(`(nats-\d)(?:\.nats)?(:\d+)`)

func (l loopback) translate(t *testing.T, text string) string {
	return natsAddress.ReplaceAllStringFunc(text, func(address string) string {
		if address = natsAddress.ReplaceAllString(address, "$1$2"); l[address] == "" {
			l[address] = mqtttest.FreeAddress(t)
		}
		return l[address]
	})
}

func (l loopback) startNATS(t *testing.T, name string, c container) {
	for variable, value := range c.Env {
		t.Setenv(variable, l.translate(t, value))
	}
	options, err := server.ProcessConfigFile(filepath.Join(root, "deploy/nats.conf"))
	must(t, err)
	for host, port := range map[*string]*int{&options.Host: &options.Port, &options.HTTPHost: &options.HTTPPort, &options.Cluster.Host: &options.Cluster.Port} {
		address := netip.MustParseAddrPort(l.translate(t, fmt.Sprint(name, ":", *port)))
		*host, *port = address.Addr().String(), int(address.Port())
	}
	options.StoreDir, options.NoSigs, options.NoLog = t.TempDir(), true, true
	running, err := server.NewServer(options)
	must(t, err)
	running.Start()
	t.Cleanup(func() {
		running.Shutdown()
		running.WaitForShutdown()
	})
}

// startNode overrides only the folder and the addresses to listen on.
func (l loopback) startNode(t *testing.T, c container) *cloud {
	n := &cloud{http: mqtttest.FreeAddress(t), flags: strings.Fields(l.translate(t, strings.Join(c.Args, " ")))}
	for variable, value := range c.Env {
		n.env = append(n.env, variable+"="+l.translate(t, value))
	}
	n.process = start(t, n.env, "blinklist", append(n.flags, "--data", t.TempDir(), "--listen", mqtttest.FreeAddress(t), "--http", n.http)...)
	n.env = append(n.env, "BLINKLIST_URL="+n.http)
	return n
}

func flagsExist(t *testing.T, c container) {
	help := start(t, nil, "blinklist", c.Args[0], "--help").output()
	for _, arg := range c.Args[1:] {
		name, _, _ := strings.Cut(arg, "=")
		contains(t, help, " "+name+" ")
	}
	for variable := range c.Env {
		if name, isFlag := strings.CutPrefix(variable, "BLINKLIST_"); isFlag && name != "TOKEN" {
			contains(t, help, " --"+strings.ToLower(strings.ReplaceAll(name, "_", "-"))+" ")
		}
	}
}

func TestClusterFromDeployFiles(t *testing.T) {
	var image container
	_, command, _ := strings.Cut(string(deployFile(t, "Dockerfile")), "\nCMD ")
	must(t, json.Unmarshal([]byte(command), &image.Args))
	flagsExist(t, image)

	for name, read := range map[string]func(*testing.T) map[string]container{"Compose": composeContainers, "Kubernetes": kubernetesContainers} {
		t.Run(name, func(t *testing.T) {
			containers, network := read(t), loopback{}
			flagsExist(t, containers["node-0"])
			for _, name := range []string{"nats-0", "nats-1", "nats-2"} {
				network.startNATS(t, name, containers[name])
			}
			var nodes []*cloud
			for _, name := range []string{"node-0", "node-1", "node-2"} {
				nodes = append(nodes, network.startNode(t, containers[name]))
			}
			for _, n := range nodes {
				await(t, "200 OK", func() string { return get(n.http, "/readyz") })
			}
			nodes[0].cli("job", "apply", "examples/sensors.sql").output()
			for _, n := range nodes {
				n.awaitRow("SELECT COUNT(*) AS n FROM minutes", `{"n":0}`)
				n.awaitRow("SELECT COUNT(DISTINCT name) AS n FROM _nodes WHERE state = 'alive' AND name LIKE 'node-_'", `{"n":3}`)
				if log := n.stderr.String(); strings.Contains(strings.ToLower(log), "permissions violation") {
					t.Error("nats.conf grants too little:\n", log)
				}
			}

			_, monitors, _ := strings.Cut(strings.Join(nodes[0].flags, " "), "--nats-monitor=")
			monitors, _, _ = strings.Cut(monitors, " ")
			remote := streamlog.Remote{URLs: network.translate(t, containers["node-0"].Env["BLINKLIST_NATS"]), MonitorURLs: monitors}
			store, err := streamlog.Connect(t.Context(), remote, slog.New(slog.DiscardHandler))
			must(t, err)
			defer store.Close()
			_, err = store.Stream(t.Context(), "catalog")
			must(t, err)
			equal(t, strings.Join(store.Doubts(t.Context()), "\n"), "")
			_, err = store.Names(t.Context()) // as a restore does
			must(t, err)
			must(t, store.Remove(t.Context(), "absent"))
		})
	}
}
