// Package upgrade is what the installed program and the gateway that it starts agree on: the files in upgrade/, and
// which release runs next. An installed program may be years older than what it starts, so all of this only ever grows.
package upgrade

import (
	"encoding/json"
	"path/filepath"
	"time"

	"github.com/blinklist/blinklist/internal/disk"
	"github.com/blinklist/blinklist/internal/release"
	"github.com/blinklist/blinklist/statecodec"
)

// LedgerFile is the launcher's alone. The gateway writes RequestFile and the binaries.
const LedgerFile, RequestFile = "ledger", "request"

var documentFormat = statecodec.Format{Kind: 'D', Version: 1, MaxBytes: 1 << 20, Plain: true}

// Folder is upgrade/ in a data folder.
type Folder struct {
	FS  disk.FS
	Dir string
}

// In returns that of a data folder.
func In(fs disk.FS, dataDir string) Folder { return Folder{fs, filepath.Join(dataDir, "upgrade")} }

// Path returns where a file of it is.
func (f Folder) Path(name string) string { return filepath.Join(f.Dir, name) }

// BinaryFile names a release's binary.
func BinaryFile(m release.Manifest) string { return m.Program + "-" + m.Binary.SHA256[:16] }

// Request is a release, under the cloud's order that brought it.
type Request struct {
	Order   uint64         `json:"order"`
	Release release.Signed `json:"release"`
}

// Ask has the launcher try a release, whose binary is in place, once the gateway has stopped.
func (f Folder) Ask(r Request) error { return f.save(RequestFile, r) }

func (f Folder) save(name string, value any) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return disk.Replace(f.FS, f.Path(name), new(statecodec.Framer).Append(nil, documentFormat, data))
}

func (f Folder) load(name string, value any) error {
	data, err := f.FS.Read(f.Path(name), 0)
	if err == nil {
		data, _, err = new(statecodec.Framer).Read(data, documentFormat)
	}
	if err != nil {
		return err
	}
	return json.Unmarshal(data, value)
}

// Outcome is how an order has fared, if not well.
type Outcome struct {
	Order    uint64 `json:"order"`
	Version  string `json:"version"`
	Attempts int    `json:"attempts"`
	// Reason is why the last attempt ended. Once it has Failed there is no other.
	Reason string `json:"reason,omitempty"`
	Failed bool   `json:"failed,omitempty"`
}

// Brief is what the launcher tells the gateway that it starts, as JSON.
type Brief struct {
	// Installed and Previous are the versions that it may be rolled back to. It must store nothing that they can't read.
	Installed string `json:"installed"`
	Previous  string `json:"previous,omitempty"`
	// Order is the one that brought this release, if any did.
	Order   uint64 `json:"order,omitempty"`
	OnTrial bool   `json:"on_trial,omitempty"`
	// Outcomes are oldest first.
	Outcomes []Outcome `json:"outcomes,omitempty"`
	// Keep has the binaries that the launcher needs.
	Keep []string `json:"keep,omitempty"`
}

// Agent lets a gateway upgrade itself.
type Agent struct {
	Brief
	Build release.Build
	Keys  []release.Key
	// Obstacle says why it can't, although its owner allows it.
	Obstacle string
	// Probation is how long a release on trial must work before it is Proven.
	Probation time.Duration
	Proven    func()
	// Restart stops the gateway, and has the launcher choose again.
	Restart func()
}
