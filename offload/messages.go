package offload

import (
	"encoding/json"

	"github.com/cespare/xxhash/v2"
)

// Message is one control message, sent as JSON. Receivers ignore fields that they don't know,
// which is how the protocol grows.
type Message struct {
	// From the gateway. A connection starts with Join or Hello, which one Trial may precede.
	Trial  []byte  `json:"trial,omitempty"`
	Join   *Join   `json:"join,omitempty"`
	Hello  *Hello  `json:"hello,omitempty"`
	Report *Report `json:"report,omitempty"`
	Vitals *Vitals `json:"vitals,omitempty"`
	// Renewal answers Renew with a certificate request, in PKCS #10.
	Renewal []byte `json:"renewal,omitempty"`
	// Ask wants an Answer at once. It comes from a gateway that waits for a confirmation, and could turn to another node.
	Ask         bool         `json:"ask,omitempty"`
	ReleaseWant *ReleaseWant `json:"release_want,omitempty"`
	Receipts    []Receipt    `json:"receipts,omitempty"`

	// From the cloud. Every message has Now, the cloud's clock.
	Now    int64   `json:"now,omitempty"`
	Joined *Joined `json:"joined,omitempty"`
	// Renew answers Hello if the certificate is near or past its end. Certificate answers Renewal, and ends the connection.
	Renew       bool   `json:"renew,omitempty"`
	Certificate []byte `json:"certificate,omitempty"`
	// Welcome answers Hello with what the cloud holds of each lane.
	Welcome *[Lanes]Holding `json:"welcome,omitempty"`
	// Confirmed has, by lane, the number up to which the cloud holds the segments durably.
	// A lane with no news is zero, or left off the end.
	Confirmed []uint64 `json:"stored,omitempty"`
	// Jobs replaces all of the gateway's jobs, once a TablePiece has completed their tables.
	Jobs       *Jobs       `json:"jobs,omitempty"`
	TablePiece *TablePiece `json:"table_piece,omitempty"`
	// Waiting holds, for some queries, the end of a window that waits for this gateway's watermark.
	Waiting map[QueryID]int64 `json:"waiting,omitempty"`
	// Settings replaces those that the cloud sent before.
	Settings *Settings `json:"settings,omitempty"`
	// Fetches replaces the list of raw history that the cloud waits for.
	Fetches *[]Fetch `json:"fetches,omitempty"`
	// Pieces answer a Report's Wants.
	Pieces []StatePiece `json:"pieces,omitempty"`
	Answer *Answer      `json:"answer,omitempty"`
	// Upgrade comes on each connection whose Hello has Upgrades, and whenever it changes.
	Upgrade      *UpgradeOrder `json:"upgrade,omitempty"`
	ReleasePiece *ReleasePiece `json:"release_piece,omitempty"`
	Replies      *Replies      `json:"replies,omitempty"`
}

// Answer tells a node that is stuck from one that holds a lane back on purpose.
type Answer struct {
	// Storing says that the node has a whole segment, and waits for its log to take it.
	Storing bool `json:"storing,omitempty"`
}

// Join asks for a certificate for the key that the connection was made with.
type Join struct {
	Secret []byte `json:"secret"`
	// Name is the one that it asks for, if the token is for a batch.
	Name string `json:"name,omitempty"`
}

// Joined answers Join.
type Joined struct {
	Name        string            `json:"name"`
	Labels      map[string]string `json:"labels,omitempty"`
	Certificate []byte            `json:"certificate"`
}

// Hello opens a session.
type Hello struct {
	Release string `json:"release"`
	// Jobs is the Revision of the jobs that the gateway holds; they are sent only if it differs.
	Jobs string `json:"jobs,omitempty"`
	// Tables has, by Version, the size of each Table of the last Jobs that came with all of theirs. It keeps them until others have.
	Tables map[uint64]int `json:"tables,omitempty"`
	// Coming has how many bytes it holds of each other Table of the latest Jobs.
	Coming map[uint64]int `json:"coming,omitempty"`
	// Budgeted says that it has a link budget unless the cloud's settings say otherwise.
	Budgeted bool `json:"budgeted,omitempty"`
	// Settings are those that the gateway has from the cloud; others are sent only if they differ.
	Settings Settings `json:"settings,omitzero"`
	// Upgrades is nil unless the gateway's owner allows them.
	Upgrades *UpgradeConsent `json:"upgrades,omitempty"`
}

// Holding is what the cloud holds of a lane.
type Holding struct {
	// Last is its last whole segment.
	Last Position `json:"last,omitzero"`
	// Prefix is what it has of the next.
	Prefix Prefix `json:"prefix,omitzero"`
}

// Report is how the gateway is doing. It replaces the one before, and is sent only when it changes.
type Report struct {
	// Problems keep the gateway from doing all of its work.
	Problems []string `json:"problems,omitempty"`
	// Upgrade is how far it is with the cloud's order.
	Upgrade UpgradeProgress `json:"upgrade,omitzero"`
	// Runs has each job that it has been sent.
	Runs []Run `json:"runs,omitempty"`
	// Offloaded lists the queries that are not at the partials cut.
	Offloaded []Placement `json:"offloaded,omitempty"`
	// Wants are for the states that it is taking back.
	Wants []StateWant `json:"wants,omitempty"`
	// TableRoom is set while jobs wait for tables, and the link budget has room.
	TableRoom TableRoom `json:"table_room,omitzero"`
}

// Run is how a gateway fares with one job.
type Run struct {
	// Version is that of the Job which it runs.
	Version uint64 `json:"version"`
	// Unready says that one of its tables is not subscribed, and Behind that the cloud may lack results of earlier versions.
	Unready bool `json:"unready,omitempty"`
	Behind  bool `json:"behind,omitempty"`
	// Refused is a Version that it can't run, for a Reason.
	Refused uint64 `json:"refused,omitempty"`
	Reason  string `json:"reason,omitempty"`
}

// Placement is a query's cut, and why it is there.
type Placement struct {
	Query  string `json:"query"` // job.query
	Cut    Cut    `json:"cut"`
	Reason string `json:"reason"`
}

// Jobs is all that a gateway is to run.
type Jobs struct {
	Revision string `json:"revision"`
	Jobs     []Job  `json:"jobs"`
	// Tables are those that the jobs name.
	Tables []Table `json:"tables,omitempty"`
}

// Job travels as its text, which both sides plan alike.
type Job struct {
	// ID stays the same while the job is updated, until it is removed.
	ID   uint64 `json:"id"`
	Name string `json:"name"`
	// Number counts the versions of all jobs that have had the name.
	Number int    `json:"number"`
	Text   string `json:"text"`
	// Beside is set while the version is on trial. It is the text in force, whose views go on.
	Beside  string             `json:"beside,omitempty"`
	Queries map[string]QueryID `json:"queries"`
	// Tables has the ID of each lookup table that it needs whole.
	Tables []uint64 `json:"tables,omitempty"`
	// Modules has the SHA-256 of each WebAssembly module that its texts name.
	Modules []string `json:"modules,omitempty"`
}

// Has reports whether a query is one of its own.
func (j Job) Has(id QueryID) bool {
	for _, own := range j.Queries {
		if own == id {
			return true
		}
	}
	return false
}

// Version tells this version of the job from every other.
func (j Job) Version() uint64 {
	text, _ := json.Marshal([]any{j.ID, j.Number, j.Text, j.Beside, j.Queries}) // strings and numbers only
	return xxhash.Sum64(text)
}
