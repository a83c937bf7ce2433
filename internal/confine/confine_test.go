package confine

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/internal/host"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// network has no sockets. Its Dial fails with the address that it was given.
type network struct{ resolved []string }

type dialled string

func (d dialled) Error() string { return "dialled " + string(d) }

func (n *network) guard(t *testing.T, limits Limits) *Guard {
	names := map[string][]string{"inside.test": {"192.0.2.7"}, "outside.test": {"198.51.100.7"}, "both.test": {"198.51.100.7", "::ffff:192.0.2.8"}}
	g, err := New(limits, &host.Host{
		LookupEnv: func(string) (string, bool) { return "value", true },
		Dial:      func(_ context.Context, _, address string) (net.Conn, error) { return nil, dialled(address) },
		ResolveUDP: func(_ context.Context, address string) (found []net.Addr, err error) {
			name, port, _ := net.SplitHostPort(address)
			if n.resolved = append(n.resolved, name); names[name] == nil {
				return nil, errors.New("no such host")
			}
			for _, ip := range names[name] {
				found = append(found, net.UDPAddrFromAddrPort(netip.MustParseAddrPort(net.JoinHostPort(ip, port))))
			}
			return found, nil
		},
	})
	must(t, err)
	return g
}

func TestDialReachesOnlyWhatIsAllowed(t *testing.T) {
	const refused = "add that to --allow-hosts"
	n := &network{}
	g := n.guard(t, Limits{Hosts: strings.Fields("Broker.test:1883 *.plant.test 192.0.2.0/24:8000-8099 [2001:db8::/32]:443 localhost:1 *:9")})
	for address, want := range map[string]string{
		"broker.TEST.:1883": "dialled broker.TEST.:1883", "broker.test:1884": refused, "xbroker.test:1883": refused,
		"a.b.plant.test:5": "dialled a.b.plant.test:5", "plant.test:5": refused, "otherplant.test:5": refused, "plant.test.other.test:5": refused,
		"192.0.2.1:8099": "dialled 192.0.2.1:8099", "192.0.2.1:8100": refused, "[::ffff:192.0.2.1]:8000": "dialled", "198.51.100.7:8000": refused,
		"[2001:db8::1%eth0]:443": "dialled", "[2001:db9::1]:443": refused, "[::1%.plant.test]:5": refused,
		"127.0.0.1:1": "dialled", "[::1]:1": "dialled", "0.0.0.0:1": refused, ":1": refused, "any.test:9": "dialled", "broker.test:mqtt": refused,
		"inside.test:8000": "dialled 192.0.2.7:8000", "both.test:8000": "dialled 192.0.2.8:8000", "outside.test:8000": refused, "gone.test:8000": "no such host",
	} {
		if _, err := g.Dial(t.Context(), "tcp", address); !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", address, err, want)
		}
		if err := g.ForeseeResolved(t.Context(), connectors.Resource{Kind: connectors.Host, Name: address}); (err != nil) != (want == refused) {
			t.Errorf("%s: foresaw %v", address, err)
		}
	}
	if len(n.resolved) != 2*4 {
		t.Errorf("only the four names that a network could allow were to be resolved: %v", n.resolved)
	}
	// Through a proxy, the address is not known.
	if g.Permit(connectors.Resource{Kind: connectors.Host, Name: "inside.test:8000"}) == nil {
		t.Error("a name was permitted for its address")
	}
	dir := t.TempDir()
	for want, limits := range map[string]Limits{
		"dialled":       {Hosts: []string{"none"}, Files: []string{dir}},
		"--allow-files": {Hosts: []string{"*"}},
		"gateway's own": {Private: []string{dir}},
	} {
		if _, err := n.guard(t, limits).Dial(t.Context(), "unix", dir+"/socket"); !strings.Contains(err.Error(), want) {
			t.Errorf("a Unix socket: got %v, want %s", err, want)
		}
	}
}

