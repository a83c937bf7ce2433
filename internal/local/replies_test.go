package local

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestCheckExplainsRepliesOrSaysWhyNot(t *testing.T) {
	const plain, keyed = "d STRING, v INT", "d STRING PRIMARY KEY NOT ENFORCED, v INT"
	const alerts = "'mqtt', 'url' = 'tcp://a', 'topic' = 'out/{d}'"
	const replies = alerts + ", 'gateway.column' = 'd'"
	for text, want := range map[string]string{
		table(plain, replies) + byMinute:                                           "from the cloud through the gateway that d names: at least once",
		table(keyed, replies+", 'reply.ttl' = '90 s'") + forEver:                   "up to 100000 rows for each gateway, for up to 90 s",
		table(plain, replies+", 'password' = '${UNSET_HERE}'") + byMinute:          "where it runs, it needs ${UNSET_HERE}",
		table(plain, replies) + forEver:                                            "give t a PRIMARY KEY",
		table("d STRING, v INT PRIMARY KEY NOT ENFORCED", replies) + forEver:       "d is not part of the PRIMARY KEY",
		table(plain, alerts+", 'gateway.column' = 'e'") + byMinute:                 `there is no physical column "e"`,
		table(plain, alerts+", 'gateway.column' = 'v'") + byMinute:                 "v is of type INT, and a gateway's name is a STRING",
		table(plain, replies+", 'runs-on' = 'cloud'") + byMinute:                   "replies are written by the gateways that get them",
		table(plain, replies+", 'reply.ttl' = '5'") + byMinute:                     "is not a duration from 1 s",
		table(plain, replies+", 'reply.max-rows' = '0'") + byMinute:                "is not a number from 1 to",
		table(plain, alerts+", 'reply.ttl' = '1 h'") + byMinute:                    "is for replies, and t takes none",
		table(plain, "'table', 'gateway.column' = 'd'") + byMinute:                 "only the cloud can write to the table connector",
		table(plain, alerts) + byMinute:                                            "a local alert has one topic",
		table(plain, strings.Replace(replies, "{d}", "{e}", 1)) + byMinute:         "{e} names no column",
		table(plain, strings.Replace(replies, "out/{d}", "r/x{d}", 1)) + byMinute:  "would come back as rows of r",
		table(keyed, strings.Replace(replies, "out/{d}", "out/{v}", 1)) + byMinute: "{v} is not part of the PRIMARY KEY",
	} {
		got, err := Check(withRecorder(nil), "job.sql", fmt.Sprintf(readings, "'connector' = 'mqtt', 'url' = 'tcp://a', 'topic' = 'r/x1'")+text)
		if got += fmt.Sprint(err); !strings.Contains(got, want) {
			t.Errorf("%s\n got: %s\nwant: %s", text, got, want)
		}
	}
}

func TestRunWritesEveryGatewaysRepliesItself(t *testing.T) {
	path := filepath.Join(t.TempDir(), "r.csv")
	if err := os.WriteFile(path, []byte("a,2026-01-01 10:01:00,4\na,2026-01-01 10:00:00,1\nb,2026-01-01 10:00:10,2\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	var rows []string
	job, _, err := Compile(withRecorder(&rows), "job.sql", fmt.Sprintf(readings, "'connector' = 'filesystem', 'path' = '"+path+"'")+
		table("d STRING PRIMARY KEY NOT ENFORCED, v INT", "'timed', 'gateway.column' = 'd'")+forEver)
	if err == nil {
		err = Run(t.Context(), job, nil, "csv", "auto", io.Discard, t.Output())
	}
	slices.Sort(rows)
	got := strings.NewReplacer("[]interface {}", "", "interface {}(nil)", "nil").Replace(strings.Join(rows, " "))
	if want := `{"d":"a"}{"a", 5, nil} {"d":"b"}{"b", 2, nil}`; err != nil || got != want {
		t.Errorf("got %s and %v; want %s", got, err, want)
	}
}
