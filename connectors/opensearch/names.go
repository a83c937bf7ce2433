package opensearch

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/connectors/internal/template"
)

const (
	maxIDBytes, maxIndexBytes = 512, 255
	notInIndex                = `\/*?"<>|,#:`
)

var (
	variable = regexp.MustCompile(`\$\{[^{}]*\}`)
	// metadataFields can't be in a document.
	metadataFields = []string{"_id", "_index", "_type", "_source", "_routing", "_version", "_seq_no", "_field_names", "_ignored"}
)

// namer gives each row its index and its document's id.
type namer struct {
	index template.Template
	// hidden says that the option itself, and no row's value, starts the index with a dot.
	hidden    bool
	delimiter string
	// escape keeps apart the keys ('a_b', 'c') and ('a', 'b_c'). It is nil unless the key has several columns.
	escape *strings.Replacer
}

func newNamer(config connectors.Config) (n namer, err error) {
	text := config.Options["index"]
	if n.index, err = template.Parse(text, config.Columns); err != nil {
		return n, fmt.Errorf("option 'index': %w", err)
	}
	n.hidden, n.delimiter = strings.HasPrefix(text, "."), cmp.Or(config.Options[delimiterOption], "_")
	keys, sample := 0, make([]any, len(config.Columns))
	for i, c := range config.Columns {
		if slices.Contains(metadataFields, c.Name) {
			return n, fmt.Errorf("the server keeps the name %s for itself; rename that column", c.Name)
		}
		if c.Key && len(c.Fields) > 0 {
			return n, fmt.Errorf("a document's id can't be made from the %s %s; take it out of the PRIMARY KEY", c.Type, c.Name)
		}
		if sample[i] = (time.Time{}); c.Key {
			keys++
		}
	}
	if keys > 1 {
		pairs := []string{"%", "%25"}
		for _, c := range n.delimiter {
			pairs = append(pairs, string(c), fmt.Sprintf("%%%02x", c))
		}
		n.escape = strings.NewReplacer(pairs...)
	}
	name := variable.ReplaceAllString(n.index.Expand(sample, func(string) string { return "x" }), "x")
	if name != strings.ToLower(name) || strings.ContainsAny(name, notInIndex+" {}") || !n.isUsable(name) {
		return n, fmt.Errorf("option 'index': a name is in lower case, doesn't start with _, - or +, and has no space and none of %s", notInIndex)
	}
	return n, nil
}

func (n namer) isUsable(index string) bool {
	return index != "" && len(index) <= maxIndexBytes && !strings.ContainsAny(index[:1], "_-+") && (n.hidden || index[0] != '.')
}

var escapeInIndex = template.Percent(notInIndex)

// name returns an error for a row that can have no document. The server would fail the whole request for some of those.
func (n namer) name(row connectors.Row) (index, id string, err error) {
	index = n.index.Expand(row.Values, func(text string) string { return strings.ToLower(escapeInIndex(text)) })
	if !n.isUsable(index) {
		return "", "", fmt.Errorf("%.80q can't be an index, which has at most %d bytes and starts with none of . _ - +", index, maxIndexBytes)
	}
	if row.Key == nil {
		return index, row.ID, nil
	}
	if id, err = n.idOf(row.Key); err == nil && (id == "" || len(id) > maxIDBytes) {
		err = fmt.Errorf("the key makes an id of %d bytes, and an id has 1 to %d", len(id), maxIDBytes)
	}
	return index, id, err
}

// idOf spells a key's values as the document does, in the order of the PRIMARY KEY.
func (n namer) idOf(key []byte) (string, error) {
	tokens := json.NewDecoder(bytes.NewReader(key))
	tokens.UseNumber()
	var parts []string
	_, err := tokens.Token()
	for err == nil && tokens.More() {
		name, _ := tokens.Token() // an error comes again with the value
		var value any
		if value, err = tokens.Token(); err == nil && value == nil {
			err = errors.New("the key column " + fmt.Sprint(name) + " is NULL")
		}
		if parts = append(parts, fmt.Sprint(value)); n.escape != nil {
			parts[len(parts)-1] = n.escape.Replace(parts[len(parts)-1])
		}
	}
	return strings.Join(parts, n.delimiter), err
}
