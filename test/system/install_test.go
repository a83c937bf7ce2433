package system

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"
)

// ownMachine gives a script folders, ports and processes that vanish with it. systemctl does what a unit says, but for its sandbox.
const ownMachine = `
set -eu
mkdir "$SCRATCH/layers" && mount -t tmpfs none "$SCRATCH/layers"
for dir in etc usr var; do
  mkdir "$SCRATCH/layers/$dir" "$SCRATCH/layers/$dir.work"
  mount -t overlay none -o "lowerdir=/$dir,upperdir=$SCRATCH/layers/$dir,workdir=$SCRATCH/layers/$dir.work" "/$dir"
done
mount -t tmpfs none /run
ip link set lo up
mosquitto >/dev/null 2>&1 &

sudo() { "$@"; }
sleep() { command sleep 0.2; }
systemctl() {
  local unit=/usr/lib/systemd/system/$3.service
  [ "$1 $2" = "enable --now" ] && systemd-analyze verify "$unit" 2>&1 | { ! grep "$3"; } >&2
  setting() { sed -n "s/^$1=//p" "$unit"; }
  install -d -o "$(setting User)" -m "$(setting StateDirectoryMode)" "/var/lib/$(setting StateDirectory)"
  env -i NOTIFY_SOCKET="$NOTIFY" setpriv --reuid "$(setting User)" --regid "$(setting User)" --clear-groups $(setting ExecStart) &
  until grep -q READY=1 "$SCRATCH/told"; do kill -0 $!; sleep; done
  : >"$SCRATCH/told"
}
`

// commandsOf returns the sh blocks of some sections of docs/install.md.
func commandsOf(t *testing.T, headings ...string) (script string) {
	page, err := os.ReadFile(filepath.Join(root, "docs/install.md"))
	must(t, err)
	for _, heading := range headings {
		_, section, _ := strings.Cut(string(page), "\n## "+heading+"\n")
		section, _, _ = strings.Cut(section, "\n## ")
		block := regexp.MustCompile("(?s)```sh\n(.*?)```").FindStringSubmatch(section)
		if block == nil {
			t.Fatalf("docs/install.md has no commands under %q", heading)
		}
		script += block[1]
	}
	return script
}

// needs skips a test that this machine can't run, except in CI.
func needs(t *testing.T, programs ...string) {
	for _, program := range programs {
		if _, err := exec.LookPath(program); err != nil && os.Getenv("CI") != "" {
			t.Fatal(err)
		} else if err != nil {
			t.Skip(err)
		}
	}
	if output, err := exec.Command("unshare", "--mount", "true").CombinedOutput(); err != nil {
		t.Skipf("needs root, to make namespaces: %s", output)
	}
}

// packages returns those of `make dist`, or else packs the programs under test.
func packages(t *testing.T) string {
	if dist := os.Getenv("BLINKLIST_TEST_DIST"); dist != "" {
		return dist
	}
	dir := t.TempDir()
	pack := exec.Command("go", "run", "-trimpath", "./deploy/pack", dir, filepath.Join(binaries, "blinklist"), filepath.Join(binaries, "blinklist-edge"))
	pack.Dir, pack.Stderr = root, os.Stderr
	must(t, pack.Run())
	return dir
}

func TestInstallByTheDocs(t *testing.T) {
	t.Parallel()
	needs(t, "unshare", "ip", "setpriv", "dpkg", "systemd-analyze", "mosquitto", "mosquitto_pub", "curl", "git", "make")
	if runtime.GOARCH != "amd64" {
		t.Skip("the page names the archive for amd64")
	}
	const cloud, starting, result = "The cloud, from its package", "Starting the gateway", "The first result"
	const upgradeAndPurge = `
stat -c '%a %U:%G %n' /etc/blinklist/edge.conf /var/lib/blinklist-edge
dpkg -i blinklist-edge_*_amd64.deb && grep -c ^BLINKLIST_JOIN /etc/blinklist/edge.conf | sed 's/^/tokens kept: /'
dpkg --purge blinklist-edge blinklist && ls /var/lib/blinklist-edge/identity && [ ! -e /usr/bin/blinklist-edge -a ! -e /etc/blinklist ]
`
	dist := packages(t)
	for name, c := range map[string]struct {
		script string
		more   []string
	}{
		"deb": {commandsOf(t, cloud, "A gateway, from its package", starting, result) + upgradeAndPurge, []string{
			"640 root:blinklist-edge /etc/blinklist/edge.conf", "700 blinklist-edge:blinklist-edge /var/lib/blinklist-edge", "tokens kept: 1",
		}},
		"archive": {script: commandsOf(t, cloud, "A gateway, from an archive", starting, result)},
		"clone":   {script: commandsOf(t, "From source", result)},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			scratch := t.TempDir()
			systemd := listenAsSystemd(t, filepath.Join(scratch, "told"))
			env := append(os.Environ(), "SCRATCH="+scratch, "NOTIFY="+systemd, "DIST="+dist, "REPOSITORY=file://"+root)
			script := ownMachine + `cd "$SCRATCH" && ln -s "$DIST"/*.* "$DIST/SHA256SUMS" .` + "\n" + c.script
			output := start(t, env, "/usr/bin/env", "unshare", "--mount", "--net", "--pid", "--fork", "--kill-child", "--mount-proc", "bash", "-c", script).output()
			contains(t, output, append(c.more, "sensors/boiler", "21.5", "first, ready", "1 messages")...)
		})
	}
}
