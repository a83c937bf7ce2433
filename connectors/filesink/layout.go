package filesink

import (
	"errors"
	"fmt"
	"net/url"
	"path"
	"regexp"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/cespare/xxhash/v2"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/connectors/internal/template"
)

const (
	maxValueBytes = 80
	maxNameBytes  = 255
	// maxFolderBytes leaves room for a file's name in an S3 key, which has 1,024.
	maxFolderBytes = 950
)

var bucketName = regexp.MustCompile(`^[A-Za-z0-9][\w.-]*$`)

// layout says which folder a row goes to.
type layout struct {
	// bucket is empty for a local path.
	bucket string
	// base is the deepest folder that holds all the others.
	base   string
	folder template.Template
}

func splitPath(value string) (bucket, folder string, err error) {
	switch scheme, rest, isURL := strings.Cut(value, "://"); {
	case value == "" || isURL && rest == "":
	case !isURL && strings.HasPrefix(value, "s3:"):
	case strings.HasPrefix(value, "~"):
		return "", "", errors.New("~ means nothing here; write ${HOME}, or ./~ for a folder of that name")
	case !isURL:
		return "", value, nil
	case scheme == "file":
		if unescaped, err := url.PathUnescape(rest); err == nil {
			rest = unescaped
		}
		if strings.HasPrefix(rest, "localhost/") {
			rest = strings.TrimPrefix(rest, "localhost")
		}
		return "", rest, nil
	case scheme == "s3" || scheme == "s3a":
		if bucket, folder, _ = strings.Cut(rest, "/"); !bucketName.MatchString(bucket) {
			return "", "", errors.New("expected s3://bucket/prefix, with only letters, digits, dots and hyphens in the bucket's name")
		}
		return bucket, "/" + folder, nil
	}
	return "", "", errors.New("expected a folder or s3://bucket/prefix; for a store that speaks S3, also set '" + endpointOption + "'")
}

func newLayout(config connectors.Config) (l layout, err error) {
	var folder string
	if l.bucket, folder, err = splitPath(config.Options[pathOption]); err != nil {
		return l, err
	}
	if err := checkBucketOptions(l.bucket, config.Options); err != nil {
		return l, err
	}
	folder = path.Clean(folder)
	if l.base = folder; strings.Contains(folder, "{") {
		l.base = path.Dir(folder[:strings.Index(folder, "{")])
	}
	if l.folder, err = template.Parse(folder, config.Columns); err != nil {
		return l, fmt.Errorf("in 'path', %w", err)
	}
	return l, l.checkLongest(config.Columns)
}

// checkLongest makes sure that no row can have a folder whose name is too long.
func (l layout) checkLongest(columns []connectors.Column) error {
	values := make([]any, len(columns))
	for i, c := range columns {
		if values[i] = ""; c.Type == "TIMESTAMP" || c.Type == "DATE" {
			values[i] = time.Time{}
		}
	}
	longest := l.folder.Expand(values, func(string) string { return strings.Repeat("x", maxValueBytes) })
	if strings.ContainsAny(longest, "{}") {
		return errors.New("'path' has a brace without its partner; write {column} or {column|yyyy-MM-dd}")
	}
	for name := range strings.SplitSeq(longest, "/") {
		if len(name) > maxNameBytes || len(longest) > maxFolderBytes {
			return fmt.Errorf("'path' may grow too long: a folder's name has up to %d bytes and the whole path %d, "+
				"where a value counts as %d; name fewer columns", maxNameBytes, maxFolderBytes, maxValueBytes)
		}
	}
	return nil
}

var percent = template.Percent(`/\:*?"<>|=#[]{}`)

// escape makes a value fit for a folder's name. Readers pass over names that start with a dot or an underscore.
func escape(value string) string {
	text := percent(value)
	if text[0] == '.' || text[0] == '_' {
		text = fmt.Sprintf("%%%02x%s", text[0], text[1:])
	}
	if len(text) <= maxValueBytes {
		return text
	}
	hash := fmt.Sprintf("~%016x", xxhash.Sum64String(value))
	end := maxValueBytes - len(hash)
	for !utf8.RuneStart(text[end]) || strings.Contains(text[end-2:end], "%") { // within a character, or its escape
		end--
	}
	return text[:end] + hash
}

// nameOf is the same for the same rows, which is what makes a repeated write harmless. So a release that changes it
// writes some rows twice. A row's ID tells its query, or its run, from all others.
func nameOf(rows []*connectors.Row) string {
	hash := xxhash.Sum64(fmt.Appendf(nil, "%s %d %s", rows[0].ID, len(rows), rows[len(rows)-1].ID))
	at := time.UnixMicro(rows[0].Number).UTC()
	return fmt.Sprintf("part-%s-%06d-%016x", at.Format("20060102T150405Z"), at.Nanosecond()/1000, hash)
}
