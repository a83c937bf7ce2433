package filesink

import (
	"cmp"
	"encoding/pem"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/blinklist/blinklist/connectors"
)

var columns = []connectors.Column{{Name: "device", Type: "STRING"}, {Name: "ts", Type: "TIMESTAMP"}}

func must(t *testing.T, err error) {
	if t.Helper(); err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, words string) {
	if t.Helper(); err == nil || !strings.Contains(err.Error(), words) {
		t.Errorf("the error is %v, and should say %q", err, words)
	}
}

func open(t *testing.T, options connectors.Options) connectors.Sink {
	t.Helper()
	sink, err := newSink(connectors.Config{Options: options, Columns: columns, Dial: new(net.Dialer).DialContext})
	must(t, err)
	t.Cleanup(func() { must(t, sink.Close()) })
	return sink
}

func write(t *testing.T, sink connectors.Sink, first int64, devices ...any) error {
	var rows []connectors.Row
	for i, device := range devices {
		number := 1_700_000_000_000_000 + first + int64(i)
		rows = append(rows, connectors.Row{
			Number: number, ID: fmt.Sprint(number), Payload: fmt.Append(nil, device), Values: []any{device, time.UnixMicro(number).UTC()},
		})
	}
	_, err := sink.Write(t.Context(), rows)
	return err
}

func filesIn(t *testing.T, folder string) (names []string) {
	must(t, fs.WalkDir(os.DirFS(folder), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			names = append(names, name)
		}
		return err
	}))
	return names
}

// A write that one release began may be repeated by the next, so the names must never change.
func TestNamesAreFixedAndSortByTime(t *testing.T) {
	folder := t.TempDir()
	sink := open(t, connectors.Options{"path": "file://" + folder + "/{ts|yyyy/MM}", "format": "csv"})
	must(t, write(t, sink, 1_000_000, "c"))
	must(t, write(t, sink, 7, "a", "b"))
	want := []string{"2023/11/part-20231114T221320Z-000007-0dd9032c68ed20d6.csv", "2023/11/part-20231114T221321Z-000000-bcea2f4a0d6ddd01.csv"}
	if got := filesIn(t, folder); !slices.Equal(got, want) {
		t.Fatalf("the files are %q", got)
	}
	if text, _ := os.ReadFile(filepath.Join(folder, want[0])); string(text) != "device,ts\na\nb\n" {
		t.Errorf("the first file holds %q", text)
	}
}

func TestAHeaderIsQuotedOrLeftOut(t *testing.T) {
	for header, want := range map[string]string{"true": "\"device\"vts\na\n", "false": "a\n"} {
		folder := t.TempDir()
		must(t, write(t, open(t, connectors.Options{"path": folder, "format": "csv", "csv.field-delimiter": "v", headerOption: header}), 0, "a"))
		if text, _ := os.ReadFile(filepath.Join(folder, filesIn(t, folder)[0])); string(text) != want {
			t.Errorf("with %s, the file holds %q", header, text)
		}
	}
}

func TestValuesStayInTheirFolder(t *testing.T) {
	folder, long := t.TempDir(), strings.Repeat("温", 5000)
	devices := []any{nil, "", ".", "..", "../../x", "/etc", `..\x`, ".hidden", "_temporary", "a\x00\nb", "%2e", "{ts}", long, long + "2", "x" + strings.Repeat("/", 300)}
	must(t, write(t, open(t, connectors.Options{"path": folder + "/a/b/{device}"}), 0, devices...))
	folders := map[string]bool{}
	for _, name := range filesIn(t, folder) {
		parts := strings.Split(name, "/")
		if len(parts) != 4 || parts[1] != "b" || strings.ContainsAny(parts[2][:1], "._") || len(parts[2]) > maxValueBytes || !utf8.ValidString(name) {
			t.Fatalf("there is a file %q", name)
		}
		folders[parts[2]] = true
	}
	if len(folders) != len(devices) {
		t.Errorf("%d values have the folders %v", len(devices), folders)
	}
}

func TestAFileThatWasTakenIsNotWrittenByARetry(t *testing.T) {
	folder := t.TempDir()
	sink, obstacle := open(t, connectors.Options{"path": folder + "/{device}"}), filepath.Join(folder, "z")
	must(t, os.WriteFile(obstacle, nil, 0o600))
	devices := []any{"a", "b", "c", "d", "e", "f", "g", "h", "z"} // the last starts once another is done
	wantError(t, write(t, sink, 0, devices...), "move what is in the way")
	must(t, os.Remove(obstacle))
	taken := filesIn(t, folder)
	for _, name := range taken {
		must(t, os.Remove(filepath.Join(folder, name)))
	}
	must(t, write(t, sink, 0, devices...))
	if rest := filesIn(t, folder); len(taken) == 0 || len(taken)+len(rest) != len(devices) {
		t.Errorf("first came %q, and then %q", taken, rest)
	}
}

