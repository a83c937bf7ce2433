package disk

import (
	"syscall"
	"testing"
)

func TestWhatAPowerCutLeaves(t *testing.T) {
	whole := func(unsynced []byte) []byte { return unsynced }
	for _, c := range []struct {
		name    string
		more    func(*Memory, File)
		tear    func([]byte) []byte
		written bool
		want    map[string]string
	}{
		{"a torn write", func(_ *Memory, f File) { _, _ = f.Write([]byte("cd")) }, func(b []byte) []byte { return b[1:] }, false, map[string]string{"/a": "abd"}},
		{"a rename that was not synced", func(m *Memory, _ File) { _ = m.Rename("/a", "/b") }, whole, false, map[string]string{"/a": "ab"}},
		{"one that was written anyway", func(m *Memory, _ File) { _ = m.Rename("/a", "/b") }, whole, true, map[string]string{"/b": "ab"}},
		{"a flipped bit", func(m *Memory, _ File) { m.Flip("/a", 8) }, whole, false, map[string]string{"/a": "ac"}},
		{"a sync that failed, and one that worked", func(m *Memory, f File) {
			_, _ = f.Write([]byte("c"))
			m.Fail(nil, syscall.EIO)
			_ = f.Sync()
			m.Fail(nil, nil)
			_, _ = f.Write([]byte("d"))
			_ = f.Sync()
		}, whole, false, map[string]string{"/a": "ab\x00d"}},
	} {
		m := NewMemory()
		file, _ := m.Create("/a")
		_, _ = file.Write([]byte("ab"))
		_, _ = file.Sync(), m.Sync("/")
		c.more(m, file)
		after := m.Tear(c.tear, func(string) bool { return c.written })
		for path, want := range c.want {
			if got, err := after.Read(path, 0); string(got) != want || len(after.Sizes()) != len(c.want) || after.Used() != int64(len(want)) {
				t.Errorf("after %s, %s is %q (%v) among %v", c.name, path, got, err, after.Sizes())
			}
		}
	}
}
