package plan

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/expr"
	"github.com/blinklist/blinklist/internal/plugins"
	"github.com/blinklist/blinklist/internal/sql"
)

// GatewayKeyOption names a column whose values never leave their gateway. It is the planner's, and no connector's.
const GatewayKeyOption = "gateway.key"

// Table is a source or a sink.
type Table struct {
	Name    string
	Options map[string]string // as written: ${NAME} is not filled in
	// A row is stored as its Payload columns and then its Metadata columns.
	Payload  []column.Field
	Metadata []Metadata
	// Columns are all of them, computed ones too, in the declared order.
	Columns []column.Field
	// Values give each of Columns from a stored row.
	Values []*expr.Expr
	// Read marks those of Columns that the job needs. The others are neither decoded nor computed.
	Read           []bool
	EventTime      int // in Columns, or -1
	WatermarkDelay time.Duration
	PrimaryKey     []int // in Columns
	Windowed       bool  // some query of the job has a window on it
	ArrivalTimed   bool  // the event time is the metadata column of a message's arrival

	// Ledger is set if its rows come from the job's ledger, and from no connector. One of LedgerRows starts with its LedgerKeys.
	Ledger     LedgerRole
	LedgerKeys int

	// Decoder is set if its format is a plug-in.
	Decoder *plugins.Plugin

	// metadataKeys has, for each of Columns, the key whose value it is, or "".
	metadataKeys []string
	// gatewayKey is the column of GatewayKeyOption, or -1.
	gatewayKey int
	source     *sql.Source
	at         sql.Position
	optionsAt  map[string]sql.Position
}

// Metadata is a column that comes with a message but not from its payload.
type Metadata struct {
	Key  string // "topic", "topic.<level>", "timestamp" (of arrival), "gateway" or "label.<name>"
	Type column.Type
}

// OptionError returns an *sql.Error at an option's key, or at the table's name if it has no such option.
func (t *Table) OptionError(key, message, hint string) error {
	if at, present := t.optionsAt[key]; present && key != "" {
		return t.source.Error(at, message, hint)
	}
	return t.source.Error(t.at, message, hint)
}

// scopes says, for each of Columns, which gateways a value can come from: see ScopeKey.
func (t *Table) scopes() []string {
	keys := make([]string, len(t.Columns))
	for i, key := range t.metadataKeys {
		if key == "gateway" || strings.HasPrefix(key, "label.") {
			keys[i] = key
		} else if i == t.gatewayKey {
			keys[i] = "gateway"
		}
	}
	return keys
}

// KeyMeaning changes with the definition of the primary key, and is empty if there is none.
func (t *Table) KeyMeaning() (meaning string) {
	for _, i := range t.PrimaryKey {
		meaning += fmt.Sprintf(" %x", t.Values[i].ID())
	}
	return meaning
}

func (c *compiler) table(definition *sql.CreateTable) (*Table, error) {
	t := &Table{
		Name: definition.Name.Text, Options: map[string]string{}, EventTime: -1,
		source: c.source, at: definition.Name.At, optionsAt: map[string]sql.Position{},
	}
	for _, option := range definition.Options {
		key := optionName(definition, option.Key.Text)
		if _, again := t.Options[key]; again {
			return nil, c.source.Error(option.Key.At, fmt.Sprintf("the option %.60q is given twice", key), "remove one of them")
		}
		t.Options[key], t.optionsAt[key] = option.Value.Text, option.Key.At
	}
	if err := t.checkPlace(); err != nil {
		return nil, err
	}
	if err := c.pluginDecoder(t); err != nil {
		return nil, err
	}
	if len(definition.Columns) == 0 || len(definition.Columns) > MaxColumns {
		return nil, c.source.Error(t.at, fmt.Sprintf("a table has 1 to %d columns", MaxColumns), "declare the columns that the queries use")
	}
	stored, err := c.storedColumns(t, definition.Columns)
	if err != nil {
		return nil, err
	}
	if err := c.computeColumns(t, definition.Columns, stored); err != nil {
		return nil, err
	}
	for _, name := range definition.PrimaryKey {
		i := slices.IndexFunc(t.Columns, func(f column.Field) bool { return f.Name == name.Text })
		if i < 0 {
			return nil, c.source.Error(name.At, "there is no column "+name.Text, sql.Choices(name.Text, "columns", t.relation().names()))
		}
		t.PrimaryKey, t.Read[i] = append(t.PrimaryKey, i), true
	}
	name, bound := t.Options[GatewayKeyOption]
	if t.gatewayKey = slices.Index(t.relation().names(), name); bound && t.gatewayKey < 0 {
		return nil, t.OptionError(GatewayKeyOption, fmt.Sprintf("there is no column %.60q", name), sql.Choices(name, "columns", t.relation().names()))
	}
	if definition.Watermark != nil {
		if err := c.watermark(t, definition.Watermark); err != nil {
			return nil, err
		}
		t.Read[t.EventTime] = true
		for i, m := range t.Metadata {
			isEventTime := stored.columns[len(t.Payload)+i].ID() == t.Values[t.EventTime].ID()
			t.ArrivalTimed = t.ArrivalTimed || m.Key == "timestamp" && isEventTime
		}
	}
	return t, nil
}

