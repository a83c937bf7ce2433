package catalog

import (
	"iter"
	"maps"
	"slices"

	"github.com/blinklist/blinklist/cloud/internal/rollout"
	"github.com/blinklist/blinklist/internal/ingest"
	"github.com/blinklist/blinklist/internal/trust"
	"github.com/blinklist/blinklist/offload"
)

// Event is one change, stored as JSON. It has one of the fields after At.
type Event struct {
	At        int64            `json:"at"`
	Authority *trust.Authority `json:"authority,omitempty"`
	// Invited replaces any unused invitation of the same name.
	Invited *Invitation `json:"invited,omitempty"`
	Joined  *Joined     `json:"joined,omitempty"`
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
	return e.Invited == nil && e.Joined == nil && e.Attached == nil && e.Ran == nil
}

// Invitation makes a gateway. A name that is used again gets a new ID.
type Invitation struct {
	ID         uint64            `json:"id"`
	Name       string            `json:"name"`
	Labels     map[string]string `json:"labels,omitempty"`
	SecretHash string            `json:"secret_hash"`
	Expires    int64             `json:"expires"`
}

// Joined binds a gateway to its key.
type Joined struct {
	Gateway uint64 `json:"gateway"`
	KeyHash string `json:"key_hash"`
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

// Gateway is a member of the fleet, or a former one.
type Gateway struct {
	Invitation
	// KeyHash is empty until it has joined.
	KeyHash string
	// Jobs has, by ID, those that it has been sent, each with the Number of its last Ran. It is replaced, never changed.
	Jobs    map[uint64]int
	Removed bool
	// FirstPartitions is how many there were when it was invited.
	FirstPartitions int
}

// Staged returns what a rollout goes by.
func (g Gateway) Staged() rollout.Gateway { return rollout.Gateway{Name: g.Name, Labels: g.Labels} }

// State is the sum of the events up to Sequence. Make one with NewState.
type State struct {
	Sequence  uint64
	Authority *trust.Authority
	Gateways  map[uint64]Gateway
	// Named and Invited hold the ids of the present gateways, by name and by secret's hash.
	Named, Invited map[string]uint64
	Jobs           map[string]Job
	StartedWith    map[string]uint64
	// Versions holds every job there has been, as segments made under any of them may yet come.
	Versions map[uint64]offload.Job
	// Editions has every version of each name, in order.
	Editions map[string][]Edition
	Running  Running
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
		Gateways: map[uint64]Gateway{}, Named: map[string]uint64{}, Invited: map[string]uint64{},
		Jobs: map[string]Job{}, StartedWith: map[string]uint64{}, Versions: map[uint64]offload.Job{},
		Editions: map[string][]Edition{}, Partitions: 1, slots: map[string]int{}, Tokens: map[string]Token{}, tokenHashes: map[string]string{},
	}
	s.listJobs()
	return s
}

// Apply adds the next event.
func (s *State) Apply(e Event) {
	s.Sequence++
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
		s.remove(s.Named[e.Invited.Name])
		s.Gateways[e.Invited.ID] = Gateway{Invitation: *e.Invited, FirstPartitions: s.Partitions}
		s.slots[e.Invited.Name] = SlotOf(e.Invited.ID)
		s.Named[e.Invited.Name], s.Invited[e.Invited.SecretHash] = e.Invited.ID, e.Invited.ID
	case e.Joined != nil:
		gateway := s.Gateways[e.Joined.Gateway]
		gateway.KeyHash = e.Joined.KeyHash
		s.Gateways[gateway.ID] = gateway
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

// Members yields the gateways that have joined and have not been removed, by name.
func (s *State) Members() iter.Seq[Gateway] {
	return func(yield func(Gateway) bool) {
		for _, name := range slices.Sorted(maps.Keys(s.Named)) {
			if gateway := s.Gateways[s.Named[name]]; gateway.KeyHash != "" && !yield(gateway) {
				return
			}
		}
	}
}

// Origin returns what rows know of a gateway.
func (s *State) Origin(id uint64) ingest.Gateway {
	return ingest.Gateway{Name: s.Gateways[id].Name, Labels: s.Gateways[id].Labels}
}

func (s *State) remove(id uint64) {
	if gateway, ok := s.Gateways[id]; ok {
		gateway.Removed = true
		s.Gateways[id] = gateway
		delete(s.Named, gateway.Name)
		delete(s.Invited, gateway.SecretHash)
	}
}