func TestOpenJudgesWhereAPathLeads(t *testing.T) {
	dir := t.TempDir()
	for _, name := range []string{"logs/a", "logs-2/a", "other/deep/a", "other/a", "data/identity", "key", "app.log.1"} {
		must(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700))
		must(t, os.WriteFile(filepath.Join(dir, name), nil, 0o600))
	}
	for link, target := range map[string]string{"logs/out": "../other/a", "logs/down": "../other/deep", "logs/own": "../data", "alias": "logs"} {
		must(t, os.Symlink(target, filepath.Join(dir, link)))
	}
	must(t, errors.Join(os.Link(dir+"/key", dir+"/logs/hard"), syscall.Mkfifo(dir+"/logs/pipe", 0o600)))
	t.Chdir(dir + "/logs")
	private := []string{"../data", dir + "/key", ""}
	limited := new(network).guard(t, Limits{Files: []string{dir + "/alias", dir + "/app.log*"}, Private: private})
	open := new(network).guard(t, Limits{Private: private})
	const own, outside = "gateway's own", "add that to --allow-files"
	for path, want := range map[string][2]string{
		"a": {}, dir + "/alias/a": {}, "../app.log.1": {}, "../other/../logs/a": {},
		"../logs-2/a": {outside}, "out": {outside}, "down/a": {outside}, "down/../a": {outside}, "../absent": {outside, "no such file"},
		"own/identity": {own, own}, "../data/absent": {own, own}, "hard": {own, own}, "../key": {own, own},
		"/proc/self/environ": {own, own}, "/proc/self/root" + dir + "/key": {own, own}, "/proc/self/cwd/../data/identity": {own, own},
		"pipe": {"regular files", "regular files"},
	} {
		for i, g := range []*Guard{limited, open} {
			file, err := g.Open(path)
			if err == nil {
				must(t, file.Close())
			}
			if (err == nil) != (want[i] == "") || err != nil && !strings.Contains(err.Error(), want[i]) {
				t.Errorf("%s, guard %d: got %v, want %q", path, i, err, want[i])
			}
		}
	}

	// A link that is changed after the first look, and changed back before the second.
	file, err := os.Open("out")
	must(t, err)
	must(t, errors.Join(os.Remove("out"), os.Symlink("a", "out")))
	if limited.permitOpened(file) == nil {
		t.Error("the file was judged by its name")
	}
	must(t, file.Close())
}

func TestVariables(t *testing.T) {
	for allowed, want := range map[string]string{"": "MQTT_URL MQTT HOME ", "*": "MQTT_URL MQTT HOME ", "MQTT_*,HOME": "MQTT_URL HOME ", "none": "", "HOME,none": "", "none,HOME": "HOME "} {
		var limits Limits
		if allowed != "" {
			limits.Variables = strings.Split(allowed, ",")
		}
		g, got := new(network).guard(t, limits), ""
		for _, name := range []string{"MQTT_URL", "MQTT", "HOME", "BLINKLIST_JOIN"} {
			if _, set := g.LookupEnv(name); set {
				got += name + " "
			}
		}
		if got != want {
			t.Errorf("%q gives %q", allowed, got)
		}
	}
}

func TestMistakenLimitsAreRefused(t *testing.T) {
	all := []Limits{{Files: []string{"logs"}}, {Files: []string{"/a/**"}}, {Variables: []string{"A B"}}, {Variables: []string{"BLINKLIST_JOIN"}}}
	for _, entry := range []string{"tcp://broker:1883", "8080", ":8080", "a:0", "a:9-8", "a:65536", "10.0.0.0/33", "10.0.0", "10.*", "a*.test", "a b"} {
		all = append(all, Limits{Hosts: []string{entry}}, Limits{Listen: []string{entry}})
	}
	for _, limits := range all {
		if _, err := New(limits, nil); err == nil || !strings.HasPrefix(err.Error(), "--allow-") {
			t.Errorf("%v: got %v", limits, err)
		}
	}
}
