package catalog

import (
	"github.com/blinklist/blinklist/internal/trust"
	"github.com/blinklist/blinklist/offload"
)

// Event is one change, stored as JSON. It has one of the fields after At.
type Event struct {
	At        int64            `json:"at"`
	Authority *trust.Authority `json:"authority,omitempty"`
	// Invited removes any gateway of the same name.
	Invited      *Invitation `json:"invited,omitempty"`
	Joined       *Joined     `json:"joined,omitempty"`
	Batch        *Batch      `json:"batch,omitempty"`
	RevokedBatch string      `json:"revoked_batch,omitempty"`
	// Attached is written before a gateway is sent a job, so windows wait for it from the start.
	Attached       []uint64 `json:"attached,omitempty"`
	Ran            *Ran     `json:"ran,omitempty"`
	RemovedGateway uint64   `json:"removed_gateway,omitempty"`
	Applied        *Applied `json:"applied,omitempty"`
	// StartedWith may come with Applied.
	StartedWith *StartedWith `json:"started_with,omitempty"`
	// Staged begins a stage of a job's rollout, and Expired deletes a Former.
	Staged  *Numbered `json:"staged,omitempty"`
	Expired *Numbered `json:"expired,omitempty"`
	// RemovedJob may come with a Note that says why.
	RemovedJob string   `json:"removed_job,omitempty"`
	Note       string   `json:"note,omitempty"`
	Set        *Rule    `json:"set,omitempty"`
	Unset      *Unset   `json:"unset,omitempty"`
	Requested  *Request `json:"requested,omitempty"`
	// RemovedRequest is a Request's Number.
	RemovedRequest uint64         `json:"removed_request,omitempty"`
	Upgrade        *UpgradeChange `json:"upgrade,omitempty"`
	// StoredModule replaces any with its hash. DeletedModules are hashes.
	StoredModule   *Module  `json:"stored_module,omitempty"`
	DeletedModules []string `json:"deleted_modules,omitempty"`
	// Partitions is their new number.
	Partitions int `json:"partitions,omitempty"`
	// TokenHash is that of an admin token which a node has made.
	TokenHash string `json:"token_hash,omitempty"`
	// Token replaces any of the same name. RevokedToken is a name.
	Token        *Token `json:"token,omitempty"`
	RevokedToken string `json:"revoked_token,omitempty"`
}

// concernsFleet reports whether an event may matter to a gateway that is connected.
func (e Event) concernsFleet() bool {
	return (e.Invited == nil || e.Invited.Replaces != 0) && e.Joined == nil && e.Attached == nil && e.Ran == nil
}

// StartedWith is the hash of the text that a job had in the cloud's own configuration.
type StartedWith struct {
	Job  string `json:"job"`
	Hash uint64 `json:"hash"`
}

// Request asks a gateway for some of its raw history. The worker keeps it from then on.
type Request struct {
	Number  uint64        `json:"number"`
	Gateway uint64        `json:"gateway"`
	Fetch   offload.Fetch `json:"fetch"`
	// Version is that of the job whose definition of the table decodes the answer.
	Version uint64 `json:"version"`
}

// State is the sum of the events up to Sequence. Make one with NewState.
type State struct {
	Sequence  uint64
	Authority *trust.Authority
	Gateways  map[uint64]Gateway
	// Named and Invited hold the ids of the present gateways, by name and by secret's hash.
	Named, Invited map[string]uint64
	Batches        map[string]Batch
	Jobs           map[string]Job
	StartedWith    map[string]uint64
	// Versions holds every job there has been, as segments made under any of them may yet come.
	Versions map[uint64]offload.Job
	// Editions has every version of each name, in order.
	Editions map[string][]Edition
	Running  Running
	// Modules are by their hashes.
	Modules map[string]Module
	// Rules each override those before them.
	Rules []Rule
	// Requests is the number of the last Request.
	Requests uint64
	// Ordered is the last event that may have started a scan of history.
	Ordered    uint64
	Partitions int
	TokenHash  string
	Upgrades   Upgrades

	// Tokens are by their hashes, and tokenHashes by their names.
	Tokens      map[string]Token
	tokenHashes map[string]string

	slots map[string]int // by every name that a gateway has had
}

// NewState returns the state before any event.
func NewState() *State {
	s := &State{
		Gateways: map[uint64]Gateway{}, Named: map[string]uint64{}, Invited: map[string]uint64{}, Batches: map[string]Batch{},
		Jobs: map[string]Job{}, StartedWith: map[string]uint64{}, Versions: map[uint64]offload.Job{},
		Editions: map[string][]Edition{}, Partitions: 1, slots: map[string]int{}, Tokens: map[string]Token{}, tokenHashes: map[string]string{},
		Modules: map[string]Module{},
	}
	s.listJobs()
	return s
}

// Apply adds the next event.
func (s *State) Apply(e Event) {
	s.Sequence++
	s.noteModules(e)
	if e.Applied != nil || e.Requested != nil {
		s.Ordered = s.Sequence
	}
	if e.StartedWith != nil {
		s.StartedWith[e.StartedWith.Job] = e.StartedWith.Hash
	}
	switch {
	case e.Authority != nil:
		s.Authority = e.Authority
	case e.Invited != nil:
		s.invite(*e.Invited)
		s.noteDrained(e.At)
	case e.Batch != nil:
		batch := *e.Batch
		batch.Joined = map[string]uint64{}
		s.Batches[batch.Name] = batch
	case e.RevokedBatch != "":
		delete(s.Batches, e.RevokedBatch)
	case e.Joined != nil:
		s.join(*e.Joined)
	case e.Attached != nil:
		for _, id := range e.Attached {
			s.attach(id)
		}
	case e.Ran != nil:
		s.noteRan(*e.Ran, e.At)
	case e.RemovedGateway != 0:
		s.remove(e.RemovedGateway)
		s.noteDrained(e.At)
	case e.Applied != nil:
		s.applyJob(*e.Applied, e.At)
	case e.Staged != nil:
		s.beginStage(*e.Staged)
	case e.Expired != nil:
		s.expire(*e.Expired)
	case e.RemovedJob != "":
		s.removeJob(e.RemovedJob, e.Note, e.At)
	case e.Set != nil:
		s.set(*e.Set, e.At)
	case e.Unset != nil:
		s.unset(*e.Unset)
	case e.Requested != nil:
		s.Requests = e.Requested.Number
	case e.Upgrade != nil:
		s.Upgrades.apply(*e.Upgrade, e.At)
	case e.Partitions != 0:
		s.Partitions = e.Partitions
	case e.TokenHash != "":
		s.TokenHash = e.TokenHash
	case e.Token != nil:
		s.addToken(*e.Token, e.At)
	case e.RevokedToken != "":
		s.revokeToken(e.RevokedToken, e.At)
	}
}
