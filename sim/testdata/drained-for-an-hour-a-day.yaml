about: Keepalives use up the link budget within the hour, so the backlog is empty only briefly each day. The verdict must see that.
seed: 40598
duration: 12m34s
sql: |
  SET 'sync.interval' = '200 ms';
  SET 'table.exec.source.idle-timeout' = '1 min';
  CREATE TABLE readings (
    device STRING, ts TIMESTAMP(3), seq BIGINT, v INT, x DOUBLE, state STRING,
    gateway STRING METADATA, site STRING METADATA FROM 'label.site',
    band AS CASE WHEN v < 100 THEN 'low' WHEN v < 900 THEN 'middle' ELSE 'high' END,
    WATERMARK FOR ts AS ts - INTERVAL '2' SECOND
  ) WITH ('connector' = 'mqtt', 'url' = '${MQTT_URL}', 'topic' = 'in/#', 'format' = 'json');

  CREATE MATERIALIZED VIEW view1 WITH ('offload' = 'raw') AS
  SELECT site, window_start, window_end, COUNT(*) AS n, SUM(v) AS total
  FROM TABLE(TUMBLE(TABLE readings, DESCRIPTOR(ts), INTERVAL '300' SECOND))
  GROUP BY site, window_start, window_end;
gateways:
  - name: a
    labels: {site: south}
    link: {like: lte, udp: blocked}
    settings: {memory: 16MiB, keepalive: 5s, offload: partials, link: 500kB}
    data:
      - topic: in/a/<device>
        devices: 5
        every: 3.443s
        payload: '{"device":"<device>","ts":<millis>,"seq":<count>,"v":<int -50 1000>,"x":<pick 0.25 17.5 null>,"state":"<pick idle run fault>"}'
        late: {share: 5%, by: 9m11s}
  - name: b
    labels: {site: north}
    link: lte
    settings: {offload: partials}
    data:
      - topic: in/a/<device>
        devices: 5
        every: 17.488s
        payload: '{"device":"<device>","ts":<millis>,"seq":<count>,"v":<int -50 1000>,"x":<walk 0 100>,"state":"<pick idle run fault>"}'
        repeated: 2%
faults:
  - {at: 951ms, on: cloud, do: crash, for: 9.807s, step: 9, in: state}
  - {at: 2m49.935s, on: a, do: redeliver, for: 47.709s}
