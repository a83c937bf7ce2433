package scenario

import (
	"fmt"
	"math"
	"time"
)

const maxChanges = 32

// Action is what an operator does to the job. Its values are those of the key `do`.
type Action string

// The actions, which are the commands of `blinklist job`.
const (
	Apply    Action = "apply"
	Promote  Action = "promote"
	Rollback Action = "rollback"
)

// Change is one command that changes the job while it runs.
type Change struct {
	// Line is that of its entry.
	Line int
	At   time.Duration
	Do   Action
	// Script, Stages, Soak and AllowBreaking are for Apply. The job keeps its name, whatever the file's is.
	Script
	Stages        []string
	Soak          string
	AllowBreaking bool
	// To, with Rollback, is a version's number, or zero.
	To int
}

func (p *parser) readChanges(list value, scenario []byte) {
	for i, entry := range list.list() {
		entry.name = "a change"
		m := entry.mapping().only("at", "do", "job", "sql", "stages", "soak", "allow-breaking", "to")
		c := Change{
			Line: m.line, At: m.need("at", "1h").duration(0, 0, MaxDuration),
			Do:   Action(m.need("do", string(Apply)).oneOf(string(Apply), string(Promote), string(Rollback))),
			Soak: m.get("soak").text(), AllowBreaking: m.get("allow-breaking").oneOf("true", "false") == "true", To: m.get("to").integer(0, 1, math.MaxInt32),
		}
		for _, stage := range m.get("stages").list() {
			c.Stages = append(c.Stages, stage.text())
		}
		if c.Do == Apply {
			c.Script = p.readScript(m, "this change", scenario)
		} else {
			m.refuse(string(c.Do), "remove it; it is for apply", "job", "sql", "stages", "soak", "allow-breaking")
		}
		if c.Do != Rollback {
			m.refuse(string(c.Do), "remove it; it is for rollback", "to")
		}
		switch {
		case i == maxChanges:
			entry.fail(fmt.Sprintf("the job changes more than %d times", maxChanges), "rehearse them in several scenarios")
		case c.Stages == nil && c.Soak != "":
			m.refuse("a change that has no stages", "add some, as in `stages: [1, 50%]`", "soak")
		case i > 0 && c.At < p.Changes[i-1].At:
			m.get("at").wrong("list the changes in the order of their times")
		case p.Duration > 0 && c.At > p.Duration:
			m.get("at").fail(afterEnd("this change", c.At, p.Duration))
		}
		p.Changes = append(p.Changes, c)
	}
}