// storedColumns fills in Payload and Metadata, and returns them as a relation.
func (c *compiler) storedColumns(t *Table, definitions []sql.ColumnDefinition) (*relation, error) {
	stored, seen := &relation{}, map[string]bool{}
	for _, d := range definitions {
		name := d.Name.Text
		if seen[name] {
			return nil, c.source.Error(d.Name.At, "there are two columns named "+name, "rename or remove one of them")
		}
		if seen[name] = true; d.Computed == nil && d.Metadata == nil {
			t.Payload = append(t.Payload, column.Field{Name: name, Type: d.Type})
		}
	}
	for i, f := range t.Payload {
		stored.columns = append(stored.columns, value{name: f.Name, Expr: expr.Column(i, f.Name, f.Type.Plain(), t.payloadMeaning(f))})
	}
	for _, d := range definitions {
		if d.Metadata == nil {
			continue
		}
		key, held, err := c.metadata(d)
		if err != nil {
			return nil, err
		}
		e, err := expr.Cast(expr.Column(len(stored.columns), d.Name.Text, held, "metadata "+key), d.Type, false)
		if err != nil {
			return nil, c.place(d.Name.At, err)
		}
		stored.columns = append(stored.columns, value{name: d.Name.Text, Expr: e})
		t.Metadata = append(t.Metadata, Metadata{key, d.Type})
	}
	return stored, nil
}

// metadata returns a column's key, and the type that holds its values in full.
func (c *compiler) metadata(d sql.ColumnDefinition) (key string, held column.Type, err error) {
	key, held = d.Metadata.Text, column.Type{Kind: column.String}
	switch _, isLevel := (Metadata{Key: key}).TopicLevel(); {
	case isLevel:
		if len(d.Type.Fields) == 0 {
			held = d.Type
		}
	case key == "timestamp" || key == "arrival_time":
		key, held = "timestamp", column.Type{Kind: column.Timestamp, Precision: 6}
	case key != "topic" && key != "gateway" && (!strings.HasPrefix(key, "label.") || key == "label."):
		return "", held, c.source.Error(d.Metadata.At, fmt.Sprintf("there is no metadata key %.60q", key),
			sql.Choices(key, "keys", []string{"topic", "topic.<number>", "timestamp", "gateway", "label.<name>", "payload", "payload.undeclared"}))
	}
	if d.Type.Kind != held.Kind {
		return "", held, c.source.Error(d.Name.At, fmt.Sprintf("the metadata %.60q is not of type %s", key, d.Type),
			"declare it as "+held.String()+", and CAST it in a computed column if need be")
	}
	return key, held, nil
}

// computeColumns fills in Columns and Values. A computed column may read earlier computed ones.
func (c *compiler) computeColumns(t *Table, definitions []sql.ColumnDefinition, stored *relation) error {
	s := &scope{compiler: c, relation: stored, clause: "a computed column"}
	size := 0
	for _, d := range definitions {
		syntax := d.Computed
		if syntax == nil {
			syntax = &sql.Expr{Kind: sql.Identifier, At: d.Name.At, Text: d.Name.Text}
		}
		e, err := s.bind(syntax)
		if err != nil {
			return err
		}
		if size += e.Size(); size > expr.MaxSize {
			return c.place(d.Name.At, expr.TooComplex())
		}
		if d.Computed != nil {
			stored.columns = append(stored.columns, value{name: d.Name.Text, Expr: e})
		}
		key := ""
		if e.Index() >= len(t.Payload) {
			key = t.Metadata[e.Index()-len(t.Payload)].Key
		}
		t.Columns, t.Read = append(t.Columns, column.Field{Name: d.Name.Text, Type: e.Type}), append(t.Read, false)
		t.Values, t.metadataKeys = append(t.Values, e), append(t.metadataKeys, key)
	}
	return nil
}

func (c *compiler) watermark(t *Table, w *sql.Watermark) error {
	name := w.Column.Text
	t.EventTime = slices.IndexFunc(t.Columns, func(f column.Field) bool { return f.Name == name })
	if t.EventTime < 0 {
		return c.source.Error(w.Column.At, "there is no column "+name, sql.Choices(name, "columns", t.relation().names()))
	}
	if have := t.Columns[t.EventTime].Type; have.Kind != column.Timestamp {
		return c.source.Error(w.Column.At, fmt.Sprintf("%s is of type %s, and a watermark needs a TIMESTAMP", name, have),
			"declare it as TIMESTAMP(3), which also reads epoch numbers, or compute one with TO_TIMESTAMP_LTZ")
	}
	base, delay := w.Value, int64(0)
	if base.Kind == sql.Call && base.Text == "-" && len(base.Args) == 2 && base.Args[1].Kind == sql.Interval {
		base, delay = base.Args[0], base.Args[1].Count
	}
	if base.Kind != sql.Identifier || base.Text != name || delay < 0 || delay > longestDuration.Microseconds() {
		return c.source.Error(w.Value.Start(), "this form of watermark is not supported",
			fmt.Sprintf("write %s - INTERVAL '5' SECOND, with a delay from 0 to 100 years", name))
	}
	t.WatermarkDelay = time.Duration(delay) * time.Microsecond
	return nil
}

// relation returns the table as queries see it. A column's meaning is its definition, so a
// query's fingerprint covers just the columns that it uses.
func (t *Table) relation() *relation {
	r := &relation{from: t.Name, table: t, width: len(t.Columns), live: !t.isFile()}
	for i, f := range t.Columns {
		definition := t.Values[i].ID()
		r.columns = append(r.columns, value{name: f.Name, Expr: expr.Column(i, f.Name, f.Type, f.Name+" "+string(definition[:]))})
	}
	if t.EventTime >= 0 {
		r.anchors = []anchor{instant(r.columns[t.EventTime].Expr)}
	}
	return r
}
