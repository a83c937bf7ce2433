package catalog

import (
	"slices"

	"github.com/blinklist/blinklist/cloud/internal/rollout"
	"github.com/blinklist/blinklist/internal/release"
)

// endedUpgrades is how many are remembered.
const endedUpgrades = 32

// UpgradeChange is an event about the agent's releases. It has one of its fields.
type UpgradeChange struct {
	// Uploaded replaces any release of the same version and platform.
	Uploaded *Release `json:"uploaded,omitempty"`
	// Removed has the Subject of each release.
	Removed []string `json:"removed,omitempty"`
	// Started ends any upgrade with an equal Selector.
	Started *Upgrade `json:"started,omitempty"`
	// Advanced is the Number of an upgrade whose next stage begins.
	Advanced uint64        `json:"advanced,omitempty"`
	Ended    *UpgradeEnded `json:"ended,omitempty"`
}

// Release is a signed binary that the cloud holds.
type Release struct {
	Signed release.Signed `json:"signed"`
	// Chunks are the records that hold it, under Subject.
	Subject string   `json:"subject"`
	Chunks  []uint64 `json:"chunks"`

	Opened release.Release `json:"-"`
	At     int64           `json:"-"`
}

// Upgrade orders some gateways, and those that join them later, to run a version.
type Upgrade struct {
	// Number is for operators, and ID for gateways, which remember it through a restore of the cloud.
	Number   uint64   `json:"number"`
	ID       uint64   `json:"id"`
	Version  string   `json:"version"`
	Selector Selector `json:"selector"`
	// Plan is nil once it is for all of them.
	Plan *rollout.Plan `json:"plan,omitempty"`

	// End is zero while it stands.
	End UpgradeEnded `json:"-"`
	At  int64        `json:"-"`
}

// UpgradeEnded says how one has: "aborted", "failed" or "replaced".
type UpgradeEnded struct {
	Number uint64 `json:"number"`
	State  string `json:"state"`
	Reason string `json:"reason,omitempty"`
}

// Stands reports whether gateways are still given it.
func (u Upgrade) Stands() bool { return u.End.State == "" }

// Upgrades is the sum of those events. Both lists are oldest first.
type Upgrades struct {
	Releases []Release
	All      []Upgrade
	// Last is the Number of the newest.
	Last uint64
}

// Release returns the one of a version for a platform.
func (s *Upgrades) Release(version, platform string) (Release, bool) {
	for _, r := range s.Releases {
		if r.Opened.Version == version && r.Opened.Platform == platform {
			return r, true
		}
	}
	return Release{}, false
}

// Numbered returns an upgrade, or nil.
func (s *Upgrades) Numbered(number uint64) *Upgrade {
	if i := slices.IndexFunc(s.All, func(u Upgrade) bool { return u.Number == number }); i >= 0 {
		return &s.All[i]
	}
	return nil
}

// For returns the newest upgrade that stands and has reached a gateway.
func (s *Upgrades) For(gateway Gateway) (Upgrade, bool) {
	for _, u := range slices.Backward(s.All) {
		if u.Stands() && u.Selector.Matches(gateway) && (u.Plan == nil || u.Plan.Reaches(gateway.Staged())) {
			return u, true
		}
	}
	return Upgrade{}, false
}

func (s *Upgrades) apply(change UpgradeChange, at int64) {
	switch {
	case change.Uploaded != nil:
		added := *change.Uploaded
		added.Opened, _ = added.Signed.Open() // it was checked before it was stored
		added.At = at
		replaced, _ := s.Release(added.Opened.Version, added.Opened.Platform)
		s.removeReleases(replaced.Subject)
		s.Releases = append(s.Releases, added)
	case change.Removed != nil:
		s.removeReleases(change.Removed...)
	case change.Started != nil:
		s.start(*change.Started, at)
	case change.Advanced != 0:
		if u := s.Numbered(change.Advanced); u != nil && u.Plan != nil {
			next := *u.Plan // the event's own is shared
			if next.Begun++; u.Plan.AtLast() {
				u.Plan = nil
			} else {
				u.Plan = &next
			}
		}
	case change.Ended != nil:
		if u := s.Numbered(change.Ended.Number); u != nil {
			u.End = *change.Ended
		}
	}
}

func (s *Upgrades) removeReleases(subjects ...string) {
	s.Releases = slices.DeleteFunc(s.Releases, func(r Release) bool { return slices.Contains(subjects, r.Subject) })
}

func (s *Upgrades) start(added Upgrade, at int64) {
	ended := 0
	for i, u := range slices.Backward(s.All) {
		if u.Stands() && u.Selector.Equal(added.Selector) {
			s.All[i].End = UpgradeEnded{Number: u.Number, State: "replaced"}
		}
		if !s.All[i].Stands() {
			if ended++; ended > endedUpgrades {
				s.All = slices.Delete(s.All, i, i+1)
			}
		}
	}
	added.At, s.Last = at, added.Number
	s.All = append(s.All, added)
}
