package field

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/connectors/json"
	"github.com/blinklist/blinklist/internal/codec"
	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/internal/mqtttest"
	"github.com/blinklist/blinklist/offload"
)

func TestHeavyViewsGiveTheSameSideBySide(t *testing.T) {
	job := readings
	for i := range 4 {
		job += fmt.Sprintf("CREATE MATERIALIZED VIEW v%d AS SELECT device, COUNT(*) AS n, SUM(12 / (v - %d)) AS s FROM readings GROUP BY device;", i, i)
	}
	simulate(t, job, func(t *testing.T, f *fleet) {
		g := f.prepare("north")
		g.settings.Offload = offload.Partials.String()
		g.stepCost.Store(int64(time.Millisecond))
		g.start()
		for range 10 {
			var burst []mqtttest.Message
			for v := range 4 {
				burst = append(burst, reading("d", f.now(), v))
			}
			g.broker.Publish(burst...)
			f.pass(time.Second)
		}
		for i, sum := range []int{220, 60, -60, -220} {
			f.await(fmt.Sprintf("SELECT n, s FROM v%d", i), fmt.Sprint("40,", sum))
		}
		if n := strings.Count(g.rejects(), "by zero"); n != 40 {
			t.Errorf("%d divisions by zero are reported, want 40", n)
		}
	})
}

func TestViewsOfOneTableShareOneDecode(t *testing.T) {
	simulate(t, countAndSum+again, func(t *testing.T, f *fleet) {
		g, decoded := f.prepare("north"), new(atomic.Int64)
		format := codec.Of(json.Format())
		format.NewDecoder = func(fields []column.Field, options connectors.Options) (codec.Decoder, error) {
			decoder, err := codec.Of(json.Format()).NewDecoder(fields, options)
			return countingDecoder{decoder, decoded}, err
		}
		g.formats = []connectors.Format{format}
		g.start()
		g.measure(1, 2, 3)
		f.await(totals, "3,6")
		f.await("SELECT SUM(n) FROM again", "3")
		if n := decoded.Load(); n != 3 {
			t.Errorf("three messages were decoded %d times", n)
		}
	})
}

type countingDecoder struct {
	codec.Decoder
	count *atomic.Int64
}

func (d countingDecoder) Decode(payload []byte, into []*column.Vector, badValue func(string)) (int, error) {
	d.count.Add(1)
	return d.Decoder.Decode(payload, into, badValue)
}
