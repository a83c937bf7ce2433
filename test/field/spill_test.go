package field

import (
	"fmt"
	"net/http/httptest"
	"regexp"
	"strconv"
	"testing"
	"time"
)

func (f *fleet) cloudPage(path string) *httptest.ResponseRecorder {
	request, response := httptest.NewRequestWithContext(f.t.Context(), "GET", "http://127.0.0.1:7401"+path, nil), httptest.NewRecorder()
	request.RemoteAddr = "127.0.0.1:1"
	f.cloud.Handler().ServeHTTP(response, request)
	return response
}

func (f *fleet) cloudMetric(name string) float64 {
	response := f.cloudPage("/metrics")
	match := regexp.MustCompile(`(?m)^blinklist_cloud_` + name + ` (.*)$`).FindStringSubmatch(response.Body.String())
	if match == nil {
		f.t.Fatalf("the metrics are %.300s", response.Body)
	}
	value, err := strconv.ParseFloat(match[1], 64)
	f.must(err)
	return value
}

func TestCloudStateIsLargerThanItsMemory(t *testing.T) {
	const job = "SET 'table.exec.state.ttl' = '1 h';" + readings + answers + "CREATE MATERIALIZED VIEW unanswered AS " + unanswered + `
CREATE MATERIALIZED VIEW sums AS SELECT device, SUM(v) AS total FROM readings GROUP BY device;
CREATE MATERIALIZED VIEW plain AS SELECT device, v FROM readings;
CREATE MATERIALIZED VIEW hops AS SELECT device, window_end, SUM(v) AS total
FROM HOP(TABLE readings, DESCRIPTOR(ts), INTERVAL '1' MINUTE, INTERVAL '2' MINUTE) GROUP BY device, window_end;`
	const totals = `SELECT * FROM (SELECT COUNT(*), SUM(v) FROM unanswered), (SELECT COUNT(*), SUM(total) FROM sums),
(SELECT SUM(v) FROM plain), (SELECT SUM(total) FROM hops WHERE _complete)`
	simulate(t, job, func(t *testing.T, f *fleet) {
		long(t)
		f.stopCloud(false)
		f.stateMemory = 32 << 10
		f.startCloud()
		north, south := f.join("north"), f.join("south")
		south.link(0, 0)
		for i := range 3000 {
			device := fmt.Sprint("device ", i%1500)
			if north.read(device, 1); i%3 == 0 {
				south.answer(device)
				south.read(device, 2)
			}
			if i%100 == 0 {
				f.pass(10 * time.Second)
			}
		}
		f.stopCloud(false)
		f.startCloud()
		south.link(1, 1)
		f.pass(2 * time.Minute) // these queries are too dear to repeat all the while
		f.settle(totals, "2000,2000,1500,5000,5000,10000")
		f.expect("SELECT state_bytes > 10 * 32768 FROM _jobs", "true")
		if resident := f.cloudMetric("resident_state_bytes"); resident > 2*float64(f.stateMemory) {
			t.Errorf("%v bytes of state are in memory", resident)
		}
		f.pass(10 * time.Minute)
		f.stopCloud(true)
		f.startCloud()
		f.await(totals, "2000,2000,1500,5000,5000,10000")
		f.pass(time.Hour)
		f.expect(totals, "2000,2000,0,,5000,10000")
	})
}
