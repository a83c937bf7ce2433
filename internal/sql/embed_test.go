package sql

import (
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/fstest"
)

func TestFilesThatOptionsNameAreEmbedded(t *testing.T) {
	const key = "'protobuf.descriptor-set-file'"
	files := fstest.MapFS{"it's.desc": {Data: []byte("abc")}, "large": {Data: make([]byte, MaxTextBytes*3/4)}}
	for text, want := range map[string]string{
		"(" + key + " =\n 'it''s.desc', 'a' = 'b') (" + key + "='it''s.desc')": "('protobuf.descriptor-set' =\n 'YWJj', 'a' = 'b') ('protobuf.descriptor-set'='YWJj')<nil>",

		"-- " + key + " = 'gone'": "-- " + key + " = 'gone'<nil>",
		key + " = '${FILE}'":      "job.sql:1:34: this path can have no ${NAME}",
		key + " =\n'gone'":        "job.sql:2:1: the file can't be read: open gone",
		key + " = 'large'":        "job.sql:1:34: with this file, in base64, the job is longer than 256 KiB",
	} {
		whole, err := EmbedFiles("job.sql", text, func(path string) (io.ReadCloser, error) { return files.Open(path) })
		if got := whole + fmt.Sprint(err); !strings.HasPrefix(got, want) {
			t.Errorf("got %.200q, want %q", got, want)
		}
	}
}
