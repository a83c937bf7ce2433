package filesystem

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/connectors/internal/dialect"
	"github.com/blinklist/blinklist/connectors/internal/scalar"
	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/plan"
)

const (
	shortestMonitorInterval = 10 * time.Millisecond
	// maxOpenFiles of the newest stay open, so that they can be finished if they are deleted.
	maxOpenFiles = 64
	// unfinishedLineWait is how long a last line may lack its line break before the log says so.
	unfinishedLineWait = time.Minute
)

// sourceSpec is for both kinds of table. New is called only for one that is followed.
func sourceSpec(options []connectors.Option) *connectors.SourceSpec {
	return &connectors.SourceSpec{
		Options:   append(slices.Clip(options), scalar.IntervalOption(plan.MonitorOption, shortestMonitorInterval)),
		OnGateway: true, New: newFollower,
	}
}

// follower is the source of a table whose files grow. docs/sources.md has its rules.
type follower struct {
	table
	means    connectors.Config
	path     string
	interval time.Duration
	log      *slog.Logger
	lasting  bool // false in a passing run
	positions
	// copies has, by path, when a new file was first seen to look like a copy of a followed one.
	copies map[string]time.Time
	lines  lineCutter
	handle func(connectors.Event)
}

func newFollower(config connectors.Config) (_ connectors.Source, err error) {
	options := config.Options
	s := &follower{means: config, log: cmp.Or(config.Log, slog.New(slog.DiscardHandler)), table: table{json: options["format"] == "json"}}
	if s.path, err = localPath(options["path"]); err != nil {
		return nil, fmt.Errorf("option 'path': %w", err)
	}
	s.path, s.lasting = filepath.Clean(s.path), config.Identity != ""
	if _, err := filepath.Match(s.path, ""); err != nil || strings.Contains(s.path, "**") {
		return nil, errors.New("option 'path': a pattern has *, ? and [a-z], but no **; a [ that stands for itself is written [[]")
	}
	if s.interval, err = scalar.Interval(options[plan.MonitorOption], shortestMonitorInterval); err != nil {
		return nil, fmt.Errorf("option '%s': %w", plan.MonitorOption, err)
	}
	if s.skip, err = parseSkip(options[skipOption]); err != nil {
		return nil, fmt.Errorf("option '%s': %w", skipOption, err)
	}
	if options["format"] == "csv" {
		d, err := dialect.New(options)
		if err != nil {
			return nil, err
		}
		s.csv = &d
	}
	for _, c := range config.Columns {
		s.columns = append(s.columns, column.Field{Name: c.Name})
	}
	return s, s.restore(config.State, s.path)
}

func (s *follower) Forget(context.Context) error { return nil }

func (s *follower) Run(ctx context.Context, handle func(connectors.Event)) {
	s.handle = handle
	defer func() {
		for _, f := range s.files {
			f.close()
		}
	}()
	probes := make(chan struct{}, 1)
	subscribed := connectors.Event{Kind: connectors.Subscribed, Probe: func() {
		select {
		case probes <- struct{}{}:
		default:
		}
	}}
	for working, probed, first := false, false, true; ctx.Err() == nil; first = false {
		found, err := listFollowed(s.path)
		if first && err == nil { // a backlog is no reason not to be ready
			if working = true; len(found) == 0 {
				s.log.Warn("there is no file to follow yet", "path", s.path)
			}
			handle(subscribed)
		}
		switch err = cmp.Or(err, s.poll(ctx, found)); {
		case ctx.Err() != nil, errors.Is(err, errChanged):
		case err != nil:
			working, probed = false, false
			handle(connectors.Event{Kind: connectors.Disconnected, Err: err})
		case !working:
			working, probed = true, false
			handle(subscribed)
		case probed:
			probed = false
			handle(connectors.Event{Kind: connectors.Probed})
		}
		select {
		case <-time.After(s.interval):
		case <-probes:
			probed = true
		case <-ctx.Done():
		}
	}
}

// poll reads what the files have gained. Trouble with one of them holds up no other.
func (s *follower) poll(ctx context.Context, found []listed) error {
	unclaimed, trouble := s.locate(ctx, found)
	if trouble == nil { // or else one of them may be a known file under a new name
		trouble = s.admit(unclaimed)
	}
	for i, f := range s.files {
		if f.at != "" && f.found != nil && !f.refused {
			trouble = cmp.Or(trouble, s.readAt(ctx, f))
		}
		if i < len(s.files)-maxOpenFiles {
			f.close()
		}
	}
	if len(found) > 0 { // with none, the disk may not be mounted
		s.dropGone()
	}
	s.report(nil, "")
	return trouble
}

// report hands over messages or a gap, with the positions that have changed.
func (s *follower) report(messages []connectors.Message, gap string) {
	if state, appends := s.change(); state != nil {
		s.handle(connectors.Event{Kind: connectors.Received, Messages: messages, Gap: gap, State: state, Appends: appends})
	}
}
