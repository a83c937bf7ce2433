-- The next version of engines.sql: a new column, another `fleet`, and a new view.
SET 'sync.interval' = '1 min';

CREATE TABLE engines (
  engine STRING, ts TIMESTAMP(3), celsius DOUBLE, rpm INT, bar DOUBLE,
  gateway STRING METADATA,
  WATERMARK FOR ts AS ts - INTERVAL '5' SECOND
) WITH ('connector' = 'mqtt', 'url' = '${MQTT_URL}', 'topic' = 'engines/+', 'format' = 'json');

CREATE MATERIALIZED VIEW hourly AS
SELECT gateway, engine, window_start, COUNT(*) AS n, ROUND(AVG(celsius), 1) AS mean, MAX(rpm) AS top_rpm
FROM TABLE(TUMBLE(TABLE engines, DESCRIPTOR(ts), INTERVAL '1' HOUR))
GROUP BY gateway, engine, window_start, window_end;

-- Idling engines no longer count.
CREATE MATERIALIZED VIEW fleet AS
SELECT window_start, COUNT(*) AS n, MAX(celsius) AS hottest
FROM TABLE(TUMBLE(TABLE engines, DESCRIPTOR(ts), INTERVAL '1' HOUR))
WHERE rpm >= 700
GROUP BY window_start, window_end;

-- The devices have always sent the pressure, so the gateways' history has it.
CREATE MATERIALIZED VIEW pressure WITH ('backfill' = 'true') AS
SELECT window_start, MIN(bar) AS lowest
FROM TABLE(TUMBLE(TABLE engines, DESCRIPTOR(ts), INTERVAL '1' HOUR))
GROUP BY window_start, window_end;

CREATE TABLE too_hot (engine STRING, ts TIMESTAMP(3), celsius DOUBLE)
WITH ('connector' = 'mqtt', 'url' = '${MQTT_URL}', 'topic' = 'alerts/too-hot', 'format' = 'json');

INSERT INTO too_hot SELECT engine, ts, celsius FROM engines WHERE celsius > 99.5;
