SET 'sync.interval' = '1 min';

CREATE TABLE engines (
  engine STRING, ts TIMESTAMP(3), celsius DOUBLE, rpm INT,
  gateway STRING METADATA,
  WATERMARK FOR ts AS ts - INTERVAL '5' SECOND
) WITH ('connector' = 'mqtt', 'url' = '${MQTT_URL}', 'topic' = 'engines/+', 'format' = 'json');

-- A row waits only for its own gateway.
CREATE MATERIALIZED VIEW hourly AS
SELECT gateway, engine, window_start, COUNT(*) AS n, ROUND(AVG(celsius), 1) AS mean, MAX(rpm) AS top_rpm
FROM TABLE(TUMBLE(TABLE engines, DESCRIPTOR(ts), INTERVAL '1' HOUR))
GROUP BY gateway, engine, window_start, window_end;

-- A row waits for the whole fleet, and names the gateways that it lacks.
CREATE MATERIALIZED VIEW fleet AS
SELECT window_start, COUNT(*) AS n, MAX(celsius) AS hottest
FROM TABLE(TUMBLE(TABLE engines, DESCRIPTOR(ts), INTERVAL '1' HOUR))
GROUP BY window_start, window_end;

-- Raised on site, with or without a link.
CREATE TABLE too_hot (engine STRING, ts TIMESTAMP(3), celsius DOUBLE)
WITH ('connector' = 'mqtt', 'url' = '${MQTT_URL}', 'topic' = 'alerts/too-hot', 'format' = 'json');

INSERT INTO too_hot SELECT engine, ts, celsius FROM engines WHERE celsius > 99.5;
