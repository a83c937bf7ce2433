version: 1
about: A gateway that has just booted has its time from one slow message, and its watermark stays behind that.
seed: 2
duration: 1m
sql: |
  SET 'sync.interval' = '200 ms';
  CREATE TABLE readings (ts TIMESTAMP(3), seq BIGINT, WATERMARK FOR ts AS ts - INTERVAL '5' SECOND)
  WITH ('connector' = 'mqtt', 'url' = '${MQTT_URL}', 'topic' = 'in/#', 'format' = 'json');
  CREATE MATERIALIZED VIEW seconds AS SELECT window_start, COUNT(*) AS n
  FROM TUMBLE(TABLE readings, DESCRIPTOR(ts), INTERVAL '1' SECOND) GROUP BY window_start, window_end;
gateways:
  - name: a
    link: nb-iot
    data:
      - {topic: in/<device>, devices: 1, every: 127ms, payload: '{"ts":<millis>,"seq":<count>}'}
faults:
  - {at: 30s, on: a, do: power-cut, for: 1s}
changes:
  - at: 30.5s
    do: apply
    sql: |
      SET 'sync.interval' = '200 ms';
      CREATE TABLE readings (ts TIMESTAMP(3), seq BIGINT, WATERMARK FOR ts AS ts - INTERVAL '5' SECOND)
      WITH ('connector' = 'mqtt', 'url' = '${MQTT_URL}', 'topic' = 'in/#', 'format' = 'json');
      CREATE MATERIALIZED VIEW seconds AS SELECT window_start, COUNT(*) AS n
      FROM TUMBLE(TABLE readings, DESCRIPTOR(ts), INTERVAL '1' SECOND) WHERE seq > 1 GROUP BY window_start, window_end;
