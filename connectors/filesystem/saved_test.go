package filesystem

import (
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/connectors/csv"
	"github.com/blinklist/blinklist/internal/codec"
	"github.com/blinklist/blinklist/internal/column"
)

var savedFields = []column.Field{
	{Name: "site_name", Type: column.Type{Kind: column.String}}, {Name: "day", Type: column.Type{Kind: column.Date}},
	{Name: "PM2.5", Type: column.Type{Kind: column.Double}},
}

// readSaved returns a CSV file's rows, and all that is said about it.
func readSaved(t *testing.T, content string, options connectors.Options) (rows, messages string) {
	t.Helper()
	all := connectors.Options{"path": folderWith(t, map[string]string{"f": content}), "format": "csv"}
	maps.Copy(all, options)
	decoder, err := codec.Of(csv.Format()).NewDecoder(savedFields, all)
	if err != nil {
		t.Fatal(err)
	}
	read := column.NewVector(column.Type{Kind: column.Row, Fields: savedFields})
	err = Read(t.Context(), all, func(b *Batch) error {
		for i, record := range b.Records {
			say := func(reason string) { messages += fmt.Sprintf("f:%d: %s\n", b.Lines[i], reason) }
			n, err := decoder.Decode(record.Payload, read.Children, say)
			if err != nil {
				say(err.Error())
			}
			for range n {
				read.AppendNested()
				rows += string(read.AppendText(nil, read.Len()-1))
			}
		}
		return nil
	}, savedFields...)
	if err != nil {
		messages += err.Error()
	}
	return rows, messages
}

// A file gives the clean one's rows at once, or a message that names the options with which it does.
func TestFilesAsPeopleSaveThem(t *testing.T) {
	const (
		header = "site_name,day,PM2.5\n"
		body   = "Köln,2024-01-02,1234.5\nb,2024-01-13,\nc,2024-02-01,7\n"
		want   = "(Köln, 2024-01-02, 1234.5)(b, 2024-01-13, NULL)(c, 2024-02-01, 7.0)"
	)
	type fix = connectors.Options
	with := func(text string, pairs ...string) string { return strings.NewReplacer(pairs...).Replace(text) }
	for name, c := range map[string]struct {
		content string
		fix     fix
	}{
		"as in Beijing":       {gzipped(t, "\"No\",\"day\",\"PM2.5\",\"site_name\"\r\n1,2024-01-02,1234.5,\"Köln\"\r\n2,2024-01-13,NA,\"b\"\r\n3,2024-02-01,7,\"c\"\r\n"), nil},
		"header's spelling":   {"\ufeffSite Name , DAY,pm2.5\n" + body, nil},
		"semicolons":          {with(header+body, ",", ";"), nil},
		"tabs below a title":  {"Air, \"daily\n\"open\n\n" + with(header+body, ",", "\t"), nil},
		"quoted break":        {"x;" + with(header, ",", ";") + "1;Köln;2024-01-02;1234.5\n\"\n\";b;2024-01-13;\n;c;2024-02-01;7", nil},
		"sep line":            {"sep=:\r\n" + with(body, ",", ":"), nil},
		"sep line and title":  {"sep=;\nAir;;\n" + with(header+body, ",", ";"), nil},
		"padded title":        {"Air 2024,,\r\n,,\r\n# made,1,2\r\n" + header + body + ",,\n", nil},
		"units":               {header + ",,[µg/m³]\n,ISO,mean\n" + body, nil},
		"empty columns":       {"," + with(header+body, "\n", ",,\n,"), nil},
		"spaces":              {with(header+body, ",", ", ", "Köln", ` "Köln" `), nil},
		"padding":             {with(body, "b", " b "), fix{"csv.trim-spaces": ""}},
		"headless semicolons": {with(body, ",", ";"), fix{"csv.field-delimiter": ";"}},
		"headless title":      {"Air,,\n,,\n" + body, fix{"skip-lines": "2"}},
		"full title":          {"made,by,me\n" + header + body, fix{"skip-lines": "1"}},
		"another header":      {"a,b,c\n" + body, fix{"skip-lines": "1"}},
		"misspelt header":     {"Air\nsite,day,PM2.5\n" + body, fix{"skip-lines": "2"}},
		"trailing commas":     {header + with(body, "\n", ",\n"), fix{"csv.allow-trailing-comma": "true"}},
		"totals":              {header + body + "Total,,1241.5\n", fix{"csv.summary-rows": "skip"}},
		"padded note":         {body + "Source: us,,\n", fix{"csv.summary-rows": "skip"}},
		"bare note":           {body + "\nprovisional\n", fix{"csv.summary-rows": "skip"}},
		"decimal commas":      {with(header+body, ",", ";", "4.5", "4,5"), fix{"csv.decimal-separator": ","}},
		"thousands points":    {with(header+body, ",", ";", "1234.5", "1.234,5"), fix{"csv.decimal-separator": ",", "csv.thousands-separator": "."}},
		"thousands spaces":    {with(body, "1234", "1\u202f234"), fix{"csv.thousands-separator": " "}},
		"thousands commas":    {with(body, "1234.5", `"1,234.5"`), fix{"csv.thousands-separator": ","}},
		"day first":           {with(body, "2024-01-02", "02.01.2024", "2024-01-13", "13/1/2024"), fix{"csv.date-order": "dmy"}},
		"Windows-1252":        {header + with(body, "ö", "\xf6"), fix{"csv.charset": "windows-1252"}},
	} {
		rows, messages := readSaved(t, c.content, nil)
		for option, value := range c.fix {
			if value == "" { // the file is valid as it is, and means something else
				c.fix[option] = "true"
			} else if !strings.Contains(messages, "'"+option+"'") || option == "skip-lines" && !strings.Contains(messages, "= '"+value) {
				t.Errorf("%s: got %s and %q, want advice on %s", name, rows, messages, option)
			}
		}
		if c.fix != nil {
			rows, messages = readSaved(t, c.content, c.fix)
		}
		if rows != want || messages != "" {
			t.Errorf("%s: got %s and %q", name, rows, messages)
		}
	}
}

