package field

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/blinklist/blinklist/cloud"
)

var (
	twofold = strings.Replace(minutes, "SUM(v)", "SUM(2 * v)", 1)

	// unfilled is minutes again, with nothing from before it came.
	unfilled = strings.Replace(minutes, "minutes", "again WITH ('backfill' = 'false')", 1)

	sums       = "SELECT EXTRACT(MINUTE FROM window_start), total, _missing FROM minutes ORDER BY window_start"
	formerSums = strings.Replace(sums, "minutes", "`minutes@1`", 1)
	gatewayJob = "SELECT name, jobs FROM _gateways"
	versions   = "SELECT version, state, gateways, former FROM _versions"
)

// atMinute lets time pass until 20 s into a minute after dawn.
func (f *fleet) atMinute(minute int) {
	f.pass(dawn.Add(time.Duration(minute)*time.Minute + 20*time.Second).Sub(f.now()))
}

func (f *fleet) change(change cloud.JobChange) (cloud.Applied, error) {
	change.File = "job.sql"
	return f.cloud.ChangeJob(f.t.Context(), change)
}

func (f *fleet) refuses(change cloud.JobChange, parts ...string) {
	f.t.Helper()
	before := f.query(versions)
	if _, err := f.change(change); err == nil {
		f.t.Fatalf("a change went through that should fail with %q", parts)
	} else {
		f.contains("the refusal", err.Error(), parts...)
	}
	f.expect(versions, before)
}

func TestReadingsOfAGatewayThatMissesAChangeCountInBothVersions(t *testing.T) {
	for _, cut := range cuts {
		t.Run(cut, func(t *testing.T) {
			eachNumberOfPartitions(t, countAndSum, func(t *testing.T, f *fleet) {
				north, south := f.joinAt("north", cut), f.joinAt("south", cut)
				south.link(0, 0)
				for minute := range 4 {
					f.atMinute(minute)
					north.measure(1)
					south.measure(10)
					if f.pass(10 * time.Second); minute == 2 {
						f.apply(readings + twofold)
					}
				}
				f.await(sums, "2,2,[south]; 3,2,[south]")
				f.await(gatewayJob, "north,[job@2]; south,[job@1]")
				f.expect("SELECT version, behind FROM _jobs", "2,1")
				f.stopCloud(true)
				f.startCloud()
				f.expect(gatewayJob, "north,[job@2]; south,[job@1]")

				south.link(1, 1)
				f.settle(sums, "2,22,[]; 3,22,[]")
				f.expect(formerSums, "0,11,[]; 1,11,[]; 2,11,[north]; 3,10,[north]")
				f.expect(versions, "1,replaced,0,[minutes@1]; 2,in force,2,[]")
				f.expect("SELECT COUNT(*) FROM _rejects", "0")
			})
		})
	}
}

func TestBackfillAfterACatchUpAddsOnlyTheRest(t *testing.T) {
	simulate(t, countAndSum, func(t *testing.T, f *fleet) {
		g := f.join("north")
		for minute := range 3 {
			f.atMinute(minute)
			g.measure(1)
		}
		f.pass(10 * time.Second)
		f.apply(readings + twofold)
		f.settle(sums, "2,2,[]")
		f.apply(readings + strings.Replace(twofold, "minutes AS", "minutes WITH ('backfill' = 'true') AS", 1))
		f.settle(sums, "0,2,[]; 1,2,[]; 2,2,[]")
	})
}

func TestReplacedSinksGetEachWindowAndRowFromOneVersion(t *testing.T) {
	eachNumberOfPartitions(t, readings+upserted+appended+forwarded, func(t *testing.T, f *fleet) {
		north, south := f.join("north"), f.join("south")
		south.link(0, 0)
		south.measure(0) // a gateway that has never had a row holds no window back
		for minute := range 4 {
			f.atMinute(minute)
			north.measure(1)
			south.measure(10 * (minute + 1))
			if f.pass(10 * time.Second); minute == 2 {
				f.apply(readings + strings.NewReplacer("SUM(v)", "SUM(2 * v)", "device, v FROM", "device, -v FROM").Replace(upserted+appended+forwarded))
			}
		}
		f.awaitRows("upserted", "0,1,false; 1,1,false; 2,2,false; 3,2,false")
		f.stopCloud(true)
		f.startCloud()
		south.link(1, 1)
		f.settleRows("upserted", "0,11,true; 1,21,true; 2,62,true; 3,82,true")
		for table, want := range map[string]string{"appended": "0,11 1,21 2,62 3,82", "forwarded": "d,-1 d,0 d,1 d,1 d,1 d,10 d,20 d,30 d,40"} {
			if got := strings.Join(slices.Sorted(slices.Values(f.destination.rows(table))), " "); got != want {
				t.Errorf("%s has %s, want %s", table, got, want)
			}
		}
	})
}

