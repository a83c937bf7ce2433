package system

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/blinklist/blinklist/internal/mqtttest"
	"github.com/blinklist/blinklist/internal/release"
	"github.com/blinklist/blinklist/internal/release/inspect"
)

// listenAsSystemd returns a NOTIFY_SOCKET, and appends all that comes there to a file.
func listenAsSystemd(t *testing.T, log string) string {
	dir, err := os.MkdirTemp("", "notify") // another user couldn't reach t.TempDir
	must(t, err)
	path := filepath.Join(dir, "socket")
	socket, err := net.ListenPacket("unixgram", path)
	must(t, err)
	must(t, os.Chmod(dir, 0o755))
	must(t, os.Chmod(path, 0o666))
	file, err := os.OpenFile(log, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	must(t, err)
	t.Cleanup(func() { _, _, _ = socket.Close(), file.Close(), os.RemoveAll(dir) })
	go func() {
		for buffer := make([]byte, 4096); ; {
			n, _, err := socket.ReadFrom(buffer)
			if err != nil {
				return
			}
			_, _ = file.Write(buffer[:n])
		}
	}()
	return path
}

// variant is the gateway under test with other bytes in place of some, which spares a link for each.
func variant(t *testing.T, version string, pairs ...string) []byte {
	program, err := os.ReadFile(filepath.Join(binaries, "blinklist-edge"))
	must(t, err)
	pairs = append(pairs, stampOf("v1.0.0"), stampOf(version))
	for i := 0; i < len(pairs); i += 2 {
		if !bytes.Contains(program, []byte(pairs[i])) || len(pairs[i]) != len(pairs[i+1]) {
			t.Fatalf("%q can't be replaced with %q", pairs[i], pairs[i+1])
		}
		program = bytes.ReplaceAll(program, []byte(pairs[i]), []byte(pairs[i+1]))
	}
	return program
}

// onReadOnlyRoot returns a command that runs the gateway where it can write only to its data folder, which is mounted so.
func onReadOnlyRoot(options string) []string {
	script := `mount --bind "$BLINKLIST_DATA" "$BLINKLIST_DATA" && mount -o remount,bind,` + options + ` "$BLINKLIST_DATA" &&
		mount -o remount,bind,ro / && mount -o remount,bind,ro "$(stat -c %m "$BLINKLIST_DATA/..")" &&
		[ ! -w /etc -a ! -w "$BLINKLIST_DATA/.." ] && exec "$@"`
	return []string{"/usr/bin/env", "PATH=" + os.Getenv("PATH"), "unshare", "--mount", "sh", "-c", script, "sh", filepath.Join(binaries, "blinklist-edge")}
}

// release returns the id of the process that the gateway's launcher has started, or 0.
func (g *gateway) release() int {
	lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", g.process.command.Process.Pid))
	for _, list := range lists {
		text, _ := os.ReadFile(list)
		if pid, err := strconv.Atoi(strings.TrimSpace(string(text))); err == nil {
			return pid
		}
	}
	return 0
}

func TestUpgradesGoodAndBrokenLoseNothing(t *testing.T) {
	t.Parallel()
	needs(t, "unshare")
	dir, broker, c := t.TempDir(), mqtttest.Mosquitto(t), startCloud(t, "--job", "examples/sensors.sql")
	keyFile, told := filepath.Join(dir, "release.key"), filepath.Join(dir, "told")
	key := strings.TrimSpace(c.cli("release", "key", keyFile).output())
	equal(t, c.cli("release", "key", keyFile).output(), key+"\n")
	join := func(name, mount, trial string, env ...string) *gateway {
		command := append([]string{"/usr/bin/env", "BLINKLIST_UPGRADE_KEY=" + key, "BLINKLIST_UPGRADE_TRIAL=" + trial, "BLINKLIST_SYNC_INTERVAL=500ms"}, env...)
		return c.join(name, broker, append(command, onReadOnlyRoot(mount)...)...)
	}
	good := join("good", "exec", "20s", "NOTIFY_SOCKET="+listenAsSystemd(t, told), "WATCHDOG_USEC=800000")
	all := []*gateway{good, join("crashing", "exec", "20s"), join("mute", "exec", "2s"), join("hanging", "exec", "1s"), join("noexec", "noexec", "20s")}

	// v1.2.0 starts at address 0. v1.3.0 takes messages and acknowledges them, but no cloud understands it.
	crashing := variant(t, "v1.2.0")
	binary.LittleEndian.PutUint64(crashing[24:], 0)
	sign := []string{"release", "sign", "--key", keyFile, "--out", dir}
	for _, program := range [][]byte{variant(t, "v1.1.0"), crashing, variant(t, "v1.3.0", "blinklist/1", "blinklist/9")} {
		sign = append(sign, write(t, "binary", string(program)))
	}
	files := append(strings.Fields(c.cli(sign...).output()), signScript(t, keyFile, "v1.4.0", "#!/bin/sh\ntrap '' TERM\nexec sleep 600\n"))
	contains(t, c.cli(append([]string{"release", "upload"}, files...)...).output(), "uploaded v1.1.0 for linux-")
	c.cli("release", "upload", keyFile).fails("not a release")
	c.cli("release", "sign", "--key", keyFile, "README.md").fails("README.md", "`make dist`")
	c.cli("upgrade", "start", "v9.0.0").fails("no release")

	published := 0
	underLoad := func(want string, ask func() string) {
		t.Helper()
		awaitEvery(t, 250*time.Millisecond, want, func() string {
			broker.Publish(t, temperatures(published, 100)...)
			published += 100
			return ask()
		})
	}
	fares := func(name, want string, reasons ...string) {
		t.Helper()
		row := func() string {
			return c.cli("query", "--format", "csv", "SELECT version, state, reason FROM _agents WHERE gateway = '"+name+"'").output()
		}
		underLoad(want, row)
		contains(t, row(), reasons...)
	}
	equal(t, c.cli("upgrade", "start", "v1.1.0", "--label", "site=mill", "--stage", "name:good", "--soak", "manual").output(), "1\n")
	c.cli("upgrade", "start", "v1.2.0", "--gateway", "crashing").output()
	c.cli("upgrade", "start", "v1.3.0", "--gateway", "mute").output()
	c.cli("upgrade", "start", "v1.4.0", "--gateway", "hanging").output()
	fares("noexec", "v1.0.0,unable", "mounted noexec")
	fares("good", "v1.1.0,done")
	must(t, os.Truncate(told, 0))
	underLoad("WATCHDOG=1", func() string { text, _ := os.ReadFile(told); return string(text) })

	// The download outlives the installed program, and is given up if it keeps failing.
	good.kill()
	good.start(t)
	contains(t, good.stderr.String(), "msg=started release=v1.1.0")
	fares("crashing", "v1.0.0,failed", "v1.2.0", "segmentation fault")
	underLoad("msg=started release=v1.0.0", func() string {
		if pid := good.release(); pid != 0 && strings.HasPrefix(get(good.http, "/readyz"), "200") {
			must(t, syscall.Kill(pid, syscall.SIGKILL))
		}
		return good.stderr.String()
	})
	fares("good", "v1.0.0,failed", "5 times in a row")
	fares("mute", "v1.0.0,failed", "v1.3.0", "within 2s", "3 attempts")
	contains(t, all[2].stderr.String(), "msg=started release=v1.3.0")
	fares("hanging", "v1.0.0,failed", "never finished starting")

	c.awaitRow(counted, fmt.Sprintf(`{"n":%d,"peak":49.0}`, len(all)*published))
	for _, g := range all {
		contains(t, get(g.http, "/readyz"), "200 OK")
		contains(t, get(g.http, "/status"), `"rejects":{}`)
		g.terminate()
	}
	watch := c.cli("upgrade", "watch", "1")
	if watch.wait() == nil {
		t.Error("watching a failed upgrade succeeds")
	}
	contains(t, watch.stderr.String(), "ended as failed: it failed in stage 1, on good")
}

// signScript signs what the command would not.
func signScript(t *testing.T, keyFile, version, script string) (path string) {
	secret, err := os.ReadFile(keyFile)
	must(t, err)
	signer, err := release.ParseSigner(string(secret))
	must(t, err)
	build, err := inspect.Binary(variant(t, version))
	must(t, err)
	file, err := signer.Sign(build, []byte(script), nil)
	must(t, err)
	return write(t, "script.release", string(file))
}
