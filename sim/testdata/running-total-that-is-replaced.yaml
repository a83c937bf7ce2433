version: 1
about: A new view's running total starts anew, and its later rows are complete all the same.
seed: 1
duration: 4m
sql: |
  CREATE TABLE readings (ts TIMESTAMP(3), seq BIGINT, WATERMARK FOR ts AS ts - INTERVAL '1' SECOND)
  WITH ('connector' = 'mqtt', 'url' = '${MQTT_URL}', 'topic' = 'in/#', 'format' = 'json');
  CREATE MATERIALIZED VIEW totals AS SELECT ts, SUM(seq) OVER (ORDER BY ts) AS total FROM readings;
  CREATE MATERIALIZED VIEW tens AS SELECT COUNT(*) AS n
  FROM TUMBLE(TABLE readings, DESCRIPTOR(ts), INTERVAL '10' SECOND) GROUP BY window_start, window_end;
gateways:
  - name: a
    link: lte
    data:
      - {topic: in/<device>, devices: 1, every: 2s, payload: '{"ts":<millis>,"seq":<count>}'}
changes:
  - at: 2m30s
    do: apply
    sql: |
      CREATE TABLE readings (ts TIMESTAMP(3), seq BIGINT, WATERMARK FOR ts AS ts - INTERVAL '1' SECOND)
      WITH ('connector' = 'mqtt', 'url' = '${MQTT_URL}', 'topic' = 'in/#', 'format' = 'json');
      CREATE MATERIALIZED VIEW totals AS SELECT ts, SUM(seq * 2) OVER (ORDER BY ts) AS total FROM readings;
      CREATE MATERIALIZED VIEW tens AS SELECT COUNT(*) AS n
      FROM TUMBLE(TABLE readings, DESCRIPTOR(ts), INTERVAL '10' SECOND) GROUP BY window_start, window_end;
