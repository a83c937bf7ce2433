version: 1
about: A new version is tried, rolled back and rolled out again, while one of three ships is offline throughout.
job: engines.sql
duration: 5h
gateways:
  - name: canary
    labels: {ring: canary}
    link: satellite
    data: &engines
      - topic: engines/<device>
        devices: 4
        every: 30s
        payload: '{"engine":"<device>","ts":<millis>,"celsius":<walk 60 100>,"rpm":<int 600 900>,"bar":<walk 3 5>}'
  - {name: ship, count: 2, link: satellite, data: *engines}
faults:
  - {at: 50m, for: 3h30m, on: ship-2, do: partition}
  - {at: 2h30m, for: 1m, on: cloud, do: crash, step: 2, in: catalog}
changes:
  - {at: 1h10m, do: apply, job: engines-2.sql, stages: [ring=canary], soak: manual}
  - {at: 1h40m, do: rollback}
  - {at: 2h30m, do: apply, job: engines-2.sql, stages: [ring=canary, 100%], soak: 20m}
