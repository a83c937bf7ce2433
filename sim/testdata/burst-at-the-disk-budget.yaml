about: Offline and nearly full, the gateway gets a broker's whole queue at once. What it holds in memory must still fit.
duration: 20m
job: blobs.sql
gateways:
  - name: a-1
    settings: {disk: 4MiB, offload: raw}
    data:
      - topic: blobs/one
        every: 700ms
        payload: '{"ts":<millis>,"body":"<noise 4500>"}'
faults:
  - {do: partition}
  - {at: 1m, every: 3m, for: 170s, do: broker-down}
