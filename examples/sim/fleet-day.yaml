version: 1
about: A day of 200 gateways that sync each minute, with a restart of the cloud and an outage of one carrier.
job: engines.sql
duration: 1d
gateways:
  - name: north
    count: 150
    link: lte
    settings: {keepalive: 90s}
    data: &engine
      - topic: engines/<device>
        every: 1m
        payload: '{"engine":"<device>","ts":<millis>,"celsius":<walk 60 100>,"rpm":<int 600 900>}'
  - name: south
    count: 50
    link: lte
    settings: {keepalive: 90s}
    data: *engine
faults:
  - {at: 6h, for: 2m, on: cloud, do: crash}
  - {at: 14h, for: 30m, on: south, do: partition}
