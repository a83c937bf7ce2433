package plan

import (
	"slices"
	"strings"

	"github.com/blinklist/blinklist/internal/sql"
)

// optionName gives an option one name. On a Kafka table, whose records have a key too, 'format' and that format's options may
// have "value." before them.
func optionName(table *sql.CreateTable, written string) string {
	isKafka := slices.ContainsFunc(table.Options, func(option sql.Set) bool {
		return option.Key.Text == "connector" && (option.Value.Text == "kafka" || option.Value.Text == "upsert-kafka")
	})
	if name, has := strings.CutPrefix(written, "value."); isKafka && has && (name == "format" || strings.Contains(name, ".")) {
		return name
	}
	return written
}
