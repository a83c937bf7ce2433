version: 1
about: Four meter cabinets on NB-IoT have 500 kB a day each. Two keep the default keepalive, and run out.
job: engines.sql
duration: 2d
gateways:
  - name: default
    count: 2
    link: nb-iot
    settings: {link: 500kB, sync-interval: 30m}
    data: &meter
      - topic: engines/<device>
        devices: 5
        every: 5m
        payload: '{"engine":"<device>","ts":<millis>,"celsius":<walk 10 40>,"rpm":0}'
  - name: tuned
    count: 2
    link: nb-iot
    settings: {link: 500kB, sync-interval: 30m, keepalive: 30m}
    data: *meter
