package field

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/blinklist/blinklist/cloud"
	"github.com/blinklist/blinklist/internal/streamlog"
)

const (
	deviceSums = `CREATE MATERIALIZED VIEW sums AS SELECT device, SUM(v) AS total FROM readings GROUP BY device;`
	sumOfSums  = "SELECT COUNT(*), SUM(total) FROM sums"
	spillsSums = "SET 'table.exec.state.ttl' = '1 d';" + readings + deviceSums
)

// readAll has a gateway deliver a value for each of 200 devices.
func (g *gateway) readAll(value int) {
	g.t.Helper()
	before := g.cloudMetric("segments_total")
	for i := range 200 {
		g.read(fmt.Sprint("device ", i), value)
	}
	g.awaitAcks()
	if g.pass(20 * time.Second); g.cloudMetric("segments_total") == before {
		g.t.Fatal("the cloud took no segment")
	}
}

// restartSmall returns the path of the cloud's spill.db. With blocked, a folder is in its way.
func (f *fleet) restartSmall(log streamlog.Log, crash, blocked bool) string {
	f.stopCloud(crash)
	f.stateMemory, f.spillDir = 2<<10, f.t.TempDir()
	path := filepath.Join(f.spillDir, "spill.db")
	if blocked {
		f.must(os.MkdirAll(filepath.Join(path, "in the way"), 0o700))
	}
	f.startCloudOn(log)
	return path
}

// awaitViews waits until a query is answered, and wants that first answer to be whole.
func (f *fleet) awaitViews(sql, want string) {
	f.t.Helper()
	f.until(func() string {
		if err := f.cloud.Query(f.t.Context(), sql, "csv", io.Discard); err != nil {
			return err.Error()
		}
		return ""
	})
	f.expect(sql, want)
}

func TestCloudWithNoRoomToSpillStartsTakesSegmentsAndHeals(t *testing.T) {
	for name, crash := range map[string]bool{"in its commit": false, "in its replay": true} {
		t.Run(name, func(t *testing.T) {
			simulate(t, spillsSums, func(t *testing.T, f *fleet) {
				north := f.join("north")
				north.readAll(1)
				path := f.restartSmall(slowLog{f.store}, crash, true) // so that a query could see every state on the way

				f.contains("the error", fmt.Sprint(f.cloud.Query(t.Context(), sumOfSums, "csv", io.Discard)), "the views are stopped", path, "--state-memory")
				_, err := f.cloud.RequestHistory(t.Context(), cloud.HistoryRequest{Gateway: "north", Table: "readings", From: "-1h"})
				f.contains("the error", fmt.Sprint(err), "the views are stopped")
				if ready := f.cloudPage("/readyz"); ready.Code != http.StatusOK || f.cloudMetric("views_stopped") != 1 {
					t.Errorf("/readyz says %q, or the metric hides the stop", ready.Body)
				}
				_, err = f.cloud.StartJob(t.Context(), "job.sql", spillsSums+minutes)
				f.must(err)
				south := f.join("south")
				f.pass(time.Minute) // north finds that its connection is dead
				for _, g := range []*gateway{north, south, north, south} {
					g.readAll(1)
				}

				f.must(os.RemoveAll(path))
				f.awaitViews(sumOfSums, "200,1000")
				south.readAll(1)
				f.await(totals, "1000,1000")
				f.await(sumOfSums, "200,1200")
				if f.cloudMetric("views_stopped") != 0 {
					t.Error("the metric says that the views are stopped")
				}
			})
		})
	}
}

func TestStartingJobWithATableWaitsForStoppedViews(t *testing.T) {
	for name, want := range map[string]string{"left alone": "FULL", "removed": ""} {
		t.Run(name, func(t *testing.T) {
			simulate(t, spillsSums, func(t *testing.T, f *fleet) {
				f.join("north").readAll(1)
				f.directory.set(owned("ann", 0, 0))
				path, job := f.restartSmall(f.store, false, true), devices(whole)+byOwner
				_, err := f.cloud.ApplyJob(t.Context(), "job.sql", job)
				f.contains("the refusal", fmt.Sprint(err), "the views are stopped")
				_, err = f.cloud.StartJob(t.Context(), "job.sql", job)
				if f.must(err); want == "" {
					f.must(f.cloud.RemoveJob(t.Context(), "job"))
				}
				f.must(os.RemoveAll(path))
				f.pass(time.Minute)
				f.expect("SELECT cache FROM _lookups WHERE synced_rows = 1", want)
			})
		})
	}
}

func TestDamagedSpillFileIsMadeAnew(t *testing.T) {
	simulate(t, spillsSums, func(t *testing.T, f *fleet) {
		f.join("north").readAll(1)
		path := f.restartSmall(f.store, false, false)
		stored, err := os.ReadFile(path)
		f.must(err)
		f.must(os.WriteFile(path, []byte(strings.ReplaceAll(string(stored), "device 7", "device 6")), 0o600))
		f.contains("the error", fmt.Sprint(f.cloud.Query(t.Context(), sumOfSums, "csv", io.Discard)), "the views are stopped", "damaged")
		f.awaitViews(sumOfSums, "200,200")
	})
}

// brittleLog breaks off the following of its intake stream once, when it is told to.
type (
	brittleLog struct {
		streamlog.Log
		breaks atomic.Bool
	}
	brittleStream struct {
		streamlog.Stream
		breaks *atomic.Bool
	}
)

func (l *brittleLog) Stream(ctx context.Context, name string) (streamlog.Stream, error) {
	stream, err := l.Log.Stream(ctx, name)
	if name == "intake" {
		stream = brittleStream{stream, &l.breaks}
	}
	return stream, err
}

func (s brittleStream) Follow(ctx context.Context, after uint64, each func(streamlog.Record) error) error {
	return s.Stream.Follow(ctx, after, func(record streamlog.Record) error {
		if s.breaks.Swap(false) {
			return errors.New("the store has gone away")
		}
		return each(record)
	})
}

func TestViewsNeverGoBackAfterAFailureOfTheStore(t *testing.T) {
	simulate(t, spillsSums, func(t *testing.T, f *fleet) {
		log := &brittleLog{Log: slowLog{f.store}}
		f.stopCloud(false)
		f.startCloudOn(log)
		f.join("north").readAll(1)
		f.await(sumOfSums, "200,200")
		log.breaks.Store(true)
		f.until(func() string {
			if f.cloud.Query(t.Context(), sumOfSums, "csv", io.Discard) == nil {
				f.expect(sumOfSums, "200,200")
				return "the views have not stopped"
			}
			return ""
		})
		f.awaitViews(sumOfSums, "200,200")
	})
}
