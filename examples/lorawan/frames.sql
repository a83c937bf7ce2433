-- Bare Cayenne LPP frames from a fleet's brokers, on topics such as lora/DEVICE/up.

CREATE TABLE frames (
  channel INT, quantity STRING, reading DOUBLE,
  device STRING METADATA FROM 'topic.1', ts AS PROCTIME()
) WITH (
  'connector' = 'mqtt', 'url' = '${MQTT_URL}', 'topic' = 'lora/+/up',
  'format' = 'wasm', 'wasm.module' = 'lpp.wasm', 'wasm.function' = 'frame@1'
);

CREATE MATERIALIZED VIEW hourly AS
SELECT device, channel, quantity, window_start, COUNT(*) AS n, AVG(reading) AS mean
FROM TABLE(TUMBLE(TABLE frames, DESCRIPTOR(ts), INTERVAL '1' HOUR))
GROUP BY device, channel, quantity, window_start, window_end;
