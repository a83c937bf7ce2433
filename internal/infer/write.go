package infer

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/blinklist/blinklist/internal/sql"
)

const (
	maxJobBytes = 240 << 10
	maxMeasures = 3
)

var (
	plainWord = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)
	notPlain  = regexp.MustCompile(`[^a-z0-9]+`)
)

// quoteName leaves a name bare only if the parser takes that for a column wherever it stands.
func quoteName(name string) string {
	if plainWord.MatchString(name) {
		query, err := sql.ParseSelect(sql.NewSource("", fmt.Sprintf("SELECT %s, %[1]s.a, AVG(%[1]s) AS %[1]s FROM %[1]s GROUP BY %[1]s, a", name)), "")
		if err == nil && query != nil {
			return name
		}
	}
	return "`" + strings.ReplaceAll(name, "`", "``") + "`"
}

func quoteText(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }

// plainName makes a short name of any text.
func plainName(text, otherwise string) string {
	name := notPlain.ReplaceAllString(strings.ToLower(text), "_")
	return cmp.Or(strings.Trim(strings.TrimLeft(name[:min(len(name), 40)], "0123456789_"), "_"), otherwise)
}

// names hands out names that differ.
type names map[string]bool

func (n names) take(wanted string) string {
	name := wanted
	for i := 2; n[name]; i++ {
		name = fmt.Sprintf("%s_%d", wanted, i)
	}
	n[name] = true
	return quoteName(name)
}

func write(tables []*table) string {
	var job []string
	taken := names{}
	for _, t := range tables {
		base := plainName(t.name, "readings")
		name := taken.take(base)
		job = append(job, t.create(name), t.view(taken.take(base+"_summary"), name))
	}
	return strings.Join(job, "\n")
}

func (t *table) create(name string) string {
	var text strings.Builder
	for _, note := range slices.Concat([]string{t.about}, t.notes) {
		fmt.Fprintf(&text, "-- %s\n", strings.Join(strings.Fields(strings.ToValidUTF8(note, "?")), " "))
	}
	fmt.Fprintf(&text, "CREATE TABLE %s (\n", name)
	for i, d := range t.columns {
		fmt.Fprintf(&text, "  %s %s", quoteName(d.name), d.rest)
		if i < len(t.columns)-1 || t.time != "" {
			text.WriteString(",")
		}
		if d.comment != "" {
			text.WriteString(" -- " + d.comment)
		}
		text.WriteString("\n")
	}
	if t.time != "" {
		fmt.Fprintf(&text, "  WATERMARK FOR %s AS %[1]s - INTERVAL '5' SECOND\n", t.time)
	}
	var options []string
	usual := []string{"connector", "url", "path", "topic", "format"}
	rest := slices.DeleteFunc(slices.Sorted(maps.Keys(t.options)), func(key string) bool { return slices.Contains(usual, key) })
	for _, key := range slices.Concat(usual, rest) {
		if value, set := t.options[key]; set {
			options = append(options, quoteText(key)+" = "+quoteText(value))
		}
	}
	fmt.Fprintf(&text, ") WITH (\n  %s\n);\n", strings.Join(options, ",\n  "))
	return text.String()
}

func (t *table) view(name, from string) string {
	taken := names{"window_start": true, "window_end": true}
	var selected, groups []string
	for _, key := range t.keys {
		// The alias of a nested key must not hide a column in GROUP BY.
		if groups = append(groups, key); slices.ContainsFunc(t.columns, func(d definition) bool { return quoteName(d.name) == key }) {
			taken[strings.Trim(key, "`")] = true
		} else {
			key += " AS " + taken.take(plainName(key, "id")+"_key")
		}
		selected = append(selected, key)
	}
	if t.time != "" && !slices.ContainsFunc(t.columns, func(d definition) bool { return strings.HasPrefix(d.name, "window_") }) { // TUMBLE adds those
		selected, groups = append(selected, "window_start"), append(groups, "window_start", "window_end")
		from = fmt.Sprintf("TABLE(TUMBLE(TABLE %s, DESCRIPTOR(%s), INTERVAL %s))", from, t.time, t.window)
	}
	selected = append(selected, "COUNT(*) AS "+taken.take("row_count"))
	for _, measure := range t.measures[:min(len(t.measures), maxMeasures)] {
		path := strings.TrimSuffix(strings.TrimPrefix(measure, "CAST("), " AS DOUBLE)")
		selected = append(selected, fmt.Sprintf("\n  AVG(%s) AS %s", measure, taken.take("avg_"+plainName(path, "value"))))
	}
	text := fmt.Sprintf("CREATE MATERIALIZED VIEW %s AS\nSELECT %s\nFROM %s", name, strings.ReplaceAll(strings.Join(selected, ", "), ", \n", ",\n"), from)
	if len(groups) > 0 {
		text += "\nGROUP BY " + strings.Join(groups, ", ")
	}
	return text + ";\n"
}
