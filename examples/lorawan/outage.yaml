version: 1
about: Uplinks are decoded by a plug-in through a power cut and an outage. Build lpp.wasm first, as ./run does.
duration: 20m
sql: |
  CREATE FUNCTION lpp(frame BYTES, port INT) RETURNS ARRAY<ROW<quantity STRING, reading DOUBLE>>
  AS 'uplink@1' LANGUAGE WASM WITH ('wasm.module' = 'lpp.wasm');

  CREATE TABLE uplinks (received_at TIMESTAMP(3), uplink_message ROW<f_port INT, frm_payload STRING>)
  WITH ('connector' = 'mqtt', 'url' = '${MQTT_URL}', 'topic' = 'v3/+/devices/+/up', 'format' = 'json');

  CREATE MATERIALIZED VIEW quantities AS
  SELECT quantity, COUNT(*) AS n, MAX(reading) AS most
  FROM uplinks, LATERAL TABLE(lpp(uplink_message.frm_payload, uplink_message.f_port))
  GROUP BY quantity;
gateways:
  - name: farm
    data:
      - {file: uplinks.jsonl, topic: v3/farm/devices/any/up, every: 2m}
faults:
  - {at: 1m, for: 10m, do: partition}
  - {at: 5m, for: 30s, do: power-cut}