func TestFormerViewsGoOnceEveryGatewayHasMovedOn(t *testing.T) {
	const brief = "SET 'retention' = '10 min';"
	simulate(t, brief+countAndSum, func(t *testing.T, f *fleet) {
		g := f.join("north")
		g.link(0, 0)
		g.measure(3)
		f.apply(brief + readings + twofold)
		f.pass(time.Hour)
		g.link(1, 1)
		f.settle(formerSums, "0,3,[]")
		f.pass(10 * time.Minute)
		f.expect(versions, "1,replaced,0,[]; 2,in force,1,[]")
		f.stopCloud(false)
		f.startCloud()
		f.expect("SELECT DISTINCT `view` FROM _watermarks", "minutes")
	})
}

func TestJobsGoToGatewaysByLabel(t *testing.T) {
	simulate(t, "SET 'gateway.label.site' = 'a;b';"+countAndSum, func(t *testing.T, f *fleet) {
		north, south, other := f.join("north", "site", "a"), f.join("south", "site", "b"), f.join("other", "site", "c")
		all := func(minute int) {
			f.atMinute(minute)
			north.measure(1)
			south.measure(10)
			other.measure(100)
			f.pass(time.Minute)
		}
		all(0)
		f.await(sums, "0,11,[]")
		f.expect(gatewayJob, "north,[job@1]; other,[]; south,[job@1]")

		applied := f.apply("SET 'gateway.label.site' = 'a;c';" + countAndSum)
		f.contains("the warnings", strings.Join(applied.Warnings, "\n"), "stops on 1 of the gateways")
		all(3)
		f.await(sums, "0,11,[]; 3,101,[]")
		f.apply(countAndSum)
		f.await(gatewayJob, "north,[job@3]; other,[job@3]; south,[job@3]")
		south.link(0, 0)
		all(6)
		f.await(sums, "0,11,[]; 3,101,[]; 6,101,[south]")
		south.link(1, 1)
		f.settle(sums, "0,11,[]; 3,101,[]; 6,111,[]")
	})
}

const stageNow = "SELECT stage, gateways, proven FROM _rollouts"

func TestRolloutLeavesNoGapInEitherVersion(t *testing.T) {
	for _, cut := range cuts {
		t.Run(cut, func(t *testing.T) {
			eachNumberOfPartitions(t, countAndSum+appended, func(t *testing.T, f *fleet) {
				fleet := []*gateway{f.joinAt("a", cut), f.joinAt("b", cut), f.joinAt("c", cut)}
				all := func(minute int) {
					f.atMinute(minute)
					for i, g := range fleet {
						g.measure([]int{1, 10, 100}[i])
					}
					f.pass(10 * time.Second)
				}
				all(0)
				next := readings + twofold + strings.Replace(appended, "SUM(v)", "SUM(2 * v)", 1)
				applied, err := f.change(cloud.JobChange{SQL: next, Stages: []string{"name:a", "name:b"}, Soak: "3m"})
				f.must(err)
				if !slices.Equal(applied.Stages, []int{1, 1}) || applied.Gateways != 3 {
					t.Errorf("%+v", applied)
				}
				all(1)
				f.await(gatewayJob, "a,[job@2]; b,[job@1]; c,[job@1]")
				f.await(sums, "0,111,[]; 1,111,[]")
				f.await(strings.Replace(sums, "minutes", "`minutes@2`", 1), "0,2,[b,c]; 1,2,[b,c]")
				f.await(stageNow, "2,2,0")
				f.stopCloud(true)
				f.startCloud()
				all(5)
				f.awaitRows("appended", "0,111; 1,111; 5,111")
				f.pass(time.Minute)
				f.await(versions, "1,replaced,0,[appended@1,minutes@1]; 2,in force,3,[]")
				all(12)
				f.settle(sums, "0,222,[]; 1,222,[]; 5,222,[]; 12,222,[]")
				f.expect(formerSums, "0,111,[]; 1,111,[]; 5,111,[]")
				f.awaitRows("appended", "0,111; 1,111; 5,111; 12,222")
			})
		})
	}
}

func TestRolloutThatAGatewayRefusesIsRolledBack(t *testing.T) {
	simulate(t, countAndSum, func(t *testing.T, f *fleet) {
		first, second := f.join("first", "ring", "canary"), f.join("second")
		_, err := f.change(cloud.JobChange{SQL: strings.Replace(readings, "MQTT_URL", "UNSET", 1) + twofold, Stages: []string{"ring=canary"}})
		f.must(err)
		first.measure(1)
		second.measure(10)
		f.await("SELECT version, state FROM _versions", "1,in force; 2,rolled back")
		f.contains("the note", f.query("SELECT note FROM _versions WHERE version = 2"), "stage 1, on first", "UNSET")
		f.settle(sums, "0,11,[]")
		f.expect("SELECT name, jobs, problems FROM _gateways", "first,[job@1],[]; second,[job@1],[]")
	})
}

