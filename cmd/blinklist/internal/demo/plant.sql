SET 'sync.interval' = '1 s';
SET 'table.exec.source.idle-timeout' = '1 s';
SET 'retention' = '1 h';
SET 'view.ttl' = '1 h';

CREATE TABLE readings (
  sensor STRING, ts TIMESTAMP(3), celsius DOUBLE,
  site STRING METADATA FROM 'gateway',
  WATERMARK FOR ts AS ts - INTERVAL '0.2' SECOND
) WITH ('connector' = 'mqtt', 'url' = '${MQTT_URL}', 'topic' = 'plant/${SITE}/#', 'format' = 'json');

-- Each gateway aggregates its own readings, and the cloud merges them.
CREATE MATERIALIZED VIEW temperature AS
SELECT window_start, COUNT(*) AS readings, ROUND(AVG(celsius), 2) AS mean, MAX(celsius) AS peak
FROM TABLE(TUMBLE(TABLE readings, DESCRIPTOR(ts), INTERVAL '2' SECOND))
GROUP BY window_start, window_end;

CREATE MATERIALIZED VIEW temperature_by_site AS
SELECT site, window_start, ROUND(AVG(celsius), 2) AS mean, MAX(celsius) AS peak
FROM TABLE(TUMBLE(TABLE readings, DESCRIPTOR(ts), INTERVAL '2' SECOND))
GROUP BY site, window_start, window_end;

CREATE MATERIALIZED VIEW totals_by_sensor AS
SELECT sensor, MAX(celsius) AS peak, COUNT(*) AS readings, MAX(ts) AS last_seen
FROM readings GROUP BY sensor;

-- An alert goes to the gateway's own broker, link or no link.
CREATE TABLE too_hot (sensor STRING, ts TIMESTAMP(3), celsius DOUBLE)
WITH ('connector' = 'mqtt', 'url' = '${MQTT_URL}', 'topic' = 'alerts/${SITE}', 'format' = 'json');

INSERT INTO too_hot SELECT sensor, ts, celsius FROM readings WHERE celsius > 37;

-- The cloud writes this one.
CREATE TABLE archive (sensor STRING, ts TIMESTAMP(3), celsius DOUBLE)
WITH ('connector' = 'filesystem', 'path' = '${ARCHIVE}', 'sink.rolling-policy.rollover-interval' = '10 s');

INSERT INTO archive SELECT sensor, ts, celsius FROM readings WHERE celsius > 37;