func TestOnlyDeadWritersDraftsAreSwept(t *testing.T) {
	other := &directory{base: t.TempDir()}
	dead, err := other.newDraft()
	must(t, err)
	must(t, dead.Close())
	living, err := other.newDraft()
	must(t, err)
	defer func() { must(t, living.Close()) }()
	must(t, os.WriteFile(filepath.Join(other.base, ".keep"), nil, 0o600))
	must(t, write(t, open(t, connectors.Options{"path": other.base + "/day={ts|dd}"}), 0, "a"))
	if got := filesIn(t, other.base); len(got) != 3 || got[0] != filepath.Base(living.Name()) || got[1] != ".keep" {
		t.Errorf("the files are %q", got)
	}
}

func TestTooManyFoldersWriteNothing(t *testing.T) {
	folder := t.TempDir()
	sink := open(t, connectors.Options{"path": folder + "/{device}", foldersOption: "2"})
	if wantError(t, write(t, sink, 0, "a", "b", "c"), "raise 'sink.max-folders'"); filesIn(t, folder) != nil {
		t.Error("some files were written")
	}
	must(t, write(t, sink, 0, "a", "b", "a"))
}

func TestMistakes(t *testing.T) {
	for want, options := range map[string]connectors.Options{
		"expected a folder or s3://":      {"path": "gs://bucket"},
		"or s3://bucket/prefix":           {"path": "s3:/bucket"},
		"write ${HOME}":                   {"path": "~/out"},
		"in the bucket's name":            {"path": "s3://{device}/x"},
		"{site} names no column":          {"path": "out/{site}"},
		"a brace without its partner":     {"path": "out/{device"},
		"may grow too long":               {"path": "{device}{device}{device}{device}"},
		"up to 128MiB":                    {sizeOption: "1GB"},
		"expected a duration":             {intervalOption: "soon"},
		"only to the format 'csv'":        {headerOption: "true"},
		"only to the format 'parquet'":    {codecOption: "SNAPPY"},
		"is compressed inside":            {"format": "parquet", gzipOption: "gzip"},
		"'s3.region' applies only to S3":  {regionOption: "eu-west-1"},
		"set both":                        {"path": "s3://b", secretKeyOption: "s3cret"},
		"'s3.access-key' is empty":        {"path": "s3://b", accessKeyOption: "", secretKeyOption: ""},
		"with no password":                {"path": "s3://b", endpointOption: "http://a:s3cret@127.0.0.1"},
		"'tls.ca-file' needs an 's3.endp": {"path": "s3://b", "tls.ca-file": "ca.pem"},
	} {
		options["path"] = cmp.Or(options["path"], "out")
		_, err := newSink(connectors.Config{Options: options, Columns: columns})
		if wantError(t, err, want); strings.Contains(fmt.Sprint(err), "s3cret") {
			t.Errorf("%q repeats a secret", err)
		}
	}
}

func TestAStoreWithItsOwnAuthorityAndRegion(t *testing.T) {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !strings.HasPrefix(r.URL.Path, "/lake/part-") || r.Header.Get("X-Amz-Security-Token") != "token" || r.Header.Get("X-Amz-Trailer") != "" {
			t.Errorf("%s was put with %v", r.URL, r.Header)
		}
		if !strings.Contains(r.Header.Get("Authorization"), "/eu-west-1/") {
			w.Header().Set("X-Amz-Bucket-Region", "eu-west-1")
			w.WriteHeader(http.StatusMovedPermanently)
		}
	}))
	defer server.Close()
	authority := filepath.Join(t.TempDir(), "ca.pem")
	options := connectors.Options{
		"path": "s3a://lake", endpointOption: server.URL, regionOption: "us-east-2", "tls.ca-file": authority,
		accessKeyOption: "key", secretKeyOption: "s3cret", tokenOption: "token",
	}
	sink := open(t, options)
	wantError(t, write(t, sink, 0, "a"), "option 'tls.ca-file'")
	must(t, os.WriteFile(authority, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600))
	wantError(t, write(t, sink, 0, "a"), "set 's3.region' to eu-west-1")
	options[regionOption] = "eu-west-1"
	must(t, write(t, open(t, options), 0, "a"))
}
