package demo

import (
	"fmt"
	"net/url"
	"strconv"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/blinklist/blinklist/cloud"
	"github.com/blinklist/blinklist/internal/browsertest"
	"github.com/blinklist/blinklist/internal/outgoing"
)

const (
	// markup has no space, dot or slash, so that it can be a topic's level.
	markup     = `<img>'"&amp;<script>alert(1)<u>`
	bigInteger = "9007199254740993"
	bigDecimal = "123456789012345678901234567890.12345670"
)

var metersJob = fmt.Sprintf(`-- %[1]s
CREATE TABLE meters (
  device STRING, ts TIMESTAMP(3), pulses BIGINT, credit DECIMAL(38, 8), topic STRING METADATA, WATERMARK FOR ts AS ts
) WITH ('connector' = 'mqtt', 'url' = '${MQTT_URL}', 'topic' = 'meters/${SITE}/#', 'format' = 'json');
SET 'sync.interval' = '100 ms';
CREATE MATERIALIZED VIEW %[2]s AS
SELECT device, window_start, MAX(pulses) AS %[2]s, MAX(credit) AS credit
FROM TABLE(TUMBLE(TABLE meters, DESCRIPTOR(ts), INTERVAL '1' HOUR)) GROUP BY device, window_start, window_end;
CREATE MATERIALIZED VIEW by_topic AS SELECT topic, MAX(pulses) AS pulses FROM meters GROUP BY topic;
`, markup, "`"+markup+"`")

func (s scene) usersValues(t *testing.T) {
	_, err := s.Cloud.Invite(t.Context(), cloud.Invitation{Name: "newcomer", Labels: map[string]string{"note": markup}})
	must(t, err)
	_, err = s.Cloud.ApplyJob(t.Context(), "meters.sql", metersJob)
	must(t, err)
	p := s.Open(t, s.signedInURL(), "status of 400")
	shows := func(selector string, texts ...string) {
		t.Helper()
		p.Sees(selector, append(texts, markup)...)
		if browsertest.Eval[bool](p, `!!document.querySelector("body :is(img:not(.logo img), script, u)")`) {
			t.Errorf("%s has become elements in %s", markup, selector)
		}
	}
	shows(".grid tr", "newcomer", "Invited")
	p.Go("#/fleet/newcomer")
	shows(".tag")
	p.Go("#/jobs/meters")
	shows(".step")
	shows(".source")
	p.Go("#/jobs")
	shows("tr", "meters")
	for _, section := range []string{"fleet", "jobs", "results"} {
		p.Go("#/" + section + "/" + url.PathEscape("no"+markup))
		shows("h1")
		p.Sees(".empty", "There is no such")
	}

	meters, err := publisher(s.BrokerURL, "meters/mill/"+markup)
	must(t, err)
	defer func() { _ = meters.Close() }()
	reading := fmt.Appendf(nil, `{"device":%q,"ts":%d,"pulses":%s,"credit":%s}`, markup, time.Now().UnixMilli(), bigInteger, bigDecimal)
	p.Go("#/results/by_topic")
	// What comes before the gateway has subscribed is lost, and a repeat changes no maximum.
	for began := time.Now(); !browsertest.Eval[bool](p, `!!document.querySelector(".grid td")`); time.Sleep(200 * time.Millisecond) {
		if time.Since(began) > time.Minute {
			t.Fatal("the reading never arrives")
		}
		_, err = meters.Write(t.Context(), outgoing.Bare(uint64(time.Now().UnixNano()), [][]byte{reading, []byte(markup)}))
		must(t, err)
	}
	shows(".bars li", bigInteger)

	p.Click(".side a", markup)
	shows("h1")
	shows("th")
	shows(".legend")
	shows(".grid tr", bigInteger, bigDecimal)
	p.Until(`[...document.querySelectorAll(".grid td.numeric")].every(cell => cell.scrollWidth <= cell.clientWidth)`)
	p.Sees(".chart circle")
	p.Do(chromedp.Focus(chromedp.CSS(".chart")), chromedp.KeyEvent(kb.ArrowLeft))
	shows(".readout", bigInteger)
	p.Type("[type=search]", "'nothing")
	p.Sees(".empty", "No row matches")
	p.Type("[type=search]", markup)
	p.Sees(".lacks", "in the rows that match")
	p.Click(".grid button.number")
	shows("dialog[open]", bigInteger, bigDecimal)

	p.Go("#/rejects")
	shows(".grid td:nth-child(6)")
	shows(".grid td:nth-child(7)")
	p.Click(".grid td", markup)
	shows("dialog[open]", "meters/mill/")
	p.Go("#/fleet/mill")
	p.Sees("tr", "payload", strconv.Quote(markup))
	shows("tr", "meters")

	p.Go("#/sql?q=" + url.QueryEscape("SELECT ARRAY[pulses], topic FROM by_topic"))
	shows(".grid tr", bigInteger)
	shows(".catalog")
	p.Go("#/sql?q=" + url.QueryEscape("SELECT `"+markup+"` FROM by_topic"))
	shows("[role=alert]")
	shows(".editor")
	shows(".history")
}
