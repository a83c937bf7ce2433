package connectors

import (
	"context"
	"time"
)

// SinkSpec is a connector's side for writing.
type SinkSpec struct {
	// Options lists what a table may set, besides 'connector' and its format.
	Options []Option
	// Formats are the values that a table's 'format' may have, the default first. With none, or with
	// one that is not among the Set's, rows have no Payload, and the sink writes their Values itself.
	Formats []string
	// Appends says that it takes tables with no PRIMARY KEY, and Upserts that it takes those with one.
	Appends, Upserts bool
	// Repeats says that a reader may get a row twice. Payloads then have the row's ID, as _id.
	Repeats bool
	// OnGateway says that it can also run on gateways, for local alerts and replies. It is then given the
	// changes to a table of replies with a PRIMARY KEY too, even without Upserts: their payloads have a _change.
	// A Write has no deadline there, so it must itself give up on a system that has stopped answering.
	OnGateway bool
	// Guarantee says how often a row arrives, as in "at least once", or else why the table doesn't fit.
	// Its options are as they were written, so any may still hold a ${NAME}.
	Guarantee func(Config) (string, error)
	// New does no I/O.
	New func(Config) (Sink, error)
	// Feeds, if set, reports whether what it writes would come back through a source of the same connector.
	Feeds func(sink, source Options) bool
}

// Sink writes rows to an outside system. One goroutine uses it.
type Sink interface {
	// Write connects if need be, and returns nil once the system has durably taken each row that it
	// doesn't refuse. Refusals count even with an error, which names its cause and repeats no secret.
	//
	// After an error, and in the cloud after a crash too, the next Write has the very same rows; on a
	// gateway it may have others. So a sink writes each row once if it leaves out those whose Number it
	// has stored with its data, or if writing them again changes nothing.
	Write(ctx context.Context, rows []Row) ([]Refusal, error)
	Close() error
}

// Gatherer is a Sink that wants few and large writes, as for files.
type Gatherer interface {
	// Gather says how long a row may wait for others, and about how many bytes of values make a full write.
	Gather() (wait time.Duration, bytes int)
}

// Refusal says that the system will never take a row, which then goes to the rejects. Whatever the
// operator can mend, such as a missing table or a wrong password, is an error and no refusal.
type Refusal struct {
	// Row is its index in the Write.
	Row    int
	Reason string
}

// Row is one change to the destination. In a Write to a table with a PRIMARY KEY, no two have the same key.
type Row struct {
	// Number rises from row to row of one INSERT, with gaps. In the cloud and in replies it is no less than the
	// microseconds since 1970, so it goes on rising after a restore from a backup. One sink writes the replies of
	// all of a table's INSERTs, so after a Write that has succeeded, theirs may be lower.
	Number int64
	// ID is letters and digits that are the same in each attempt, and tell the row from all others.
	ID     string
	Change Change
	// Key is the primary key's columns as a JSON object, or nil if the table has none.
	Key []byte
	// Payload is the row in the table's format.
	Payload []byte
	// Values has one for each of Config.Columns. See Column.Type.
	Values []any
}

// Change says how a row bears on earlier ones.
type Change string

// Only a table with a PRIMARY KEY has Deleted rows, and only one without has Retracted and Revised ones.
const (
	// Added is a new row, or one that replaces its key's.
	Added Change = ""
	// Deleted has only its key's values.
	Deleted Change = "deleted"
	// Retracted repeats an earlier row that no longer holds, as late data has come.
	Retracted Change = "retracted"
	// Revised takes the place of Retracted ones.
	Revised Change = "revised"
)

// Column describes one of a sink's columns, or a part of one.
type Column struct {
	Name string
	// Type is the name of an SQL type. A value is nil for NULL, and otherwise:
	//
	//	BOOLEAN                         bool
	//	TINYINT, SMALLINT, INT, BIGINT  int64
	//	FLOAT, DOUBLE                   float64
	//	STRING, DECIMAL                 string
	//	DATE, TIMESTAMP                 time.Time, in UTC
	//	TIME                            time.Duration since midnight
	//	ARRAY, ROW                      []any
	Type string
	// Precision is a DECIMAL's digits, or those after the second in a TIME or TIMESTAMP.
	Precision, Scale int
	// Fields are a ROW's fields, or an ARRAY's one unnamed element.
	Fields []Column
	// Key says that it is part of the PRIMARY KEY.
	Key bool
}
