package field

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/blinklist/blinklist/cloud"
)

// yesModule exports yes, which gives TRUE. One in Go would make each recorded backup half a megabyte.
const yesModule = "\x00asm\x01\x00\x00\x00" +
	"\x01\x09\x02\x60\x02\x7f\x7f\x00\x60\x00\x00" + // types
	"\x02\x16\x01\x0cblinklist_v1\x05write\x00\x00" +
	"\x03\x02\x01\x01" + "\x05\x03\x01\x00\x01" + // a function and a memory
	"\x07\x10\x02\x06memory\x02\x00\x03yes\x00\x01" +
	"\x0a\x0a\x01\x08\x00\x41\x00\x41\x01\x10\x00\x0b" + // write(0, 1)
	"\x0b\x07\x01\x00\x41\x00\x0b\x01\x02" // the tag of TRUE, at 0

// applyCode applies a job with twins, a ledger, replies to west and a plug-in.
func (f *fleet) applyCode(more string) {
	f.t.Helper()
	job := pumpJob(f.t) + balancesTable + replyTable("", "") + `
CREATE FUNCTION book AS 'book@1' LANGUAGE GO;
CREATE LEDGER STREAM bookings USING book AS SELECT device, v FROM readings;
INSERT INTO orders SELECT 'west', result FROM bookings WHERE committed;
CREATE FUNCTION yes(v BIGINT) RETURNS BOOLEAN AS 'yes@1' LANGUAGE WASM WITH ('wasm.module' = 'yes.wasm');
CREATE MATERIALIZED VIEW agreed AS SELECT COUNT(*) AS n FROM readings WHERE yes(v);` + more
	_, err := f.change(cloud.JobChange{SQL: job, AllowBreaking: true, Modules: []cloud.Module{{Path: "yes.wasm", Wasm: []byte(yesModule)}}})
	f.must(err)
}

func TestRecordBackupWithCode(t *testing.T) {
	if *recordBackup == "" {
		t.Skip("needs -record-backup")
	}
	simulate(t, countAndSum, func(t *testing.T, f *fleet) {
		f.applyCode("")
		_, err := f.cloud.Invite(t.Context(), cloud.Invitation{Name: "west"})
		f.must(err)
		north, south := f.join("north"), f.join("south")
		north.read("a>b", 5)
		f.await(allBalances, "a>b,5")
		south.read("b>a", 7)
		f.pass(7 * time.Minute)
		north.read("a>b", -9)
		f.await("SELECT n FROM agreed", "3")
		f.must(os.WriteFile(filepath.Join("testdata", "code-backup-"+*recordBackup+".bin"), f.backup(), 0o600))
	})
}

// The update shows that a later release gives each query the meaning that it had.
func TestBackupWithCodeOfEachReleaseIsRestored(t *testing.T) {
	for name, file := range recordedBackups(t, "code-backup") {
		t.Run(name, func(t *testing.T) {
			simulate(t, countAndSum, func(t *testing.T, f *fleet) {
				const bookings = "1,north,5,5,; 2,south,7,7,; 3,north,-9,,overdrawn"
				f.pass(10 * time.Minute)
				f.restoreFile(file)
				f.applyCode("CREATE MATERIALIZED VIEW added AS SELECT COUNT(*) AS n FROM readings;")
				f.expect(allBookings, bookings)
				f.expect("SELECT twin, `result` FROM pumps", "a>b,7; b>a,7; plant,7")
				west := f.joinAt("west", "raw")
				west.read("b>a", 20)
				f.await(allBookings, bookings+"; 4,west,20,27,")
				f.await("SELECT twin, `result` FROM pumps", "a>b,20; b>a,20; plant,20")
				f.await("SELECT n FROM agreed", "4")
				west.awaitReplies("5; 7; 27")
				f.expect("SELECT COUNT(*) FROM _rejects", "0")
			})
		})
	}
}
