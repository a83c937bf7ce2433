package sparkplug

import (
	"fmt"
	"maps"
	"slices"

	"github.com/blinklist/blinklist/statecodec"
)

const stateVersion = 1

// Save adds the nodes under one key, and each birth under its own, which changes only with the next birth.
func (a *annotator) Save(into statecodec.Snapshot, key string) {
	var w statecodec.Writer
	w.Uint(stateVersion)
	for place := a.heard.Front(); place != nil; place = place.Next() {
		n := place.Value.(*node)
		w.Text(n.id)
		for _, number := range []optional{n.seq, n.time, n.bdSeq} {
			w.Bool(number.set)
			w.Uint(number.value)
		}
		w.Count(len(n.births))
		for _, device := range slices.Sorted(maps.Keys(n.births)) {
			w.Text(device)
			into[birthKey(key, n, device)] = n.births[device].payload
		}
	}
	into[key] = w.Data
}

func birthKey(key string, n *node, device string) string { return key + "/" + n.id + "/" + device }

// Load gives a new annotator what Save has added, if anything.
func (a *annotator) Load(from statecodec.Snapshot, key string) error {
	if len(from[key]) == 0 {
		return nil
	}
	r := statecodec.NewReader(from[key])
	if version := r.Uint(); version > stateVersion {
		return fmt.Errorf("the Sparkplug state of version %d was %w", version, statecodec.ErrNewer)
	}
	for r.Left() > 0 {
		n := a.add(r.Text())
		for _, number := range []*optional{&n.seq, &n.time, &n.bdSeq} {
			number.set, number.value = r.Bool(), r.Uint()
		}
		for range r.Count() {
			device := r.Text()
			born, err := newBirth(from[birthKey(key, n, device)], &a.parsed)
			if err != nil {
				r.Fail("a Sparkplug birth is unreadable")
			}
			a.setBirth(n, device, born)
		}
	}
	return r.Err()
}
