package field

import (
	"io"
	"os"
	"testing"

	"github.com/blinklist/blinklist/internal/mqtttest"
	"github.com/blinklist/blinklist/internal/sql"
)

func TestADescriptorSetTravelsWithItsJobToEveryCut(t *testing.T) {
	job, err := sql.EmbedFiles("job.sql", `
CREATE TABLE t (s32 INT, state STRING) WITH ('connector' = 'mqtt', 'url' = '${MQTT_URL}', 'topic' = 'in', 'format' = 'protobuf',
  'protobuf.descriptor-set-file' = '../../connectors/protobuf/testdata/kinds.desc', 'protobuf.message-class-name' = 'plant.Reading');
CREATE MATERIALIZED VIEW states AS SELECT state, SUM(s32) AS total FROM t GROUP BY state;`,
		func(path string) (io.ReadCloser, error) { return os.Open(path) })
	if err != nil {
		t.Fatal(err)
	}
	simulate(t, job, func(t *testing.T, f *fleet) {
		for _, cut := range cuts {
			g := f.joinAt(cut, cut)
			for _, payload := range []string{"\x38\x03\x80\x01\x01", "\x38\x0a", "\x38"} { // -2 and ON; 5; cut short
				g.broker.Publish(mqtttest.Message{Topic: "in", Payload: []byte(payload)})
			}
		}
		f.settle("SELECT state, total FROM states ORDER BY 1", "OFF,15; ON,-6")
		f.expect("SELECT rejects FROM _gateways", "1; 1; 1")
	})
}
