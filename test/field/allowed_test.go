package field

import (
	"strings"
	"testing"

	"github.com/blinklist/blinklist/cloud"
	"github.com/blinklist/blinklist/edge"
)

func TestUpdateBeyondTheOwnersLimitsIsRefused(t *testing.T) {
	simulate(t, eachHighValue, func(t *testing.T, f *fleet) {
		g := f.prepare("north")
		g.allowed = edge.Allowed{Hosts: []string{"broker:1883", "198.51.100.0/24"}, Variables: []string{"MQTT_*"}, Files: []string{"/certs"}}
		g.start()
		const source, alerts = "'${MQTT_URL}', 'topic' = 'in/#'", "'${MQTT_URL}', 'topic' = 'alerts'"
		for _, c := range [][3]string{
			{source, "'tcp://192.0.2.1', 'topic' = 'in/#'", "option 'url' of table readings: this gateway's owner does not let jobs connect to 192.0.2.1:1883"},
			{alerts, "'tcp://elsewhere.test', 'topic' = 'alerts'", "connect to elsewhere.test:1883; change the job, or have the owner add that to --allow-hosts"},
			{alerts, "'${MQTT_URL}', 'topic' = 'alerts/${HOME}'", "use ${HOME}"},
			{source, source + ", 'json.time-zone' = '${ZONE}'", "use ${ZONE}"},
			{source, source + ", 'password' = '${BLINKLIST_JOIN}'", "no job may use ${BLINKLIST_JOIN}"},
			{source, source + ", 'tls.ca-file' = '/certs/../other.pem'", "read /certs/../other.pem"},
			{source, source + ", 'tls.cert-file' = '/certs/a', 'tls.key-file' = '/data/identity'", "no job may read /data/identity"},
		} {
			f.apply(strings.Replace(eachHighValue, c[0], c[1], 1))
			g.awaitProblem(c[2], "the earlier version keeps running")
			g.measure(91)
		}
		g.awaitAcks()
		g.expectAlerts("91; 91; 91; 91; 91; 91; 91", 1)
	})
}

func TestRolloutBeyondTheOwnersLimitsIsRolledBack(t *testing.T) {
	simulate(t, countAndSum, func(t *testing.T, f *fleet) {
		g := f.prepare("north")
		g.allowed.Hosts = []string{"broker"}
		g.start()
		_, err := f.change(cloud.JobChange{SQL: strings.Replace(readings, "${MQTT_URL}", "elsewhere.test", 1) + twofold, Stages: []string{"name:north"}})
		f.must(err)
		g.measure(1)
		f.await("SELECT version, state FROM _versions", "1,in force; 2,rolled back")
		f.contains("the note", f.query("SELECT note FROM _versions WHERE version = 2"), "on north", "--allow-hosts")
		f.settle(totals, "1,1")
		f.expect("SELECT jobs, problems FROM _gateways", "[job@1],[]")
	})
}

func TestStoredJobThatIsNoLongerAllowedStopsAndLosesNothing(t *testing.T) {
	simulate(t, "SET 'sync.interval' = '1 h';"+countAndSum, func(t *testing.T, f *fleet) {
		g := f.join("north")
		g.measure(1, 2)
		g.awaitAcks()
		g.cutPower()
		g.allowed.Hosts = []string{"none"}
		g.boot()
		g.awaitProblem("job job: option 'url' of table readings", "--allow-hosts")
		g.measure(4)
		f.settle(totals, "2,3")
		if g.edge.Status().Ready {
			t.Fatal("the gateway is ready")
		}
		g.stop()
		g.allowed.Hosts = nil
		g.start()
		g.awaitAcks()
		g.stop()
		f.await(totals, "3,7")
	})
}
