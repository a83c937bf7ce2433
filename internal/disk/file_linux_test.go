package disk

import (
	"bytes"
	"errors"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"
)

func TestReservedBlocksAreBoundedInvisibleAndGivenBack(t *testing.T) {
	path := filepath.Join(t.TempDir(), "log")
	file, err := OS{}.Create(path)
	if err != nil {
		t.Fatal(err)
	}
	spare := func() int64 {
		var stat unix.Stat_t
		if err := errors.Join(file.Sync(), unix.Stat(path, &stat)); stat.Size == 0 {
			t.Fatal(err)
		}
		return stat.Blocks*512 - stat.Size
	}
	want := bytes.Repeat([]byte("0123456789"), 40_000)
	for _, data := range [][]byte{want[:399_000], want[399_000:399_500], []byte("torn")} {
		if _, err := file.Write(data); err != nil {
			t.Fatal(err)
		}
	}
	if err := unix.Fallocate(int(file.(*growingFile).Fd()), unix.FALLOC_FL_KEEP_SIZE, 0, 1); err != nil {
		t.Skip("this file system reserves nothing:", err)
	}
	if held := spare(); held < 2*blockBytes || held > int64(len(want))/8+2*blockBytes {
		t.Errorf("%d bytes are reserved", held)
	}
	err = file.Truncate(399_500)
	if _, writeErr := file.Write(want[399_500:]); errors.Join(err, writeErr, file.Close()) != nil {
		t.Fatal(err, writeErr)
	}
	if got, err := (OS{}).Read(path, 0); !bytes.Equal(got, want) || spare() > 2*blockBytes {
		t.Errorf("the file has %d bytes and %d to spare: %v", len(got), spare(), err)
	}
}
