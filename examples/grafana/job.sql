-- Messages such as {"site": "mill", "ts": 1767225600000, "temperature": 21.5} on sensors/<device>.
CREATE TABLE readings (
  site STRING, ts TIMESTAMP(3), temperature DOUBLE,
  WATERMARK FOR ts AS ts - INTERVAL '2' SECOND
) WITH ('connector' = 'mqtt', 'url' = '${MQTT_URL}', 'topic' = 'sensors/#', 'format' = 'json');

-- With a key, a minute's row is written early and replaced as more comes. The cloud fills _complete.
CREATE TABLE minutes (
  minute_start TIMESTAMP(3), site STRING, readings BIGINT, mean DOUBLE, _complete BOOLEAN,
  PRIMARY KEY (minute_start, site) NOT ENFORCED
) WITH (
  'connector' = 'jdbc', 'url' = '${DATABASE_URL}', 'table-name' = 'minutes',
  'username' = '${DATABASE_USER}', 'password' = '${DATABASE_PASSWORD}'
);

INSERT INTO minutes
SELECT window_start, site, COUNT(*), AVG(temperature)
FROM TUMBLE(TABLE readings, DESCRIPTOR(ts), INTERVAL '1' MINUTE)
GROUP BY window_start, window_end, site;
