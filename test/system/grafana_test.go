package system

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"go.yaml.in/yaml/v4"

	"github.com/blinklist/blinklist/internal/mqtttest"
	"github.com/blinklist/blinklist/internal/pgtest"
)

func grafanaFile(t *testing.T, name string) []byte {
	content, err := os.ReadFile(filepath.Join(root, "examples/grafana", name))
	must(t, err)
	return content
}

// dashboardQueries returns them by their refId, with the one macro expanded as Grafana does.
func dashboardQueries(t *testing.T) map[string]string {
	var provisioned struct{ Datasources []struct{ UID string } }
	must(t, yaml.Unmarshal(grafanaFile(t, "provisioning/datasources/postgresql.yaml"), &provisioned))
	var dashboard struct {
		Panels []struct {
			Datasource struct{ UID string }
			Targets    []struct{ RefID, RawSQL string }
		}
	}
	must(t, json.Unmarshal(grafanaFile(t, "dashboards/temperatures.json"), &dashboard))
	queries, timeFilter := map[string]string{}, regexp.MustCompile(`\$__timeFilter\((\w+)\)`)
	for _, panel := range dashboard.Panels {
		equal(t, panel.Datasource.UID, provisioned.Datasources[0].UID)
		for _, target := range panel.Targets {
			queries[target.RefID] = timeFilter.ReplaceAllString(target.RawSQL, "$1 BETWEEN '2000-01-01T00:00:00Z' AND '2100-01-01T00:00:00Z'")
		}
	}
	return queries
}

func (db database) testGrafanaExample(t *testing.T) {
	queries := dashboardQueries(t)
	job := strings.NewReplacer("${DATABASE_URL}", db.URL, "${DATABASE_USER}", pgtest.User, "${DATABASE_PASSWORD}", pgtest.Password).Replace(string(grafanaFile(t, "job.sql")))
	north, south := mqtttest.Mosquitto(t), mqtttest.Mosquitto(t)
	c := startCloud(t, "--job", write(t, "job.sql", "SET 'sync.interval' = '100 ms';\n"+job))
	c.join("north", north, "blinklist-edge")
	remote := c.join("south", south, "blinklist-edge")
	minute := time.Now().UTC().Truncate(time.Minute).Add(-2 * time.Minute)
	publish := func(broker *mqtttest.Server, temperature int, times ...time.Time) {
		for _, at := range times {
			broker.Publish(t, mqtttest.Message{Topic: "sensors/a", Payload: fmt.Appendf(nil, `{"site":"mill","ts":%d,"temperature":%d}`, at.UnixMilli(), temperature)})
		}
	}
	first := func(query string) string {
		line, _, _ := strings.Cut(db.text(queries[query]), "\n")
		return strings.Replace(line, minute.Format(time.DateTime)+"+00", "first", 1)
	}
	publish(south, 20, minute)
	await(t, "minutes", func() string { return db.text("SELECT to_regclass('minutes')") })
	remote.terminate()
	publish(north, 10, minute, time.Now())
	publish(south, 30, minute, time.Now())
	await(t, "first|mill|15", func() string { return first("mean") })
	equal(t, first("incomplete"), "first|mill (incomplete)|15")
	equal(t, first("waiting"), "first|mill|2")

	remote.start(t)
	await(t, "true", func() string { return fmt.Sprint(!strings.HasPrefix(first("incomplete"), "first")) })
	equal(t, first("mean"), "first|mill|20")
}
