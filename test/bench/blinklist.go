//go:build linux

package main

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"time"
)

const mqttSource = `'connector' = 'mqtt', 'url' = '${MQTT_URL}', 'topic' = 'site/#', 'format' = 'json'`

func readingsTable(source string) string {
	return fmt.Sprintf(`CREATE TABLE readings (
  device STRING, ts TIMESTAMP(3), temperature DOUBLE, WATERMARK FOR ts AS ts - INTERVAL '%.0f' SECOND
) WITH (%s);
`, watermarkDelay.Seconds(), source)
}

// statsQuery is the job, in the dialect that Blinklist shares with Flink.
func statsQuery(window time.Duration, where string) string {
	return fmt.Sprintf(`SELECT device, window_start, COUNT(*) AS n, AVG(temperature) AS mean, MIN(temperature) AS lo, MAX(temperature) AS hi
FROM TABLE(TUMBLE(TABLE readings, DESCRIPTOR(ts), INTERVAL '%.0f' SECOND)) %s
GROUP BY device, window_start, window_end;
`, window.Seconds(), where)
}

func unsyncedJob(w workload) string {
	return readingsTable(mqttSource) + "CREATE MATERIALIZED VIEW stats AS " + statsQuery(w.window, "")
}

func syncEvery(interval time.Duration) string {
	return fmt.Sprintf("SET 'sync.interval' = '%d ms';\n", interval.Milliseconds())
}

func fleetJob(w workload) string { return syncEvery(w.window) + unsyncedJob(w) }

// A site is a broker, a gateway, a link and a cloud.
type site struct {
	*trial
	broker  *broker
	gateway *process
	link    *relay

	cloudAddress, cloudHTTP, gatewayHTTP, token string
	gatewayFlags                                []string
}

func (t *trial) startSite(job, brokerConfig string, gatewayFlags ...string) (*site, error) {
	s := &site{trial: t, cloudAddress: freeAddress(), cloudHTTP: freeAddress(), gatewayHTTP: freeAddress(), token: rand.Text()}
	err := t.write(map[string]string{"job.sql": job})
	if err != nil {
		return nil, err
	}
	if s.broker, err = t.startBroker(brokerConfig); err != nil {
		return nil, err
	}
	if s.link, err = t.startRelay(s.cloudAddress); err != nil {
		return nil, err
	}
	if _, err := t.start([]string{"BLINKLIST_TOKEN=" + s.token}, t.binary("blinklist"),
		"cloud", "--data", "cloud", "--listen", s.cloudAddress, "--http", s.cloudHTTP, "--job", "job.sql"); err != nil {
		return nil, err
	}
	if err := t.awaitOK(s.cloudHTTP, "/readyz"); err != nil {
		return nil, err
	}
	token, err := s.invitation("gateway")
	if err != nil {
		return nil, err
	}
	s.gatewayFlags = append([]string{"run", "--data", "gateway", "--http", s.gatewayHTTP, "--join", token}, gatewayFlags...)
	return s, s.startGateway(s.link.address)
}

// invitation returns the token with which a new gateway joins.
func (s *site) invitation(name string) (string, error) {
	var invited struct{ Token string }
	answer, err := s.call(s.cloudHTTP, "/api/v1/gateways", s.token, fmt.Appendf(nil, `{"name":%q}`, name))
	if err == nil {
		err = json.Unmarshal(answer, &invited)
	}
	return invited.Token, err
}

func (s *site) launchGateway(cloud string) (err error) {
	s.gateway, err = s.start([]string{"MQTT_URL=" + s.broker.url(), "BLINKLIST_CLOUD=" + cloud}, s.binary("blinklist-edge"), s.gatewayFlags...)
	return err
}

// startGateway returns once it is ready.
func (s *site) startGateway(cloud string) error {
	if err := s.launchGateway(cloud); err != nil {
		return err
	}
	return s.awaitOK(s.gatewayHTTP, "/readyz")
}

func query[T any](s *site, sql string) ([]T, error) {
	request, err := json.Marshal(map[string]string{"sql": sql})
	if err != nil {
		return nil, err
	}
	answer, err := s.call(s.cloudHTTP, "/api/v1/query", s.token, request)
	if err != nil {
		return nil, err
	}
	return parseLines[T](answer)
}

// hasCounted says whether the rows that the cloud has, of a view and its condition, count that many messages.
func (s *site) hasCounted(from string, messages int) error {
	rows, err := query[stats](s, "SELECT SUM(n) AS n FROM "+from)
	if err != nil {
		return err
	}
	return reached(counted(rows), messages)
}

// agent judges the site by those views, each of which must hold the job's result.
func (s *site) agent(views ...string) *agent {
	each := func(do func(view string) error) error {
		for _, view := range views {
			if err := do(view); err != nil {
				return fmt.Errorf("view %s: %w", view, err)
			}
		}
		return nil
	}
	return &agent{
		process: s.gateway, broker: s.broker,
		linkBytes: func() (float64, error) { return float64(s.link.bytes.Load()), nil },
		finished: func(load *traffic) error {
			return each(func(view string) error {
				return s.hasCounted(view+" WHERE device <> '"+closingDevice+"'", load.count())
			})
		},
		check: func(load *traffic) error {
			return each(func(view string) error {
				rows, err := query[stats](s, "SELECT * FROM "+view)
				if err != nil {
					return err
				}
				return load.check(rows)
			})
		},
	}
}

func startBlinklist(gatewayFlags ...string) starter {
	return func(t *trial, w workload) (*agent, error) {
		s, err := t.startSite(fleetJob(w), "", gatewayFlags...)
		if err != nil {
			return nil, err
		}
		return s.agent("stats"), nil
	}
}
