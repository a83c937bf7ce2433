package scenario

import (
	"fmt"
	"time"
)

const (
	// maxTableDelay is within a lookup's default timeout.
	maxTableDelay   = 10 * time.Second
	maxTableChanges = 100
)

// Table stands in for the file, database or service of one of the job's lookup tables.
type Table struct {
	// Line is that of its entry.
	Line int
	Name string
	// Versions are in the order of their times. The first is there before the data begins.
	Versions []TableVersion
	// Delay is how long each request takes.
	Delay time.Duration
}

// TableVersion is all that a table holds from At on.
type TableVersion struct {
	Line int
	At   time.Duration
	// Rows are its records, unless File has the path of a file or folder with them.
	Rows, File string
}

func (p *parser) readTables(v value) {
	for _, entry := range v.mapping().entries {
		m := entry.mapping().only("rows", "file", "delay", "changes")
		t := Table{Line: entry.line, Name: entry.name, Delay: m.get("delay").duration(0, 0, maxTableDelay)}
		t.Versions = []TableVersion{p.readVersion(m, entry.line, 0)}
		for i, change := range m.get("changes").list() {
			m := change.mapping().only("at", "rows", "file")
			at := m.need("at", "5m").duration(0, 0, MaxDuration)
			switch {
			case i == maxTableChanges:
				change.fail(fmt.Sprintf("this table changes more than %d times", maxTableChanges), "change it less often")
			case at <= t.Versions[i].At:
				m.get("at").wrong("give a time after the start, and after the change before it")
			case p.Duration > 0 && at > p.Duration:
				m.get("at").fail(afterEnd("this change", at, p.Duration))
			}
			t.Versions = append(t.Versions, p.readVersion(m, change.line, at))
		}
		p.Tables = append(p.Tables, t)
	}
}

func (p *parser) readVersion(m mapping, line int, at time.Duration) TableVersion {
	if file := m.get("file"); file.given() {
		m.refuse("file", "give the table's file or its rows, not both", "rows")
		return TableVersion{Line: line, At: at, File: p.locate(file, file.text())}
	}
	return TableVersion{Line: line, At: at, Rows: m.need("rows", `'{"device":"d1","owner":"Ada"}'`).text()}
}
