-- Cayenne LPP frames, as The Things Stack wraps them: base64 in JSON, with a port. examples/lorawan/run builds and runs it.

CREATE FUNCTION lpp(frame BYTES, port INT) RETURNS ARRAY<ROW<channel INT, quantity STRING, reading DOUBLE>>
AS 'uplink@1' LANGUAGE WASM WITH ('wasm.module' = 'lpp.wasm');

CREATE TABLE uplinks (
  end_device_ids ROW<device_id STRING>, received_at TIMESTAMP(3), uplink_message ROW<f_port INT, frm_payload STRING>
) WITH ('connector' = 'filesystem', 'path' = 'examples/lorawan/uplinks.jsonl', 'format' = 'json');

SELECT end_device_ids.device_id AS device, received_at, channel, quantity, reading
FROM uplinks, LATERAL TABLE(lpp(uplink_message.frm_payload, uplink_message.f_port));
