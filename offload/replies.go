package offload

import (
	"fmt"

	"github.com/cespare/xxhash/v2"
)

const (
	// ReplyFormat is the newest form of Replies.Rows that this release knows.
	ReplyFormat = 1
	// MaxReplyRows bounds the rows of one Replies, and MaxReplyBytes their values.
	MaxReplyRows, MaxReplyBytes = 2000, 256 << 10
)

// ReplyTable names a job's table in all of its versions.
func ReplyTable(job uint64, table string) uint64 {
	return xxhash.Sum64String(fmt.Sprintf("%d/%s", job, table))
}

// Receipt is how a gateway stands with one table of replies. It replaces that table's last. The cloud sends replies only
// in answer to one, and once in each Turn, so a gateway that can't take them is sent none.
type Receipt struct {
	Table uint64 `json:"table"`
	// Turn is zero while the gateway takes none. Otherwise it takes about so many Bytes of values, in a Format up to this.
	Turn   uint64 `json:"turn,omitempty"`
	Bytes  int    `json:"bytes,omitempty"`
	Format int    `json:"format,omitempty"`
	// Last is what became of the last replies that it was sent, on any connection.
	Last Outcome `json:"last,omitzero"`
}

// Outcome says that a gateway is done with a query's replies Through a number.
type Outcome struct {
	Query   QueryID `json:"query"`
	Through int64   `json:"through"`
	// Expired is the last one that outlived its time before the sink had taken it.
	Expired int64 `json:"expired,omitempty"`
	// The sink Refused so many, and the First of those for a Reason.
	Refused int    `json:"refused,omitempty"`
	First   int64  `json:"first,omitempty"`
	Reason  string `json:"reason,omitempty"`
}

// Replies are the oldest rows that a query has for a gateway. They describe themselves, as the gateway may have another
// version of the job.
type Replies struct {
	Table   uint64        `json:"table"`
	Turn    uint64        `json:"turn"`
	Query   QueryID       `json:"query"`
	Format  int           `json:"format"`
	Columns []ReplyColumn `json:"columns"`
	// Rows is a batch of those columns and two BIGINTs: each row's number, and the time at which it expires or NULL.
	Rows []byte `json:"rows"`
}

// ReplyColumn is a column, a ROW's field, or an ARRAY's element.
type ReplyColumn struct {
	Name string `json:"name,omitempty"`
	// Type is the name of an SQL type, with no parameters.
	Type      string        `json:"type"`
	Precision int           `json:"precision,omitempty"`
	Scale     int           `json:"scale,omitempty"`
	Fields    []ReplyColumn `json:"fields,omitempty"`
}