func TestRolloutWaitsForASilentGatewayAndAnOperator(t *testing.T) {
	simulate(t, countAndSum, func(t *testing.T, f *fleet) {
		first, second := f.join("first"), f.join("second")
		trial := cloud.JobChange{SQL: readings + twofold, Stages: []string{"name:first"}, Soak: "2m"}
		_, err := f.change(trial)
		f.must(err)
		f.await(gatewayJob, "first,[job@2]; second,[job@1]")
		f.pass(5 * time.Second)
		first.link(0, 0)
		first.measure(1)
		second.measure(10)
		f.pass(time.Hour)
		f.contains("the wait", f.query("SELECT waits_for FROM _rollouts"), "fallen silent: first")
		if applied, err := f.change(trial); err != nil || applied.Changed {
			t.Errorf("a repeat gives %+v, %v", applied, err)
		}
		_, err = f.cloud.RollBackJob(t.Context(), "job", cloud.Rollback{})
		f.must(err)
		first.link(1, 1)
		f.settle(sums, "0,11,[]")
		f.expect(versions, "1,in force,2,[]; 2,rolled back,0,[]")

		trial.Soak = "manual"
		_, err = f.change(trial)
		f.must(err)
		f.settle("SELECT version, waits_for FROM _rollouts", "3,an operator to promote it")
		f.must(f.cloud.PromoteJob(t.Context(), "job"))
		f.await(gatewayJob, "first,[job@3]; second,[job@3]")
		applied, err := f.cloud.RollBackJob(t.Context(), "job", cloud.Rollback{})
		if f.must(err); applied.Version != 4 {
			t.Errorf("%+v", applied)
		}
		f.expect("SELECT COUNT(DISTINCT text) FROM _versions WHERE version IN (1, 4)", "1")
	})
}

func TestDryRunChangesNothingAndBindsTheChange(t *testing.T) {
	simulate(t, countAndSum, func(t *testing.T, f *fleet) {
		f.join("north")
		shown, err := f.change(cloud.JobChange{SQL: readings + twofold + forwarded, DryRun: true})
		if f.must(err); !shown.Changed || shown.Version != 2 || shown.Gateways != 1 || shown.Replaced[0] != "minutes" || shown.Added[0] != "forwarded" {
			t.Errorf("%+v", shown)
		}
		f.expect(versions, "1,in force,1,[]")
		f.apply(countAndSum + appended)
		f.refuses(cloud.JobChange{SQL: readings + twofold + forwarded, Base: shown.Base}, "changed in the meantime")
		f.refuses(cloud.JobChange{SQL: readings + twofold, Stages: []string{"ring=none"}}, "has none of the gateways")
		f.refuses(cloud.JobChange{SQL: readings + twofold, Soak: "1m"}, "add --stage")
		zoned := strings.Replace(readings, "'format' = 'json'", "'format' = 'json', 'json.time-zone' = 'Asia/Tokyo'", 1)
		f.refuses(cloud.JobChange{SQL: zoned + minutes, Stages: []string{"1"}}, "can't go out in stages", "minutes another meaning")
	})
}

func TestRegistryKeepsEachTablesVersionsAndRefusesBreakingOnes(t *testing.T) {
	with := func(columns string) string {
		return strings.Replace(countAndSum, "device STRING,", "device STRING, "+columns, 1)
	}
	simulate(t, with("extra INT,"), func(t *testing.T, f *fleet) {
		for _, compatible := range []string{"extra BIGINT, more STRING,", "more STRING,"} {
			applied, err := f.change(cloud.JobChange{SQL: with(compatible)})
			if f.must(err); len(applied.Kept) != 1 || len(applied.Notes) == 0 {
				t.Errorf("%+v", applied)
			}
		}
		f.refuses(cloud.JobChange{SQL: with("extra INT,")}, "table readings", "extra was BIGINT, and INT can't hold", "--allow-breaking")
		f.refuses(cloud.JobChange{SQL: strings.Replace(with(""), "'json'", "'csv'", 1)}, "format changes from json to csv")
		f.refuses(cloud.JobChange{SQL: strings.NewReplacer(" v ", " w ", "(v)", "(w)").Replace(with(""))}, "v is dropped while queries read it")
		f.apply(with("extra BOOLEAN,"))
		f.stopCloud(false)
		f.startCloud()
		f.expect("SELECT version, job_version, breaking, definition[2] FROM _schemas", "1,1,false,extra INT; 2,2,false,extra BIGINT; 3,3,false,more STRING; 4,4,true,extra BOOLEAN")
	})
}
