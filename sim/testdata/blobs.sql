CREATE TABLE blobs (
  ts TIMESTAMP(3), body STRING, WATERMARK FOR ts AS ts - INTERVAL '5' SECOND
) WITH ('connector' = 'mqtt', 'url' = '${MQTT_URL}', 'topic' = 'blobs/#', 'format' = 'json');

CREATE MATERIALIZED VIEW bodies AS
SELECT window_start, body, COUNT(*) AS n FROM TABLE(TUMBLE(TABLE blobs, DESCRIPTOR(ts), INTERVAL '1' MINUTE))
GROUP BY window_start, window_end, body;
