package filesystem

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/blinklist/blinklist/connectors"
)

func folderWith(t *testing.T, files map[string]string) string {
	t.Helper()
	folder := t.TempDir()
	for name, content := range files {
		path := filepath.Join(folder, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	return folder
}

func gzipped(t *testing.T, content string) string {
	t.Helper()
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	if _, err := w.Write([]byte(content)); err != nil || w.Close() != nil {
		t.Fatal("gzip failed")
	}
	return packed.String()
}

func readAll(t *testing.T, options connectors.Options) (records []string, err error) {
	err = Read(t.Context(), options, func(b *Batch) error {
		for i, r := range b.Records {
			if r.Size > len(r.Payload) {
				r.Payload = fmt.Appendf(nil, "%d of %d bytes", len(r.Payload), r.Size)
			}
			records = append(records, fmt.Sprintf("%s:%d %s", filepath.Base(string(r.Topic)), b.Lines[i], r.Payload))
		}
		return nil
	})
	return records, err
}

func TestRecords(t *testing.T) {
	long := strings.Repeat("x", connectors.MaxPayloadBytes+1)
	for _, c := range []struct {
		name, format, content string
		want                  []string
	}{
		{"empty", "json", "", nil},
		{"line endings", "json", "\ufeffa\r\n\r\n \t\nb\rc\n\rd", []string{"f:1 a", "f:4 b", "f:5 c", "f:7 d"}},
		{"damaged lines", "json", "{\"a\":1,\n{\"a\":\"\n{}", []string{`f:1 {"a":1,`, `f:2 {"a":"`, "f:3 {}"}},
		{"objects over lines", "json", "{\n \"a\": \"}\"\n}{\"b\": 1,\r\n\"c\": 2}", []string{"f:1 {\n \"a\": \"}\"\n}", "f:3 {\"b\": 1,\r\n\"c\": 2}"}},
		{"array over lines", "json", "\n[{\"a\": [1]},\n{}\n]\n", []string{`f:2 {"a": [1]}`, "f:3 {}"}},
		{"long array", "json", "[" + strings.Repeat("{},", 100_000) + "{}]\n", slices.Repeat([]string{"f:1 {}"}, 100_001)},
		{"gzip", "json", gzipped(t, "\ufeffa\n") + gzipped(t, "b"), []string{"f:1 a", "f:2 b"}},
		{"UTF-16 little-endian", "csv", "\xff\xfe\xe9\x00\r\x00\n\x00b\x00", []string{"f:1 é", "f:2 b"}},
		{"UTF-16 big-endian", "csv", "\xfe\xff\x00\xe9", []string{"f:1 é"}},
		{"too long", "json", long + "\na", []string{"f:1 262144 of 262145 bytes", "f:2 a"}},
		{"quoted breaks", "csv", "a;\"b\"\"\r\n\nc\"\n5\" pipe\nd", []string{"f:1 a;\"b\"\"\r\n\nc\"", `f:4 5" pipe`, "f:5 d"}},
		{"quote in a comment", "csv", "#;\"\na", []string{`f:1 #;"`, "f:2 a"}},
		{"too long in quotes", "csv", `"` + long + "\n\"\na", []string{"f:1 262144 of 262148 bytes", "f:3 a"}},
	} {
		path := filepath.Join(folderWith(t, map[string]string{"f": c.content}), "f")
		got, err := readAll(t, connectors.Options{"path": path, "format": c.format, "csv.field-delimiter": ";", "csv.allow-comments": "true"})
		if err != nil || !slices.Equal(got, c.want) {
			t.Errorf("%s: got %q, %v; want %q", c.name, got, err, c.want)
		}
	}
}

func TestUnreadableFiles(t *testing.T) {
	packed := gzipped(t, "a\nb\n")
	for _, c := range []struct{ format, content, want string }{
		{"json", "[{\"a\": 1},\n{\"a\": [2}", "f:2: the JSON that starts here is cut short"},
		{"json", "[{\"a\": 1},\n{\"a\": 2}", "cut short"},
		{"json", strings.Repeat("[", maxRecordBytes+2), "f:1: this record has no end within 16 MiB"},
		{"csv", "a\n" + strings.Repeat("b", maxRecordBytes+1), "f:2: this record has no end"},
		{"csv", gzipped(t, strings.Repeat("a", 15<<20)), "more than 500 times its size"},
		{"csv", gzipped(t, packed), "compressed twice"},
		{"json", packed[:len(packed)-4], "cut short"},
		{"csv", "a\n\"b\nc\n", "f:2: a quote in this record is never closed"},
		{"csv", "PK\x03\x04", "save it as CSV"},
		{"csv", "a\x00,\x00", "UTF-16"},
	} {
		_, err := readAll(t, connectors.Options{"path": folderWith(t, map[string]string{"f": c.content}), "format": c.format})
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%.20q: got %v, want %s", c.content, err, c.want)
		}
	}
}

func TestFolder(t *testing.T) {
	folder := folderWith(t, map[string]string{"my data/c": "3", "my data/a": "1", "my data/b/x": "2", "my data/.d": "4", "my data/.e/y": "5"})
	for _, path := range []string{folder + "/my data", "file://" + folder + "/my%20data"} {
		got, err := readAll(t, connectors.Options{"path": path})
		if want := []string{"a:1 1", "x:1 2", "c:1 3"}; err != nil || !slices.Equal(got, want) {
			t.Errorf("%s: got %q, %v; want %q", path, got, err, want)
		}
	}
}

func TestPatterns(t *testing.T) {
	folder := folderWith(t, map[string]string{"b.csv": "2", "a.csv": "1", ".c.csv": "3", "README": "4", "d/e.csv": "5", "f[1]": "6", "f1": "7"})
	for pattern, want := range map[string][]string{
		"*.csv": {"a.csv:1 1", "b.csv:1 2"}, "*/?.csv": {"e.csv:1 5"}, "[b-d]*": {"b.csv:1 2", "e.csv:1 5"}, ".*": {".c.csv:1 3"}, "f[1]": {"f[1]:1 6"},
	} {
		if got, err := readAll(t, connectors.Options{"path": folder + "/" + pattern}); err != nil || !slices.Equal(got, want) {
			t.Errorf("%s: got %q, %v; want %q", pattern, got, err, want)
		}
	}
}

func TestBadPaths(t *testing.T) {
	folder := t.TempDir()
	for path, want := range map[string]string{
		"": "expected the path", "s3://bucket/key": "only local files", folder: "has no files",
		folder + "/*.csv": "no file matches", folder + "/**/a": "** is not supported", folder + "/[": "[[]",
		folder + "/missing": "set 'path'",
	} {
		if _, err := readAll(t, connectors.Options{"path": path}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", path, err, want)
		}
	}
}

func TestReadStops(t *testing.T) {
	options := connectors.Options{"path": folderWith(t, map[string]string{"f": strings.Repeat("a\n", batchRecords+1)})}
	for _, want := range []error{fs.ErrClosed, context.Canceled} {
		ctx, cancel := context.WithCancel(t.Context())
		calls := 0
		err := Read(ctx, options, func(*Batch) error {
			if calls++; errors.Is(want, fs.ErrClosed) {
				return want
			}
			cancel()
			return nil
		})
		cancel()
		if !errors.Is(err, want) || calls != 1 {
			t.Errorf("got %v after %d batches, want %v after 1", err, calls, want)
		}
	}
}
