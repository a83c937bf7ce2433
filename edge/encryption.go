package edge

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/blinklist/blinklist/edge/internal/filelog"
	"github.com/blinklist/blinklist/internal/disk"
	"github.com/blinklist/blinklist/internal/host"
	"github.com/blinklist/blinklist/internal/keyring"
	"github.com/blinklist/blinklist/offload"
	"github.com/blinklist/blinklist/statecodec"
)

// keysInUse is the document in encryptionFile, which is itself not encrypted. A key is in it before anything is written
// with that key, and until nothing is left under it. So one look decides whether the folder can be read, before any
// recovery could take a wrong key for damage.
type keysInUse struct {
	Keys []keyring.ID `json:"keys"`
	// copies counts the intact ones that were read.
	copies int
}

func (u *keysInUse) add(id keyring.ID) {
	if !slices.Contains(u.Keys, id) {
		u.Keys = append(u.Keys, id)
	}
}

// CheckKeys says why a gateway would refuse its key file, or the lack of one. It changes nothing. Open checks as much, so this
// is only for a program that starts the gateway as another process, as blinklist-edge does with a downloaded release.
func CheckKeys(config Config) error {
	_, err := (&Gateway{config: config, host: cmp.Or(config.Host, host.Real())}).loadKeys()
	return err
}

// loadKeys makes g.stored, which reads the data folder. It changes nothing there.
func (g *Gateway) loadKeys() (used keysInUse, err error) {
	keys, err := keyring.Load(g.host.Disk, g.config.EncryptionKeyFile, g.config.Dir)
	if err != nil {
		return used, err
	}
	g.stored = g.framer.AtRest(keys)
	for _, suffix := range []string{"", copySuffix} {
		var one keysInUse
		data, _ := g.host.Disk.Read(g.path(encryptionFile+suffix), 0) // the other copy, or the identity, stands in for it
		if data, _, err := g.framer.Read(data, documentFormat); errors.Is(err, statecodec.ErrNewer) {
			return used, fmt.Errorf("%s: %w", g.path(encryptionFile), err)
		} else if err == nil && json.Unmarshal(data, &one) == nil {
			used.copies++
		}
		data, _ = g.host.Disk.Read(g.path(identityFile+suffix), 0) // loadIdentity reports what is wrong with it
		if id, _, err := statecodec.KeyOf(data); err == nil {
			one.add(id)
		}
		for _, id := range one.Keys {
			used.add(id)
		}
	}
	if err := keys.Require(used.Keys...); err != nil {
		return used, fmt.Errorf("%s is left as it is: %w", g.config.Dir, err)
	}
	return used, nil
}

// unlock checks the keys, and brings the whole folder under the current one. Where that fails, the gateway works on
// with the keys that it has.
func (g *Gateway) unlock() error {
	used, err := g.loadKeys()
	if err != nil {
		return err
	}
	current, noted := g.stored.Keys().Current(), used.Keys
	used.add(current)
	switch settled := len(used.Keys) == 1; {
	case settled && (current == keyring.None || used.copies == 2):
		return nil
	case settled && (len(noted) == 0 || used.copies == 1):
		_ = g.noteKeys(used) // the identity or the other copy says as much, and the next start tries again
		return nil
	}
	began := time.Now()
	switch err = g.noteKeys(used); {
	case err != nil && !slices.Contains(noted, current):
		// Only a gateway that runs can make room on a full disk.
		earlier := noted[len(noted)-1]
		g.stored = g.framer.AtRest(g.stored.Keys().WritingWith(earlier))
		err = fmt.Errorf("the gateway still writes with the key %s, as %w", earlier, err)
	case err != nil:
	case g.config.Upgrades != nil && g.config.Upgrades.OnTrial:
		err = errors.New("a release on trial has no time to rewrite it")
	default:
		g.log.Info("rewriting the data folder; messages wait until that is done", "key", current)
		err = g.rekey()
	}
	if err == nil {
		err = g.noteKeys(keysInUse{Keys: []keyring.ID{current}})
	}
	if err != nil {
		g.setProblem("encryption", fmt.Errorf("the data folder is not yet wholly under the key %s: %w; keep every line of the key file, "+
			"and the next start tries again", current, err))
		return nil
	}
	g.log.Info("the data folder is wholly under the first key, and the key file's other lines can go", "key", current, "took", time.Since(began))
	return nil
}

func (g *Gateway) noteKeys(used keysInUse) error {
	if err := g.writeDocument(&g.framer, encryptionFile, used); err != nil {
		return fmt.Errorf("its list of keys can't be written: %w", err)
	}
	return nil
}

// rekey replaces one file at a time, so it can be cut short anywhere, and needs little room.
func (g *Gateway) rekey() error {
	dirs := []string{journalDir, damagedDir, outcomesDir}
	for lane := range offload.Lane(offload.Lanes) {
		dirs = append(dirs, laneDir(outboxDir, lane), laneDir(offeredDir, lane))
	}
	for _, dir := range append(dirs, "") {
		files, err := g.host.Disk.List(g.path(dir))
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		for _, file := range files {
			path := filepath.Join(g.path(dir), file.Name)
			switch hasCopy := slices.ContainsFunc(files, func(f disk.Entry) bool { return f.Name == file.Name+copySuffix }); {
			case err != nil, dir == "" && strings.TrimSuffix(file.Name, copySuffix) == encryptionFile:
			case strings.HasSuffix(file.Name, ".new"): // a crash has left it unfinished
				err = g.removeFile(path)
			case dir == "" && file.Name == checkpointFile:
				err = g.rekeyCheckpoint(path)
			default:
				err = g.rekeyFile(path, dir != "" || hasCopy || strings.HasSuffix(file.Name, copySuffix))
			}
		}
		if err := cmp.Or(err, g.host.Disk.Sync(g.path(dir))); err != nil {
			return err
		}
	}
	return nil
}

// rekeyFile leaves a file alone that is neither known to be of frames nor starts with one.
func (g *Gateway) rekeyFile(path string, framed bool) error {
	data, err := g.host.Disk.Read(path, 0)
	if errors.Is(err, syscall.EIO) && strings.HasSuffix(path, filelog.Unreadable) {
		return g.removeFile(path) // what it held has been reported as lost
	}
	if _, _, noFrame := statecodec.KeyOf(data); !framed && noFrame != nil {
		return nil
	} else if err != nil {
		return err
	}
	if rekeyed := g.stored.Rekey(data); !bytes.Equal(rekeyed, data) {
		if err := disk.Replace(g.host.Disk, path, rekeyed); err != nil {
			return errors.Join(err, g.removeFile(path+".new"))
		}
	}
	return nil
}

// rekeyCheckpoint makes a new file, as the old one's free pages hold earlier values.
func (g *Gateway) rekeyCheckpoint(path string) error {
	store, state, err := g.host.Checkpoints(path, g.stored)
	if errors.Is(err, statecodec.ErrCorrupt) {
		return g.rekeyFile(path, true) // the recovery reports it
	} else if err != nil {
		return err
	}
	if err = errors.Join(store.Close(), g.removeFile(path+".new")); err == nil {
		store, _, err = g.host.Checkpoints(path+".new", g.stored)
	}
	if err == nil {
		err = errors.Join(store.Save(state), store.Close())
	}
	if err != nil {
		return errors.Join(err, g.removeFile(path+".new"))
	}
	return g.host.Disk.Rename(path+".new", path)
}
