package offload

// MaxReleaseWant bounds the bytes of one ReleaseWant.
const MaxReleaseWant = 4 << 20

// UpgradeConsent says that a gateway's owner has given it a key to check releases with.
type UpgradeConsent struct {
	Platform string `json:"platform"`
	// Obstacle says why it can take no upgrade all the same.
	Obstacle string `json:"obstacle,omitempty"`
}

// UpgradeOrder names the release that a gateway is to run. The zero value says that there is none.
type UpgradeOrder struct {
	// ID is new each time that an operator starts an upgrade.
	ID uint64 `json:"id,omitempty"`
	// Release is the signed manifest. It is left out for a gateway that runs its version.
	Release string `json:"release,omitempty"`
}

// ReleaseWant asks for a range of an order's packed binary, in place of any earlier one.
type ReleaseWant struct {
	Order  uint64 `json:"order"`
	Offset int64  `json:"offset"`
	Bytes  int64  `json:"bytes"`
}

// ReleasePiece is the next bytes of a ReleaseWant, or else says why none come.
type ReleasePiece struct {
	Order  uint64 `json:"order"`
	Offset int64  `json:"offset"`
	Data   []byte `json:"data,omitempty"`
	Error  string `json:"error,omitempty"`
}

// UpgradeState is how far a gateway is with an order.
type UpgradeState string

// The states.
const (
	UpgradeWaiting     UpgradeState = "waiting"
	UpgradeDownloading UpgradeState = "downloading"
	UpgradeOnTrial     UpgradeState = "on trial"
	UpgradeDone        UpgradeState = "done"
	// UpgradeSkipped is for a release that is older than the one that runs.
	UpgradeSkipped UpgradeState = "skipped"
	// UpgradeFailed is for one that was refused or rolled back.
	UpgradeFailed UpgradeState = "failed"
)

// UpgradeProgress is about the present order or, with none, the last that failed.
type UpgradeProgress struct {
	Order uint64       `json:"order"`
	State UpgradeState `json:"state"`
	// Percent is that of the download, in steps of ten.
	Percent int    `json:"percent,omitempty"`
	Reason  string `json:"reason,omitempty"`
}
