package worker

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/blinklist/blinklist/cloud/internal/intake"
	"github.com/blinklist/blinklist/cloud/internal/view"
	"github.com/blinklist/blinklist/internal/plan"
	"github.com/blinklist/blinklist/internal/watermark"
	"github.com/blinklist/blinklist/offload"
	"github.com/blinklist/blinklist/statecodec"
)

const sourcePrefix = "source/"

// Source is a table that the cloud reads. To its views it is one more sender, and their only one. It is stored as JSON.
type Source struct {
	// The Sender's bulk lane counts its readings, and Delivered is when it was last drained.
	Sender
	Job       string `json:"job"`
	Table     string `json:"table"`
	Connector string `json:"connector"`
	// Version is the last one of the job that reads it. Once it is Removed, it waits to be forgotten.
	Version uint64 `json:"version"`
	Removed bool   `json:"removed,omitempty"`

	Messages uint64    `json:"messages"`
	Read     view.Rate `json:"-"`
	// ReadAt is when messages last came, and RowAt when one of them showed event time.
	ReadAt int64 `json:"read_at,omitempty"`
	RowAt  int64 `json:"row_at,omitempty"`
	// Time goes by the definition of event time that has this Timing. RetimedThrough bounds the times that it gives to earlier rows.
	Time           watermark.Tracker `json:"time"`
	Timing         string            `json:"timing"`
	RetimedThrough int64             `json:"retimed_through"`
	// Pending are the parts of a batch whose last reading has yet to come.
	Pending []offload.Part `json:"pending,omitempty"`
}

// Name returns what _missing and _rejects call it. No gateway's name has a colon.
func (src *Source) Name() string { return "source:" + src.Table }

// Subject returns where its readings are appended.
func (src *Source) Subject() string { return intake.LaneSubject(src.ID, offload.Bulk) }

// Last returns where its readings stand.
func (src *Source) Last() LastSegment { return src.Lanes[offload.Bulk] }

func timingOf(t *plan.Table) string {
	if t.EventTime < 0 {
		return ""
	}
	return fmt.Sprintf("%s %x", t.Options["format"], t.Values[t.EventTime].ID())
}

// viewsOf returns a source's views and feeds.
func (s *State) viewsOf(src *Source) (views []*view.View) {
	for _, id := range slices.Sorted(maps.Keys(s.Views)) {
		if v := s.Views[id]; !src.Removed && v.Job == src.Job && s.Plans.Queries[id].Former == 0 && v.Query.Source.Name == src.Table {
			views = append(views, v)
		}
	}
	return views
}

// planSources follows a change to a job's views. A source lasts for as long as the job reads a table of its name and connector.
func (s *State) planSources(job string, created []*view.View, now int64) {
	tables, version := map[string]*plan.Table{}, s.catalog.Jobs[job].Version()
	for id, v := range s.Views {
		if v.Job == job && s.Plans.Queries[id].Former == 0 && v.Query.Source.IsReadByCloud() && v.Query.Source.Ledger == 0 {
			tables[v.Query.Source.Name] = v.Query.Source
		}
	}
	kept := map[string]*Source{}
	for _, src := range s.Sources {
		if src.Job != job || src.Removed {
			continue
		}
		if t := tables[src.Table]; t == nil || t.Options["connector"] != src.Connector {
			src.Removed = true
		} else {
			kept[src.Table] = src
		}
	}
	for name, t := range tables {
		src := kept[name]
		if src == nil {
			id := xxhash.Sum64String(fmt.Sprint(s.catalog.Jobs[job].ID, " ", s.Catalog, " ", name))
			src = &Source{Sender: Sender{ID: id}, Job: job, Table: name, Connector: t.Options["connector"], Time: watermark.New(), RetimedThrough: watermark.None}
			s.Sources[id], kept[name] = src, src
		}
		src.Version = version
	}
	// Only a new view is sure to have the table as it is now defined, and a new event time replaces all that use it.
	for _, v := range created {
		if src := kept[v.Query.Source.Name]; src != nil {
			src.retime(timingOf(v.Query.Source), now)
			s.join(v, src.ID, now)
			v.Predate(src.ID, max(src.Time.Believed.Newest, src.RetimedThrough))
			src.report(v, now)
		}
	}
}

func (src *Source) retime(timing string, now int64) {
	if src.Timing != timing && src.Messages > 0 {
		src.Time, src.RetimedThrough = watermark.New(), now+watermark.FarFuture
	}
	src.Timing = timing
}

// report returns as the view's Report does.
func (src *Source) report(v *view.View, now int64) bool {
	return v.Report(src.ID, offload.Bulk, offload.Progress{
		Watermark: src.Time.Watermark(v.Query.Source.WatermarkDelay), Newest: src.Time.Believed.Newest, Before: watermark.None, Idle: src.Time.Idle,
	}, src.Delivered, now)
}

func (src *Source) key() string { return fmt.Sprintf("%s%x", sourcePrefix, src.ID) }

// Version returns one version of a job.
func (s *State) Version(version uint64) offload.Job { return s.catalog.Versions[version] }

func (s *State) forgetSource(id uint64) {
	if src := s.Sources[id]; src != nil && src.Removed {
		delete(s.Sources, id)
		s.forgotten = append(s.forgotten, src)
	}
}

func (s *State) saveSources(into statecodec.Snapshot) {
	for _, src := range s.Sources {
		into.Put(src.key(), src)
	}
	for _, src := range s.forgotten {
		into[src.key()] = nil
	}
	s.forgotten = nil
}

func (s *State) loadSources(from statecodec.Snapshot) error {
	for key := range from {
		if strings.HasPrefix(key, sourcePrefix) {
			src := &Source{}
			if err := from.Get(key, src); err != nil {
				return err
			}
			s.Sources[src.ID] = src
		}
	}
	return nil
}
