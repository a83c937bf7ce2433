// Package chance writes random scenarios. Each turns on only some kinds of fault, as a run with all
// of them at once seldom gets far enough for a rare state.
//
// A part that only some have draws aside, from a source of its own, so that it leaves the rest of a seed's scenario as it is.
package chance

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/blinklist/blinklist/sim/internal/randomjob"
)

// realShare of the scenarios run on bbolt and JetStream.
const realShare = 0.05

// blobs has rows that neither compress nor fold, so that a few thousand fill the smallest disk.
const blobs = `
CREATE TABLE blobs (
  ts TIMESTAMP(3), body STRING, WATERMARK FOR ts AS ts - INTERVAL '5' SECOND
) WITH ('connector' = 'mqtt', 'url' = '${MQTT_URL}', 'topic' = 'blobs/#', 'format' = 'json');
CREATE MATERIALIZED VIEW bodies AS
SELECT window_start, body, COUNT(*) AS n FROM TABLE(TUMBLE(TABLE blobs, DESCRIPTOR(ts), INTERVAL '1' MINUTE))
GROUP BY window_start, window_end, body;
`

type writer struct {
	strings.Builder
	*rand.Rand
	// These are for aside.
	forSinks, forPartitions, forChanges, forTwins, forLedger *rand.Rand

	duration        time.Duration
	gateways, sinks []string
	// draft is the job as it stands, if it changes, and sites has each gateway's label.
	draft *draft
	sites []string
	// bulky gives the first gateway more data than its disk holds.
	bulky bool
	// twins has their statements, and ledger is nil, in a scenario with none. No draft edits them.
	twins  string
	ledger *randomjob.Ledger
}

// Scenario returns the YAML text of a seed's scenario.
func Scenario(seed uint64) string {
	w := &writer{
		Rand:     newSource(seed, 0x5ce9a410),
		forSinks: newSource(seed, 0x51c5), forPartitions: newSource(seed, 0x9a27), forChanges: newSource(seed, 0xc4a9),
		forTwins: newSource(seed, 0x7a15), forLedger: newSource(seed, 0x1ed9e4),
	}
	real := w.odds(realShare)
	w.duration, w.bulky = w.between(3*time.Minute, 40*time.Minute), w.odds(0.06)
	if !real && w.odds(0.08) {
		w.duration = w.between(time.Hour, 30*time.Hour)
	}
	w.line("version: 1")
	w.line("about: Made at random from seed %d.", seed)
	w.line("seed: %d", seed)
	w.line("duration: %s", w.duration)
	if real {
		w.line("stores: real")
	}
	w.aside(w.forTwins, w.planTwins)
	w.aside(w.forLedger, w.planLedger)
	lookups := w.job()
	w.line("gateways:")
	for i := range pick(w, 1, 2, 2, 3, 4) {
		w.gateway(string(rune('a' + i)))
	}
	w.line("faults:")
	w.faults()
	w.tableOutages(lookups)
	w.aside(w.forSinks, w.sinkOutages)
	var changes []change
	w.aside(w.forChanges, func() { changes = w.planChanges() })
	w.aside(w.forPartitions, w.partitions)
	w.writeChanges(changes)
	w.tables(lookups)
	return w.String()
}

func newSource(seed, part uint64) *rand.Rand { return rand.New(rand.NewPCG(seed, part)) }

// aside has write draw from another source.
func (w *writer) aside(source *rand.Rand, write func()) {
	usual := w.Rand
	w.Rand = source
	write()
	w.Rand = usual
}

func (w *writer) line(format string, args ...any) { fmt.Fprintf(&w.Builder, format+"\n", args...) }

func (w *writer) odds(share float64) bool { return w.Float64() < share }

func pick[T any](w *writer, choices ...T) T { return choices[w.IntN(len(choices))] }

// between is as likely to be in any order of magnitude as in another.
func (w *writer) between(least, most time.Duration) time.Duration {
	drawn := time.Duration(float64(least) * math.Pow(float64(max(least, most))/float64(least), w.Float64()))
	if drawn > time.Minute {
		return drawn.Round(time.Second)
	}
	return drawn.Round(time.Millisecond)
}

// some returns each of the entries with the given odds, as those of a YAML mapping.
func (w *writer) some(odds float64, entries ...string) (chosen []string) {
	for _, entry := range entries {
		if w.odds(odds) {
			chosen = append(chosen, entry)
		}
	}
	return chosen
}

