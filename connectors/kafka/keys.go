package kafka

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/blinklist/blinklist/connectors"
)

// keyer makes records' keys.
type keyer struct {
	columns []connectors.Column
	// fields are the indexes of the key's columns. With none, records have no key.
	fields []int
	raw    bool
}

func newKeyer(config connectors.Config) (keyer, error) {
	k := keyer{columns: config.Columns, raw: strings.EqualFold(config.Options["key.format"], "raw")}
	for i, c := range k.columns {
		if c.Key {
			k.fields = append(k.fields, i)
		}
	}
	names := split(config.Options["key.fields"], ";")
	if names != nil && k.fields != nil {
		return k, errors.New("the PRIMARY KEY is the records' key: remove 'key.fields'")
	}
	for _, name := range names {
		i := slices.IndexFunc(k.columns, func(c connectors.Column) bool { return c.Name == name })
		if i < 0 {
			return k, fmt.Errorf("'key.fields' has %q, which is no column of the table; put ; between names", name)
		}
		k.fields = append(k.fields, i)
	}
	switch {
	case k.fields == nil && config.Options["key.format"] != "":
		return k, errors.New("'key.format' needs 'key.fields', which names the key's columns")
	case k.raw && (len(k.fields) != 1 || k.columns[k.fields[0]].Type != "STRING"):
		return k, errors.New("a raw key is one STRING column: CAST it, or set 'key.format' = 'json'")
	}
	return k, nil
}

func (k keyer) key(row connectors.Row) []byte {
	switch {
	case k.raw && row.Values[k.fields[0]] == nil:
		return nil
	case k.raw:
		return []byte(row.Values[k.fields[0]].(string))
	case row.Key != nil || k.fields == nil:
		return row.Key
	}
	// Taken from the payload, so that the key spells each value as the payload does.
	var values map[string]json.RawMessage
	_ = json.Unmarshal(row.Payload, &values) // our own encoder's object
	key, before := []byte(nil), byte('{')
	for _, i := range k.fields {
		name, _ := json.Marshal(k.columns[i].Name) // a string
		key, before = fmt.Appendf(key, "%c%s:%s", before, name, values[k.columns[i].Name]), ','
	}
	return append(key, '}')
}
