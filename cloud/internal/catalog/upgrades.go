package catalog

// UpgradeChange is an event about the agent's releases.
type UpgradeChange struct{}

// Upgrades is the sum of those events.
type Upgrades struct{}

func (*Upgrades) apply(UpgradeChange, int64) {}
