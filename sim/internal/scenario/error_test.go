package scenario

import (
	"strings"
	"testing"
)

// Each of these ends on line 4, so what is added to it starts on line 5.
const (
	top     = "job: ship.sql\nduration: 1d\ngateways:\n  - {name: ship, count: 2}\n"
	gateway = "job: ship.sql\nduration: 1d\ngateways:\n  - name: ship\n    "
	data    = "job: ship.sql\nduration: 1d\ngateways:\n  - data:\n    - {"
	endData = "}\n    name: ship"
	made    = data + "topic: a, every: 1s, "
	fault   = "job: ship.sql\nduration: 1d\ngateways: [{name: ship, count: 2}]\nfaults:\n  - "
)

var mistakes = []struct{ text, want, hint string }{
	{"", ":1: the scenario has no job", "job: ship.sql"},
	{"SELECT 1", ":1: a scenario must have keys and values", "key: value"},
	{top + "about: a: b", ":5: this is not YAML", "single quotes"},
	{top + "\tseed: 1", ":5: this is not YAML", "indent with spaces"},
	{top + "about: caf\xe9\nseed: 1\n", ":5: this is not YAML", "UTF-8"},
	{top + "seed:\u00a01\nabout: a", "this is not YAML", "line 5 has a no-break space"},
	{top + "about: *none", ":5: this is not YAML: unknown anchor", ""},
	{fault + "{do: stop\n  - {do: stop}", "from line 5", "close every bracket"},
	{top + "---\nseed: 2", ":5: a second YAML document", "remove the ---"},
	{top + "about: " + strings.Repeat("x", 1<<20), "yaml: a scenario is longer than 1 MiB", "count"},
	{top + "version: 2\nnews: 1", ":5: this scenario is of version 2", "newer"},
	{top + "fautls: []", `:5: unknown key "fautls"`, "did you mean faults?"},
	{top + "duration: 2d", `:5: the key "duration" was already given on line 2`, "remove one"},
	{top + "links: &a {<<: *a}", ":5: ", "itself"},
	{top + "changes: [{at: 1h, do: apply}]", ":5: this change has no job", "job: ship.sql"},
	{top + "changes: [{at: 1h, do: apply, job: ship.sql, soak: 1m}]", ":5: the key soak doesn't go with a change that has no stages", "stages:"},
	{top + "changes: [{at: 1h, do: promote, to: 1}]", ":5: the key to doesn't go with promote", "rollback"},
	{top + "changes: [{at: 1h, do: rollback, job: ship.sql}]", ":5: the key job doesn't go with rollback", "apply"},
	{top + "changes: [{at: 2h, do: promote}, {at: 1h, do: promote}]", `:5: at can't be "1h"`, "order"},
	{top + "changes: [{at: 2d, do: promote}]", ":5: this change", ""},
	{top + "seed: -1", `:5: seed can't be "-1"`, "whole number"},
	{top + "seed:", ":5: seed has no value", "remove it"},
	{top + "start: 01/03/2026", ":5: start can't be", "2026-03-01T00:00:00Z"},
	{top + "partitions: 3", `:5: partitions can't be "3"`, "1, 2, 4, 8, 16, 32, 64"},
	{top + "stores: disk", ":5: stores can't be", "memory, real"},
	{top + "sql: SELECT 1", ":1: the key job doesn't go with sql", "not both"},
	{top + "links: {a: {like: b}, b: lte}", `:5: there is no link profile "b"`, "lte, nb-iot"},
	{"job: shop.sql", `:1: there is no file "in/shop.sql"`, "scenario's folder"},
	{"job: data", ":1: the job can't be read", "file of SQL"},
	{"job: |\n  SELECT 1\n", ":1: job must name a file", "sql: |"},
	{"job: ship.sql\nduration: 367d", `:2: duration can't be "367d"`, "from 1s to 366d"},
	{"job: ship.sql\nduration: 60", `:2: duration can't be "60"`, "1d12h"},
	{"job: ship.sql\ngateways: []", ":2: the scenario has no gateways", "name: ship"},
	{"job: ship.sql\ngateways: [{name: a}]", ":1: the key duration is missing", "replayed"},

	{top + "  - name: cloud", `:5: "cloud" can't name a gateway`, "another name"},
	{top + "  - name: my ship", `:5: "my ship" can't name a gateway`, "letters, digits"},
	{top + "  - {name: " + strings.Repeat("x", 63) + ", count: 2}", ":5: \"xxx", "1 to 64"},
	{top + "  - name: ship-2", ":5: the name ship-2 is already taken", "of its own"},
	{top + "  - {name: boat, count: 999}", ":5: a scenario can have at most 1000 gateways", "lower"},
	{top + "  - count: 2", ":5: the key name is missing", "name: ship"},
	{gateway + "count: 0", `:5: count can't be "0"`, "from 1 to 1000"},
	{gateway + "labels: {a b: c}", `:5: "a b" can't name a label`, "letters"},
	{gateway + "env: [A=1]", ":5: env must have keys and values", ""},
	{gateway + "link: sattellite", `:5: there is no link profile "sattellite"`, "did you mean satellite?"},
	{gateway + "link: {loss: 20}", `:5: loss can't be "20"`, "2%"},
	{gateway + "link: {loss:20%}", `:5: unknown key "loss:20%"`, "space after the colon"},
	{gateway + "link: {rate: 1Mb}", `:5: rate can't be "1Mb"`, "10Mbit"},
	{gateway + "link: {udp: true}", `:5: udp can't be "true"`, "blocked, open"},
	{gateway + "settings: {disk: 1MB}", `:5: disk can't be "1MB"`, "too small: give 4MiB or more"},
	{gateway + "settings: {cpu: 50}", `:5: cpu can't be "50"`, "50%"},
	{gateway + "settings: {sync_interval: 1m}", `:5: unknown key "sync_interval"`, "did you mean sync-interval?"},

	{made + `payload: {"a": 1}` + endData, ":5: payload must be a single value", "single quotes"},
	{made + "payload: <milis>" + endData, `:5: payload can't have the placeholder "milis"`, "did you mean millis?"},
	{made + "payload: a < b" + endData, ":5: payload has a placeholder that is empty or never closed", `"<<"`},
	{made + "payload: <int 5 1>" + endData, `:5: payload can't have "<int 5 1>"`, "lower first"},
	{made + "payload: <number 0 NaN>" + endData, ":5: payload can't have", "<number LO HI [DECIMALS]>"},
	{made + "payload: <walk 0 1 0>" + endData, ":5: payload can't have", "above zero"},
	{made + "payload: <field a>" + endData, `:5: payload can't have the placeholder "field"`, "gateway, device"},
	{made + "payload: a, late: {share: 1%}" + endData, ":5: the key by is missing", "by: 5m"},
	{made + "payload: a, late: {share: 60%, by: 1s}, early: {share: 60%, by: 1s}" + endData, ":5: more than 100%", "lower"},
	{made + "payload: a, from: 2h, until: 1h" + endData, `:5: until can't be "1h"`, "after from"},
	{made + "payload: a, from: 2d" + endData, ":5: this data starts at 2d", "longer duration"},
	{data + "topic: a, payload: a" + endData, ":5: the key every is missing", "every: 10s"},
	{data + "topic: a/+, payload: a, every: 1s" + endData, `:5: topic can't be "a/+"`, "wildcards"},
	{data + "topic: a, file: data, devices: 2" + endData, ":5: the key devices doesn't go with file", "remove it"},
	{data + "topic: a/<device>, file: data" + endData, `:5: topic can't have the placeholder "device"`, "gateway, field"},
	{data + "topic: a, file: data/<gateway>.csv" + endData, `:5: there is no file "in/data/ship.csv"`, "folder"},
	{data + "topic: a, file: data/*.csv" + endData, ":5: there is no file", "patterns are not expanded"},

	{fault + "{at: 1h}", ":5: the key do is missing", "do: partition"},
	{fault + "{do: powercut}", `:5: do can't be "powercut"`, "did you mean power-cut?"},
	{fault + "{do: rebind, for: 1m}", ":5: the key for doesn't go with rebind", "it is for partition, flap"},
	{fault + "{do: stop, step: 1}", ":5: the key step doesn't go with stop", "crash, power-cut"},
	{fault + "{do: crash, in: journal}", ":5: the key in doesn't go with a crash at no step", "step: 1"},
	{fault + "{do: crash, step: 1, in: intake}", `:5: in can't be "intake"`, "journal, outbox"},
	{fault + "{do: crash, step: 1, in: journal, on: cloud}", `:5: in can't be "journal"`, "intake, state"},
	{fault + "{do: crash, step: 1, in: state, on: [cloud, all]}", ":5: the cloud and gateways have no part", "entry of its own"},
	{fault + "{do: partition, on: cloud}", ":5: partition can't strike the cloud", "stop, crash, power-cut, disk-full, fsync-fails, clock-step"},
	{fault + "{do: stop, on: shop-1}", `:5: there is no gateway "shop-1"`, "did you mean ship-1?"},
	{fault + "{do: stop, on: []}", ":5: on names nothing", "remove it"},
	{fault + "{do: table-down, on: ship}", ":5: only the cloud reads lookup tables and writes to such sinks", "remove on"},
	{fault + "{do: stop, table: owners}", ":5: the key table doesn't go with stop", "table-down, table-hangs, sink-down, sink-unanswered"},
	{fault + "{do: degrade}", ":5: the key link is missing", "loss"},
	{fault + "{do: clock-step, by: 2h, on: cloud}", `:5: by can't be "2h"`, "1h at most"},
	{fault + "{do: clock-step, by: 0s}", `:5: by can't be "0s"`, "-56y"},
	{fault + "{do: grow, to: 1}", `:5: to can't be "1"`, "more partitions than the 1 that the cloud starts with"},
	{fault + "{do: grow, to: 2, on: all}", ":5: only the cloud has partitions", "remove on"},
	{fault + "{do: move-cut, to: cloud}", `:5: to can't be "cloud"`, "auto, partials, rows, raw"},
	{fault + "do: stop\n    at: 25h", ":6: this fault starts at 1d1h, after the scenario's end at 1d", "earlier"},
	{fault + "{do: partition, until: 1h}", ":5: the key until doesn't go with a fault that comes once", "with for"},
	{fault + "{do: partition, every: 1h}", ":5: a fault that never ends can't be repeated", "for: 5m"},
	{fault + "{do: rebind, at: 2h, every: 1h, until: 1h}", `:5: until can't be "1h"`, "after at"},
	{fault + "{do: rebind, every: 1s}", ":5: there are more than 100000 faults", "less often"},
	{"job: ship.sql\ngateways: {name: a, data: {file: data, topic: a}}\nfaults: {do: stop, every: 1h}", ":3: this fault is repeated with no end", "until"},
}

func TestMistakes(t *testing.T) {
	for _, mistake := range mistakes {
		_, err := parseAmong("in/week.yaml", []byte(mistake.text), files)
		if err == nil {
			t.Errorf("no error for\n%s", mistake.text)
			continue
		}
		message, hint, _ := strings.Cut(err.Error(), "\nhint: ")
		if !strings.HasPrefix(message, "in/week.yaml:") || !strings.Contains(message, mistake.want) || !strings.Contains(hint, mistake.hint) {
			t.Errorf("%.300s\ngave %v\nwant %s, with the hint %s", mistake.text, err, mistake.want, mistake.hint)
		}
	}
}
