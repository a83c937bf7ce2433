package cloud

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/blinklist/blinklist/internal/streamlog"
)

func TestStartDeletesTheSpillFileOfACrash(t *testing.T) {
	path := filepath.Join(t.TempDir(), "spill.db")
	if err := os.WriteFile(path, []byte("left by a crash"), 0o600); err != nil {
		t.Fatal(err)
	}
	c, err := Open(t.Context(), Config{Dir: filepath.Dir(path), Listen: "127.0.0.1:0", Store: &streamlog.Memory{}})
	if err != nil {
		t.Fatal(err)
	}
	defer c.Close()
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the file is still there: %v", err)
	}
}
