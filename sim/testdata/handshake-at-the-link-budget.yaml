about: A steady priority view uses up the reserve, on a link so slow that handshakes are repeated. The last must not overrun the budget.
duration: 10m
sql: |
  SET 'sync.interval' = '200 ms';
  CREATE TABLE readings (v INT, ts TIMESTAMP(3), WATERMARK FOR ts AS ts - INTERVAL '1' SECOND)
  WITH ('connector' = 'mqtt', 'url' = '${MQTT_URL}', 'topic' = 'in', 'format' = 'json');
  CREATE MATERIALIZED VIEW every_row AS SELECT ts, v FROM readings;
  CREATE MATERIALIZED VIEW alarms WITH ('priority' = 'true') AS SELECT ts, v FROM readings;
gateways:
  - name: meter
    count: 5
    link: nb-iot
    settings: {link: 500kB}
    data:
      - {topic: in, every: 250ms, payload: '{"ts":<millis>,"v":<int 0 1000>}'}
