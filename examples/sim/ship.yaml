version: 1
about: A ship is offline for a week, and loses power on the way. Every reading arrives when it is back.
job: engines.sql
duration: 8d
gateways:
  - name: ship
    link: satellite
    settings: {disk: 16MiB, link: 2MB, sync-interval: 15m, keepalive: 2m}
    data:
      - topic: engines/<device>
        devices: 4
        every: 30s
        payload: '{"engine":"<device>","ts":<millis>,"celsius":<walk 60 100>,"rpm":<int 600 900>}'
faults:
  - {at: 12h, for: 7d, do: partition}
  - {at: 3d, for: 10m, do: power-cut}
  - {at: 3d, do: clock-step, by: -56y}   # it has no clock battery
