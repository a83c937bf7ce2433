package cloud

import (
	"context"

	"github.com/blinklist/blinklist/cloud/internal/catalog"
)

// releases holds the agent's binaries.
type releases struct{}

func (c *Cloud) openReleases(context.Context) error { c.releases = releases{}; return nil }

func (c *Cloud) upgradeRoutes() []route { return nil }

func (t *viewTask) upgradeTables() []relation { return nil }

func (t *viewTask) stagedUpgrades(*catalog.State) []staged { return nil }
