package edge

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	"github.com/blinklist/blinklist/internal/disk"
	"github.com/blinklist/blinklist/internal/lookup"
	"github.com/blinklist/blinklist/internal/plugins"
	"github.com/blinklist/blinklist/offload"
	"github.com/blinklist/blinklist/statecodec"
)

// The data folder.
const (
	identityFile   = "identity"
	jobsFile       = "jobs"
	settingsFile   = "settings"
	clockFile      = "clock"
	allowanceFile  = "link"
	encryptionFile = "encryption"
	checkpointFile = "checkpoint.db"
	journalDir     = "journal"
	outboxDir      = "outbox"
	offeredDir     = "offered"
	damagedDir     = "damaged"

	copySuffix = ".copy"
)

// laneDir returns a lane's own outboxDir or offeredDir.
func laneDir(dir string, lane offload.Lane) string {
	if lane == offload.Bulk {
		return dir
	}
	return dir + "-" + lane.String()
}

var documentFormat = statecodec.Format{Kind: 'D', Version: 1, MaxBytes: 2*offload.MaxJobsBytes + 4*(lookup.MaxEncodedBytes+plugins.MaxPackedBytes)}

func (g *Gateway) path(name string) string { return filepath.Join(g.config.Dir, name) }

// removeFile succeeds if there is none.
func (g *Gateway) removeFile(path string) error {
	if err := g.host.Disk.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// saveDocument stores a value as JSON, twice: a gateway can't go on without its identity and jobs.
func (g *Gateway) saveDocument(name string, value any) error {
	return g.writeDocument(g.stored, name, value)
}

func (g *Gateway) writeDocument(framer *statecodec.Framer, name string, value any) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	frame := framer.Append(nil, documentFormat, data)
	if err := disk.Replace(g.host.Disk, g.path(name), frame); err != nil {
		return err
	}
	return disk.Replace(g.host.Disk, g.path(name+copySuffix), frame)
}

// loadDocument leaves value as it is if the document was never saved. It mends a damaged copy from
// the other, while there is one, and brings an old one up to date. Only Open may call it.
func (g *Gateway) loadDocument(name string, value any) error {
	var intact []byte
	var damaged []string
	var failures error
	for _, path := range []string{g.path(name), g.path(name + copySuffix)} {
		data, err := g.host.Disk.Read(path, 0)
		if err == nil {
			data, _, err = g.stored.Read(data, documentFormat)
		}
		switch {
		case errors.Is(err, statecodec.ErrNewer) && intact == nil:
			return fmt.Errorf("%s: %w", path, err)
		case err == nil && intact == nil:
			intact = data
		case err == nil && !bytes.Equal(data, intact):
			// A power cut came between the two writes. The cloud refuses the key of an identity from before a renewal.
			_ = disk.Replace(g.host.Disk, path, g.stored.Append(nil, documentFormat, intact)) // or else the next start does
		case err != nil && !errors.Is(err, fs.ErrNotExist):
			damaged, failures = append(damaged, path), errors.Join(failures, fmt.Errorf("%s: %w", path, err))
		}
	}
	if intact == nil {
		return failures
	}
	for _, path := range damaged {
		repair := disk.Replace(g.host.Disk, path, g.stored.Append(nil, documentFormat, intact))
		g.mended = append(g.mended, fmt.Sprintf("one copy of a file was damaged, and is written anew from the other: %v", errors.Join(failures, repair)))
	}
	return json.Unmarshal(intact, value)
}