func TestFirstRowOfPlaceholdersIsNotTakenForUnits(t *testing.T) {
	for _, row := range []string{",ERR,ERR", "-,-,-"} {
		rows, messages := readSaved(t, "site_name,day,PM2.5\n"+row+"\nc,2024-02-01,7\n", nil)
		if strings.Count(rows, "(") != 2 || !strings.Contains(messages, "f:2: ") {
			t.Errorf("%s: got %s and %q", row, rows, messages)
		}
	}
}

func TestDataIsNotTakenForDecoration(t *testing.T) {
	for _, c := range []struct {
		content string
		options connectors.Options
		want    string
	}{
		{"a,,1\nsite_name,day,PM2.5\nb,,2", connectors.Options{"skip-lines": "0"}, "(a, NULL, 1.0)(b, NULL, 2.0)"},
		{"a,,1\ntotal,,2", connectors.Options{"csv.summary-rows": "keep"}, "(a, NULL, 1.0)(total, NULL, 2.0)"},
		{"a,NA,NA\nb,,1\nc,,2", nil, "(a, NULL, NULL)(b, NULL, 1.0)(c, NULL, 2.0)"},
		{"site_name,day,PM2.5\na,,\nb,,1\nNew York,,", nil, "(a, NULL, NULL)(b, NULL, 1.0)(New York, NULL, NULL)"},
	} {
		if rows, messages := readSaved(t, c.content, c.options); rows != c.want || messages != "" {
			t.Errorf("%q: got %s and %q, want %s", c.content, rows, messages, c.want)
		}
	}
}

func TestCharsetIsNotAppliedToUnicode(t *testing.T) {
	if _, messages := readSaved(t, "\ufeffö,,1", connectors.Options{"csv.charset": "windows-1252"}); !strings.Contains(messages, "remove 'csv.charset'") {
		t.Errorf("got %q", messages)
	}
}
