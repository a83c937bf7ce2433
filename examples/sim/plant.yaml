version: 1
about: Three lines of a plant have a bad shift. One loses its Wi-Fi, one its power and its SD card, and one is offloaded.
job: engines.sql
duration: 8h
gateways:
  - name: line
    count: 3
    link: plant-wifi
    data:
      - topic: engines/<device>
        devices: 10
        every: 10s
        payload: '{"engine":"<device>","ts":<millis>,"celsius":<walk 60 100>,"rpm":<int 600 900>}'
        late: {share: 1%, by: 10m}
        garbled: 0.1%
faults:
  - {at: 30m, for: 1h, on: line-1, do: flap, period: 5m}
  - {at: 2h, for: 1h, on: line-1, do: degrade, link: {udp: blocked}}
  - {at: 4h, for: 90m, on: line-1, do: partition, direction: down}
  - {at: 1h, every: 50m, for: 2m, on: line-2, do: power-cut, step: 3, in: journal}
  - {at: 3h, for: 20m, on: line-2, do: disk-full}
  - {at: 2h, on: line-3, do: move-cut, to: raw}
  - {at: 4h, on: line-3, do: move-cut, to: auto}
  - {at: 5h, for: 30s, on: line-3, do: redeliver}
  - {at: 6h, for: 5m, on: cloud, do: crash, step: 2, in: intake}
