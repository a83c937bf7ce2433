about: A join's timer waits for the longest gap of INCREASE, here 100 minutes. The judge once wanted it sooner.
duration: 20s
sql: |
  CREATE TABLE readings (device STRING, v INT, ts TIMESTAMP(3), WATERMARK FOR ts AS ts)
  WITH ('connector' = 'mqtt', 'url' = '${MQTT_URL}', 'topic' = 'in/#', 'format' = 'json');
  CREATE VIEW mixed AS SELECT device, ts FROM readings UNION ALL
  SELECT device, window_time FROM INCREASE(TABLE readings PARTITION BY device, DESCRIPTOR(ts), v, INTERVAL '1' MINUTE);
  CREATE MATERIALIZED VIEW alone AS SELECT a.device, COUNT(*) AS n FROM mixed a LEFT JOIN readings b
  ON a.device = b.device AND b.v < 0 AND b.ts BETWEEN a.ts AND a.ts + INTERVAL '5' SECOND GROUP BY a.device;
gateways:
  - name: g
    data:
      - {topic: in/<device>, devices: 2, every: 1s, payload: '{"device":"<device>","ts":<millis>,"v":<count>}'}
