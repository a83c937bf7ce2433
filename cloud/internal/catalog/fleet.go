package catalog

import (
	"iter"
	"maps"
	"slices"

	"github.com/blinklist/blinklist/cloud/internal/rollout"
	"github.com/blinklist/blinklist/internal/ingest"
)

// Invitation makes a gateway. A name that is used again gets a new ID.
type Invitation struct {
	ID         uint64            `json:"id"`
	Name       string            `json:"name"`
	Labels     map[string]string `json:"labels,omitempty"`
	SecretHash string            `json:"secret_hash,omitempty"`
	Expires    int64             `json:"expires,omitempty"`
	// Replaces is the gateway that had the name, and whose place stays empty until this one has its jobs.
	Replaces uint64 `json:"replaces,omitempty"`
}

// Batch is one invitation for so many gateways. It takes the place of any other of its name.
type Batch struct {
	Name       string            `json:"name"`
	Labels     map[string]string `json:"labels,omitempty"`
	SecretHash string            `json:"secret_hash"`
	Expires    int64             `json:"expires"`
	Count      int               `json:"count"`
	// Joined has the gateways by the hashes of their first keys.
	Joined map[string]uint64 `json:"-"`
}

// Joined binds a gateway to its first key, or to a later one.
type Joined struct {
	Gateway    uint64 `json:"gateway"`
	KeyHash    string `json:"key_hash"`
	Generation uint64 `json:"generation,omitempty"`
	// As makes the gateway, if it comes with a Batch.
	Batch string      `json:"batch,omitempty"`
	As    *Invitation `json:"as,omitempty"`
}

// Gateway is a member of the fleet, or a former one.
type Gateway struct {
	Invitation
	// KeyHash is empty until it has joined.
	KeyHash    string
	Generation uint64
	// Jobs has, by ID, those that it has been sent, each with the Number of its last Ran. It is replaced, never changed.
	Jobs    map[uint64]int
	Removed bool
	// FirstPartitions is how many there were when it was invited.
	FirstPartitions int
}

// Staged returns what a rollout goes by.
func (g Gateway) Staged() rollout.Gateway { return rollout.Gateway{Name: g.Name, Labels: g.Labels} }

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

// HasHad reports whether any gateway has ever had a name.
func (s *State) HasHad(name string) bool {
	_, had := s.slots[name]
	return had
}

// BatchOf finds a batch by its secret's hash.
func (s *State) BatchOf(secretHash string) (Batch, bool) {
	for _, batch := range s.Batches {
		if batch.SecretHash == secretHash {
			return batch, true
		}
	}
	return Batch{}, false
}

func (s *State) invite(i Invitation) {
	s.remove(s.Named[i.Name])
	s.Gateways[i.ID] = Gateway{Invitation: i, FirstPartitions: s.Partitions}
	if s.slots[i.Name], s.Named[i.Name] = SlotOf(i.ID), i.ID; i.SecretHash != "" {
		s.Invited[i.SecretHash] = i.ID
	}
}

func (s *State) join(j Joined) {
	if j.As != nil {
		s.invite(*j.As)
		s.Batches[j.Batch].Joined[j.KeyHash] = j.Gateway
	}
	gateway := s.Gateways[j.Gateway]
	gateway.KeyHash, gateway.Generation = j.KeyHash, j.Generation
	s.Gateways[gateway.ID] = gateway
}

func (s *State) remove(id uint64) {
	if gateway, ok := s.Gateways[id]; ok {
		gateway.Removed = true
		s.Gateways[id] = gateway
		delete(s.Named, gateway.Name)
		delete(s.Invited, gateway.SecretHash)
	}
}
