about: A match is appended once the watermark has passed it. The judge once didn't wait for that, as its rows might have been shed.
duration: 20s
sql: |
  CREATE TABLE readings (device STRING, v INT, ts TIMESTAMP(3), WATERMARK FOR ts AS ts - INTERVAL '30' SECOND)
  WITH ('connector' = 'mqtt', 'url' = '${MQTT_URL}', 'topic' = 'in/#', 'format' = 'json');
  CREATE TABLE rises (device STRING, ts TIMESTAMP(3)) WITH ('connector' = 'simulated');
  INSERT INTO rises SELECT device, settled FROM readings MATCH_RECOGNIZE (
    PARTITION BY device ORDER BY ts MEASURES MATCH_ROWTIME() AS settled PATTERN (A B) DEFINE B AS v > A.v);
gateways:
  - name: g
    settings: {when-full: shed}
    data:
      - {topic: in/<device>, every: 1s, payload: '{"device":"<device>","ts":<millis>,"v":<count>}'}
