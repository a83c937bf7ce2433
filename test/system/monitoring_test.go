package system

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v4"

	"github.com/blinklist/blinklist/internal/mqtttest"
)

// monitoringQueries returns the expressions of the alerts and the panels, by name.
func monitoringQueries(t *testing.T) map[string]string {
	queries := map[string]string{}
	var rules struct {
		Groups []struct {
			Rules []struct{ Alert, Expr string }
		}
	}
	text, err := os.ReadFile(filepath.Join(root, "deploy/monitoring/alerts.yaml"))
	must(t, err)
	must(t, yaml.Unmarshal(text, &rules))
	for _, group := range rules.Groups {
		for _, rule := range group.Rules {
			queries[rule.Alert] = rule.Expr
		}
	}
	var dashboard struct {
		Panels []struct {
			Title   string
			Targets []struct{ RefID, Expr string }
		}
	}
	text, err = os.ReadFile(filepath.Join(root, "deploy/monitoring/grafana.json"))
	must(t, err)
	must(t, json.Unmarshal(text, &dashboard))
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			queries[panel.Title+" "+target.RefID] = strings.NewReplacer("$job", "cloud", "$__rate_interval", "1m").Replace(target.Expr)
		}
	}
	return queries
}

func TestMonitoringOnARealPrometheus(t *testing.T) {
	t.Parallel()
	binary, broker := findPrometheus(t), mqtttest.Mosquitto(t)
	job := fmt.Sprintf(`SET 'sync.interval' = '100 ms';
		CREATE TABLE readings (temperature DOUBLE) WITH ('connector' = 'mqtt', 'url' = '${MQTT_URL}', 'topic' = 'sensors/#', 'format' = 'json');
		CREATE MATERIALIZED VIEW total AS SELECT COUNT(*) AS n FROM readings;
		CREATE TABLE hook (temperature DOUBLE) WITH ('connector' = 'webhook', 'url' = 'http://%s/');
		INSERT INTO hook SELECT temperature FROM readings;`, mqtttest.FreeAddress(t))
	c := startCloud(t, "--job", write(t, "job.sql", job))
	g, address := c.join("north", broker, "blinklist-edge"), mqtttest.FreeAddress(t)
	config := write(t, "prometheus.yml", fmt.Sprintf(`{global: {scrape_interval: 500ms, scrape_timeout: 500ms}, rule_files: [%q], scrape_configs: [
		{job_name: cloud, static_configs: [{targets: [%q]}]}, {job_name: edge, static_configs: [{targets: [%q]}]}]}`,
		filepath.Join(root, "deploy/monitoring/alerts.yaml"), c.http, g.http))
	start(t, nil, binary, "--config.file", config, "--storage.tsdb.path", t.TempDir(), "--web.listen-address", address)
	// series says whether an expression has any, or what is wrong.
	const none, some = "has no series", "has series"
	series := func(expression string) string {
		response, err := http.PostForm("http://"+address+"/api/v1/query", url.Values{"query": {expression}})
		if err != nil {
			return err.Error()
		}
		defer func() { _ = response.Body.Close() }()
		var answer struct {
			Error string
			Data  struct{ Result []any }
		}
		if err := json.NewDecoder(response.Body).Decode(&answer); err != nil || answer.Error != "" {
			return fmt.Sprint(err, answer.Error)
		}
		return []string{none, some}[min(len(answer.Data.Result), 1)]
	}
	await(t, some, func() string {
		broker.Publish(t, temperatures(0, 1)...)
		return series("blinklist_cloud_fleet_messages_per_second > 0")
	})

	queries, firing := monitoringQueries(t), []string{"BlinklistSinkFailing"}
	for name, expression := range queries {
		want := some
		if strings.HasPrefix(name, "Blinklist") && !slices.Contains(firing, name) || strings.Contains(expression, "disk_left") {
			want = none
		}
		await(t, name+" "+want, func() string { return name + " " + series(expression) })
	}
	g.terminate()
	await(t, some, func() string { return series(queries["BlinklistFleetOffline"]) })
	// A misspelt name would leave an alert silent for ever. A gateway has the one left out only while its backlog grows.
	for _, expression := range queries {
		for _, metric := range regexp.MustCompile(`blinklist_\w+`).FindAllString(expression, -1) {
			if metric != "blinklist_edge_disk_left_seconds" {
				await(t, metric+" "+some, func() string { return metric + " " + series("last_over_time("+metric+"[1h])") })
			}
		}
	}
}