func mapping(entries []string) string { return "{" + strings.Join(entries, ", ") + "}" }

// job returns the tables that it looks up in.
func (w *writer) job() []randomjob.Lookup {
	settings := w.some(0.4,
		"SET 'sync.interval' = '"+pick(w, "200 ms", "1 s", "30 s", "2 min")+"';\n",
		"SET 'table.exec.source.idle-timeout' = '"+pick(w, "0", "1 s", "3 s", "1 min")+"';\n")
	settings = append(settings, w.some(0.05, "SET 'retention' = '2 min';\n", "SET 'max-wait' = '5 min';\n")...)
	made := randomjob.New(w.Rand)
	job := strings.Join(settings, "") + made.Text
	w.aside(w.forSinks, func() { job = w.withSinks(job) })
	if w.bulky {
		job += blobs
	}
	w.aside(w.forChanges, func() { job = w.firstDraft(job) })
	w.version("", job)
	return made.Lookups
}

// version writes one text of the job, with its twins and its ledger.
func (w *writer) version(indent, job string) {
	if job += w.twins; w.ledger != nil {
		job += w.ledger.Next()
	}
	w.block(indent, "sql", job)
}

func (w *writer) block(indent, key, text string) {
	w.line("%s%s: |", indent, key)
	for line := range strings.Lines(strings.TrimSpace(text)) {
		w.line("%s  %s", indent, strings.TrimRight(line, " \n"))
	}
}

func (w *writer) gateway(name string) {
	bulky := w.bulky && len(w.gateways) == 0
	w.gateways = append(w.gateways, name)
	w.line("  - name: %s", name)
	w.sites = append(w.sites, pick(w, "north", "south"))
	w.line("    labels: {site: %s}", w.sites[len(w.sites)-1])
	w.line("    link: %s", pick(w, "perfect", "lte", "lte", "satellite", "plant-wifi", "nb-iot", "{like: lte, udp: blocked}", "{like: lte, mtu: 1280, nat-timeout: 30s}"))
	settings := w.some(0.25, "memory: 16MiB", "keepalive: "+pick(w, "5s", "2m", "10m"), "offload: "+pick(w, "partials", "rows", "raw"))
	if bulky || w.odds(0.4) {
		settings = append(settings, "disk: 4MiB", "when-full: "+pick(w, "stop", "shed"))
	}
	if !bulky && w.odds(0.12) {
		settings = append(settings, "link: "+pick(w, "500kB", "1MB", "5MB"))
	}
	w.line("    settings: %s", mapping(settings))
	if !bulky && len(w.gateways) > 1 && w.odds(0.05) {
		return // one that never has a row
	}
	w.line("    data:")
	w.source("in/a/<device>")
	if w.odds(0.3) {
		w.source("in/b/<device>")
	}
	w.aside(w.forLedger, w.ledgerSources)
	if bulky {
		w.line("      - topic: blobs/one")
		w.line("        every: %s", max(w.duration/time.Duration(1000+w.IntN(2000)), time.Millisecond).Round(time.Millisecond))
		w.line(`        payload: '{"ts":<millis>,"body":"<noise 4500>"}'`)
	}
}

func (w *writer) source(topic string) {
	devices, messages := pick(w, 1, 2, 5, 20), 30*math.Pow(150, w.Float64())
	w.line("      - topic: %s", topic)
	w.line("        devices: %d", devices)
	w.line("        every: %s", max(time.Duration(float64(w.duration)*float64(devices)/messages), 10*time.Millisecond).Round(time.Millisecond))
	w.line(`        payload: '{"device":"<device>","ts":<millis>,"seq":<count>,"v":%s,"x":%s,"state":"<pick idle run fault>"}'`,
		pick(w, "<int -50 1000>", "<int -50 1000>", `<pick 1 7 -3 400 null "N">`), pick(w, "<walk 0 100>", "<number -20 80>", "<pick 0.25 17.5 null>"))
	for _, quirk := range w.some(0.2,
		fmt.Sprintf("late: {share: 5%%, by: %s}", w.between(time.Second, time.Hour)),
		fmt.Sprintf("early: {share: 1%%, by: %s}", w.between(time.Second, 48*time.Hour)),
		"garbled: 2%", "repeated: 2%",
		fmt.Sprintf("from: %s", w.between(time.Second, w.duration/3)),
		fmt.Sprintf("until: %s", w.between(w.duration/2, w.duration))) {
		w.line("        %s", quirk)
	}
}
