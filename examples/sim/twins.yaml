version: 1
about: The twins of three sites link to each other, while links and power fail, their state moves and the cloud's partitions grow.
duration: 20m
partitions: 2
sql: |
  CREATE TABLE readings (
    device STRING, ts TIMESTAMP(3), v INT, state STRING, peer STRING, gateway STRING METADATA,
    WATERMARK FOR ts AS ts - INTERVAL '5' SECOND
  ) WITH ('connector' = 'mqtt', 'url' = '${MQTT_URL}', 'topic' = 'in/+', 'format' = 'json', 'gateway.key' = 'gateway');

  -- The simulator's own kind of twin. Its latest reading sets its peer, its parents, its place and its group, and after a
  -- fault it lasts for the last argument's milliseconds.
  CREATE FUNCTION twin AS 'sim_twin@1' LANGUAGE GO;

  CREATE MATERIALIZED VIEW twins AS
  SELECT * FROM TABLE(twin(TABLE readings PARTITION BY gateway, device, DESCRIPTOR(ts), v, state, peer, 8000));

  CREATE MATERIALIZED VIEW links AS
  SELECT kind, COUNT(*) AS n, MAX(`result`.reach) AS farthest FROM twins CROSS JOIN UNNEST(links) AS l GROUP BY kind;
gateways:
  - name: site
    count: 3
    data:
      - topic: in/<device>
        devices: 10
        every: 10s
        until: 18m
        payload: '{"device":"<device>","ts":<millis>,"v":<int 0 999>,"state":"<pick run run run idle fault>","peer":"site-<int 1 3>/d<int 1 10>"}'
        late: {share: 5%, by: 30s}
faults:
  - {at: 2m, for: 17m, on: site-1, do: partition}
  - {at: 5m, on: site-1, do: power-cut}
  - {at: 4m, on: site-2, do: move-cut, to: rows}
  - {at: 17m30s, on: site-2, do: move-cut, to: partials}
  - {at: 3m, every: 7m, on: site-3, do: crash, step: 3}
  - {at: 9m, do: grow, to: 4}
  - {at: 6m, every: 6m, on: cloud, do: crash, step: 2}
