package checkpoint

import (
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"testing"

	"github.com/blinklist/blinklist/internal/keyring"
	"github.com/blinklist/blinklist/internal/leaktest"
	"github.com/blinklist/blinklist/statecodec"
)

func TestBoltHidesNamesAndTakesValuesUnderSeveralKeys(t *testing.T) {
	path, want := filepath.Join(t.TempDir(), "checkpoint"), statecodec.Snapshot{}
	older, _ := keyring.NewKey()
	newer, _ := keyring.NewKey()
	open := func(file string) (Store, statecodec.Snapshot, error) {
		keys, err := keyring.Parse(file)
		must(t, err)
		return OpenBolt(path, new(statecodec.Framer).AtRest(keys))
	}
	save := func(file string, change statecodec.Snapshot) {
		t.Helper()
		store, got, err := open(file)
		if must(t, err); !reflect.DeepEqual(got, want) {
			t.Fatalf("got %q, want %q", got, want)
		}
		must(t, errors.Join(store.Save(change), store.Save(change), store.Close()))
		want.Apply(change)
	}
	save(older, statecodec.Snapshot{"MARKER/a": []byte("MARKER"), "b": []byte("1"), "c": []byte("1")})
	save(newer+older, statecodec.Snapshot{"MARKER/a": []byte("2"), "b": nil})
	file, err := os.ReadFile(path)
	if must(t, err); leaktest.Shows(file, "MARKER") {
		t.Fatal("the file shows a name or a value")
	}
	if _, _, err := open(newer); !errors.Is(err, keyring.ErrKey) || errors.Is(err, statecodec.ErrCorrupt) {
		t.Fatalf("got %v", err)
	}
	save("none\n"+newer+older, statecodec.Snapshot{"MARKER/a": []byte("3"), "c": []byte("3")})
	save("none", nil)
}
