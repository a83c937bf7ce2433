package cloud

import (
	"context"
	"fmt"
	"net/http"

	"github.com/blinklist/blinklist/cloud/internal/catalog"
	"github.com/blinklist/blinklist/cloud/internal/rollout"
	"github.com/blinklist/blinklist/offload"
)

// maxUpgrades may stand at a time, each with a selector of its own.
const maxUpgrades = 16

// Upgrade asks the gateways that are selected, now or in future, to run a release.
type Upgrade struct {
	Selector
	Version string `json:"version"`
	// Stages and Soak are written as in a JobChange. With no stages, all get it at once.
	Stages []string `json:"stages,omitempty"`
	Soak   string   `json:"soak,omitempty"`
}

// UpgradeStarted describes one as it starts.
type UpgradeStarted struct {
	Number uint64 `json:"number"`
	// Gateways are selected now, of which Unable are known not to take it.
	Gateways int `json:"gateways"`
	Unable   int `json:"unable"`
}

// StartUpgrade replaces any upgrade with the same selector. Gateways on which the release has failed try it anew.
func (c *Cloud) StartUpgrade(ctx context.Context, u Upgrade) (started UpgradeStarted, err error) {
	if err := u.check(); err != nil {
		return started, err
	}
	if u.Soak != "" && len(u.Stages) == 0 {
		return started, refuse(http.StatusBadRequest, "only stages soak; give them with --stage, such as --stage 1 --stage 10%%")
	}
	sightings := c.sightings(ctx, 0)
	added := catalog.Upgrade{ID: c.newID(), Version: u.Version, Selector: catalog.Selector(u.Selector)}
	err = c.changeUpgrades(ctx, func(s *catalog.State) (*catalog.UpgradeChange, error) {
		if err := admitUpgrade(s, added); err != nil {
			return nil, err
		}
		added.Number = s.Upgrades.Last + 1
		started = UpgradeStarted{Number: added.Number}
		// A stage of gateways that can't take it would never pass.
		var able []rollout.Gateway
		for gateway := range s.Members() {
			if !added.Selector.Matches(gateway) {
				continue
			}
			if started.Gateways++; inability(s, u.Version, sightings[gateway.ID]) != "" {
				started.Unable++
			} else {
				able = append(able, gateway.Staged())
			}
		}
		if len(u.Stages) > 0 {
			plan, err := rollout.New(u.Stages, u.Soak, able, added.ID)
			if err != nil && started.Unable > 0 {
				err = fmt.Errorf("%w. %d can't take it, and `blinklist upgrade status` says why", err, started.Unable)
			}
			if added.Plan = &plan; err != nil {
				return nil, requestError{http.StatusBadRequest, err}
			}
		}
		return &catalog.UpgradeChange{Started: &added}, nil
	})
	return started, err
}

func admitUpgrade(s *catalog.State, added catalog.Upgrade) error {
	if subjectsOf(s, added.Version) == nil {
		return noRelease(added.Version)
	}
	standing := 0
	for _, other := range s.Upgrades.All {
		if other.Stands() && !other.Selector.Equal(added.Selector) {
			standing++
		}
	}
	if standing >= maxUpgrades {
		return refuse(http.StatusConflict, "at most %d upgrades can stand; run `blinklist upgrade abort NUMBER` for one that has done its work", maxUpgrades)
	}
	return nil
}

// inability says why a gateway can't take a version, or any if that is "", as far as it has been seen.
func inability(s *catalog.State, version string, seen sighting) string {
	_, held := s.Upgrades.Release(version, seen.Agent.Platform)
	switch {
	case seen.Release == "":
		return ""
	case seen.Agent.Platform == "":
		return "its owner has given it no --upgrade-key"
	case seen.Agent.Obstacle != "":
		return seen.Agent.Obstacle
	case !held && version != "" && version != seen.Release:
		return fmt.Sprintf("the cloud has no %s for %s; upload one", version, seen.Agent.Platform)
	}
	return ""
}

// PromoteUpgrade begins the next stage, whether or not this one has passed.
func (c *Cloud) PromoteUpgrade(ctx context.Context, number uint64) error {
	return c.changeStanding(ctx, number, func(u catalog.Upgrade) (*catalog.UpgradeChange, error) {
		if u.Plan == nil {
			return nil, refuse(http.StatusConflict, "upgrade %d has no stage left: all of its gateways get it", number)
		}
		return &catalog.UpgradeChange{Advanced: number}, nil
	})
}

// AbortUpgrade ends downloads and trials. A gateway that has passed its trial keeps the release.
func (c *Cloud) AbortUpgrade(ctx context.Context, number uint64) error {
	return c.changeStanding(ctx, number, func(catalog.Upgrade) (*catalog.UpgradeChange, error) {
		return &catalog.UpgradeChange{Ended: &catalog.UpgradeEnded{Number: number, State: "aborted"}}, nil
	})
}

func (c *Cloud) changeStanding(ctx context.Context, number uint64, decide func(catalog.Upgrade) (*catalog.UpgradeChange, error)) error {
	return c.changeUpgrades(ctx, func(s *catalog.State) (*catalog.UpgradeChange, error) {
		switch u := s.Upgrades.Numbered(number); {
		case u == nil:
			return nil, refuse(http.StatusNotFound, "there is no upgrade %d; `blinklist upgrade list` shows them", number)
		case !u.Stands():
			return nil, refuse(http.StatusConflict, "upgrade %d has ended as %s; `blinklist upgrade start` begins another", number, u.End.State)
		default:
			return decide(*u)
		}
	})
}

func (t *viewTask) stagedUpgrades(fleet *catalog.State) (all []staged) {
	for _, u := range fleet.Upgrades.All {
		if !u.Stands() || u.Plan == nil {
			continue
		}
		inThisStage := func(ctx context.Context, change catalog.UpgradeChange) error {
			return t.changeUpgrades(ctx, func(s *catalog.State) (*catalog.UpgradeChange, error) {
				if now := s.Upgrades.Numbered(u.Number); now == nil || !now.Stands() || now.Plan == nil || now.Plan.Begun != u.Plan.Begun {
					return nil, nil
				}
				return &change, nil
			})
		}
		all = append(all, staged{
			kind: "upgrade", name: fmt.Sprint(u.Number), version: u.Version, plan: *u.Plan,
			// This is called while the catalog is read.
			concerns: func(g catalog.Gateway) bool { given, _ := fleet.Upgrades.For(g); return given.ID == u.ID },
			health: func(_ catalog.Gateway, seen sighting) (rollout.Health, string) {
				return upgradeHealth(u, seen), seen.Agent.Progress.Reason
			},
			advance: func(ctx context.Context) error { return inThisStage(ctx, catalog.UpgradeChange{Advanced: u.Number}) },
			fail: func(ctx context.Context, reason string) error {
				return inThisStage(ctx, catalog.UpgradeChange{Ended: &catalog.UpgradeEnded{Number: u.Number, State: "failed", Reason: reason}})
			},
		})
	}
	return all
}

// upgradeHealth takes a gateway that has not taken up the order for one that is offline: it proves nothing.
func upgradeHealth(u catalog.Upgrade, seen sighting) rollout.Health {
	var state offload.UpgradeState
	if seen.Agent.Progress.Order == u.ID {
		state = seen.Agent.Progress.State
	}
	switch {
	case state == offload.UpgradeFailed:
		return rollout.Failed
	case seen.Node == "" || state == "" || state == offload.UpgradeSkipped:
		return rollout.Offline
	case state == offload.UpgradeDone:
		return rollout.Healthy
	default:
		return rollout.Pending
	}
}
