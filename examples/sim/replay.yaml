version: 1
about: A CSV export is replayed at its own times, through an outage. Put in your own job and file.
sql: |
  CREATE TABLE readings (
    device STRING, ts TIMESTAMP(3), temperature DOUBLE,
    WATERMARK FOR ts AS ts - INTERVAL '1' SECOND
  ) WITH ('connector' = 'mqtt', 'url' = '${MQTT_URL}', 'topic' = 'sensors/+', 'format' = 'csv');

  CREATE MATERIALIZED VIEW hourly AS
  SELECT device, window_start, COUNT(*) AS n, AVG(temperature) AS mean
  FROM TABLE(TUMBLE(TABLE readings, DESCRIPTOR(ts), INTERVAL '1' HOUR))
  GROUP BY device, window_start, window_end;
gateways:
  - name: cellar
    data:
      - {file: ../readings.csv, topic: sensors/<field device>}
faults:
  - {at: 10m, for: 40m, do: partition}
