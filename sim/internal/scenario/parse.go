package scenario

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"path"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v4"

	"github.com/blinklist/blinklist/internal/plugins"
	"github.com/blinklist/blinklist/internal/sql"
)

// parser fills in a scenario.
type parser struct {
	*Scenario
	// files, unless nil, stand in for the real ones, which a fuzzed scenario must not reach.
	files    fs.FS
	profiles profiles
	// targets has the gateways that each name in a fault's `on` stands for.
	targets map[string][]string
}

// Parse reads and checks a scenario. The files that it names are relative to path's folder. Its error is the first
// mistake, with its line.
func Parse(path string, text []byte) (*Scenario, error) { return parseAmong(path, text, nil) }

func parseAmong(path string, text []byte, files fs.FS) (*Scenario, error) {
	d := &document{file: path}
	top := d.load("a scenario", text).mapping()
	// A newer file has keys that are unknown here, so its version is the mistake to report.
	if v := top.get("version"); v.integer(Version, 1, math.MaxInt32) > Version {
		v.fail(fmt.Sprintf("this scenario is of version %s, and this program reads up to version %d", v.text(), Version), "use a newer blinklist")
	}
	top.only("version", "about", "seed", "job", "sql", "start", "duration", "stores", "partitions", "tables", "links", "gateways", "faults", "changes")

	p := parser{files: files, Scenario: &Scenario{
		Path:       path,
		Name:       strings.TrimSuffix(filepath.Base(path), filepath.Ext(path)),
		About:      strings.TrimSpace(top.get("about").text()),
		Seed:       read(top.get("seed"), 1, parseSeed),
		Start:      read(top.get("start"), time.Time{}, parseStart),
		Duration:   top.get("duration").duration(0, time.Second, MaxDuration),
		RealStores: top.get("stores").oneOf("memory", "real") == "real",
		Partitions: readPartitions(top.get("partitions")),
	}}
	p.Script = p.readScript(top, "the scenario", text)
	p.readTables(top.get("tables"))
	p.profiles = readProfiles(top.get("links"))
	p.readGateways(top.need("gateways", "[{name: ship}]"))
	if p.Duration == 0 && !p.onlyReplays() {
		top.fail("the key duration is missing", "add it, as in `duration: 1d`; only a scenario whose data is all replayed can do without")
	}
	p.readFaults(top.get("faults"))
	p.readChanges(top.get("changes"), text)
	if d.err != nil {
		return nil, d.err
	}
	return p.Scenario, nil
}

func parseSeed(text string) (uint64, error) {
	seed, err := strconv.ParseUint(text, 10, 64)
	if err != nil {
		return 0, errors.New("give a whole number from 0 up")
	}
	return seed, nil
}

func readPartitions(v value) int {
	partitions, _ := strconv.Atoi(v.oneOf("1", "2", "4", "8", "16", "32", "64"))
	return max(1, partitions)
}

func parseStart(text string) (time.Time, error) {
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05", time.DateOnly} {
		if start, err := time.Parse(layout, strings.Replace(text, " ", "T", 1)); err == nil && start.Year() >= 1970 && start.Year() < 2100 {
			return start.UTC(), nil
		}
	}
	return time.Time{}, errors.New("give a time such as 2026-03-01T00:00:00Z, in the years 1970 to 2099")
}

func (p *parser) onlyReplays() bool {
	replays := false
	for _, gateway := range p.Gateways {
		for _, source := range gateway.Data {
			if source.File == "" {
				return false
			}
			replays = true
		}
	}
	return replays
}

// readScript reads the key job or sql of the scenario, or of a change.
func (p *parser) readScript(m mapping, of string, scenario []byte) (s Script) {
	switch file, text := m.get("job"), m.get("sql"); {
	case text.given():
		m.refuse("sql", "give the job's file or its text, not both", "job")
		s = Script{JobFile: "job.sql", Job: text.text(), inline: locateJob(p.Path, text.node, string(scenario))}
	case !file.given():
		m.fail(of+" has no job", "name its file, as in `job: ship.sql`, or give its text under `sql: |`")
	case strings.Contains(file.text(), "\n"):
		file.fail("job must name a file", "give a job's text under `sql: |`")
	default:
		if s.JobFile = p.locate(file, file.text()); m.document.err != nil {
			return s
		}
		var err error
		if s.Job, err = p.readSQL(s.JobFile); err != nil {
			file.fail("the job can't be read: "+err.Error(), "name a file of SQL, from the scenario's folder")
		}
	}
	p.embedFiles(m, &s)
	return s
}

func locateJob(path string, node *yaml.Node, scenario string) inlineJob {
	job := inlineJob{path: path, line: node.Line, literal: node.Style&yaml.LiteralStyle != 0}
	number := 0
	for line := range strings.Lines(scenario) {
		if number++; number > job.line && strings.TrimSpace(line) != "" {
			job.indent = len(line) - len(strings.TrimLeft(line, " "))
			break
		}
	}
	return job
}

// locate returns the path of a file or folder that v names, which must exist.
func (p *parser) locate(v value, name string) string {
	if name == "" {
		v.wrong("give a path, from the scenario's folder")
	}
	if v.document.err != nil {
		return name
	}
	var err error
	if p.files != nil {
		name = path.Join(path.Dir(p.Path), name)
		_, err = fs.Stat(p.files, name)
	} else {
		if !filepath.IsAbs(name) {
			name = filepath.Join(filepath.Dir(p.Path), name)
		}
		_, err = os.Stat(name)
	}
	switch {
	case errors.Is(err, fs.ErrNotExist) && strings.ContainsAny(name, "*?"):
		v.fail(fmt.Sprintf("there is no file %.200q", name), "patterns are not expanded, so name the folder")
	case errors.Is(err, fs.ErrNotExist):
		v.fail(fmt.Sprintf("there is no file %.200q", name), "give its path from the scenario's folder")
	case err != nil:
		v.fail(fmt.Sprintf("%s can't be read: %.200v", v.name, err), "give a path from the scenario's folder, and the right to read it")
	}
	return name
}

func (p *parser) open(name string) (io.ReadCloser, error) {
	if p.files != nil {
		return p.files.Open(name)
	}
	return os.Open(name)
}

// embedFiles finds the files that the job names from the folder of the file that holds it.
func (p *parser) embedFiles(top mapping, s *Script) {
	folder := filepath.Dir(s.JobFile)
	if top.get("sql").given() {
		folder = filepath.Dir(p.Path)
	}
	open := func(name string) (io.ReadCloser, error) {
		if !filepath.IsAbs(name) {
			name = filepath.ToSlash(filepath.Join(folder, name))
		}
		return p.open(name)
	}
	whole, err := sql.EmbedFiles(s.JobFile, s.Job, open)
	if err == nil {
		whole, s.Modules, err = plugins.Read(s.JobFile, whole, open)
	}
	if mistake, is := errors.AsType[*sql.Error](err); is {
		top.fail(fmt.Sprintf("in line %d of the job, %s", mistake.Line, mistake.Message), mistake.Hint)
	}
	s.Job = whole
}

// readSQL reads just enough of a file that is too long for the SQL parser to say so.
func (p *parser) readSQL(name string) (string, error) {
	file, err := p.open(name)
	if err != nil {
		return "", err
	}
	defer func() { _ = file.Close() }() // nothing was written
	text, err := io.ReadAll(io.LimitReader(file, sql.MaxTextBytes+1))
	return string(text), err
}
