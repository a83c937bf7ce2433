package system

import (
	"fmt"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/blinklist/blinklist/internal/mqtttest"
)

const kafkaJoinJob = `SET 'sync.interval' = '100 ms';
CREATE TABLE orders (machine STRING, ts TIMESTAMP(3), parts BIGINT, WATERMARK FOR ts AS ts)
WITH ('connector' = 'kafka', 'properties.bootstrap.servers' = '%s', 'topic' = 'orders', 'value.format' = 'json', 'value.json.timestamp-unit' = 'ms');
CREATE TABLE readings (machine STRING, ts TIMESTAMP(3), heat BIGINT, WATERMARK FOR ts AS ts)
WITH ('connector' = 'mqtt', 'url' = '${MQTT_URL}', 'topic' = 'in', 'format' = 'json');
CREATE MATERIALIZED VIEW joined AS
SELECT o.parts, r.heat FROM orders o JOIN readings r ON r.machine = o.machine AND r.ts BETWEEN o.ts AND o.ts + INTERVAL '1' SECOND;`

func TestKafkaTableJoinsGatewayDataThroughKills(t *testing.T) {
	t.Parallel()
	const rounds, ordersPerRound = 3, 300
	k, broker := startKafka(t), mqtttest.Mosquitto(t)
	must(t, k.CreateTopic("orders", 3, nil))
	c := startCloud(t, "--job", write(t, "job.sql", fmt.Sprintf(kafkaJoinJob, k.address)))
	c.join("north", broker, "blinklist-edge")
	producer, began, sent := k.client(t, kgo.DefaultProduceTopic("orders")), time.Now().Add(-time.Minute).UnixMilli(), int64(0)
	// Each order has a machine of its own, and one reading.
	send := func() {
		var orders []*kgo.Record
		var readings []mqtttest.Message
		for range ordersPerRound {
			sent++
			orders = append(orders, &kgo.Record{Key: fmt.Append(nil, sent), Value: fmt.Appendf(nil, `{"machine":"m%d","ts":%d,"parts":%[1]d}`, sent, began+sent)})
			readings = append(readings, mqtttest.Message{Topic: "in", Payload: fmt.Appendf(nil, `{"machine":"m%d","ts":%d,"heat":2}`, sent, began+sent+500)})
		}
		broker.Publish(t, readings...)
		must(t, producer.ProduceSync(t.Context(), orders...).FirstErr())
	}
	settle := func() {
		t.Helper()
		c.awaitRow("SELECT COUNT(*) AS n, SUM(parts) AS parts, SUM(heat) AS heat FROM joined", fmt.Sprintf(`{"n":%d,"parts":%d,"heat":%d}`, sent, sent*(sent+1)/2, 2*sent))
		c.awaitRow("SELECT messages, problem FROM _sources", fmt.Sprintf(`{"messages":%d,"problem":null}`, sent))
	}
	for range rounds {
		send()
		c.kill()
		send()
		c.start(t)
		settle()
	}

	// What retention takes while the cloud is away is reported.
	c.kill()
	must(t, producer.ProduceSync(t.Context(), kgo.StringRecord("{}")).FirstErr())
	for _, p := range k.PartitionInfos("orders") {
		must(t, k.DeleteRecords("orders", p.Partition, p.HighWatermark))
	}
	c.start(t)
	c.awaitRow("SELECT kind, reason LIKE '%deleted before they were read%' AS told FROM _rejects", `{"kind":"gap","told":true}`)
	settle()
}
