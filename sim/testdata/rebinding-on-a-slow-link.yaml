about: A NAT rebinds while a slow, lossy link is busy. QUIC's timers must not spin, which would stop simulated time.
duration: 5m
job: blobs.sql
gateways:
  - name: g
    count: 10
    link: {delay: 1s, duplicate: 20%, loss: 10%}
    data:
      - {topic: blobs/one, every: 1s, payload: '{"ts":<millis>,"body":"<noise 2000>"}'}
faults:
  - {every: 7s, do: rebind}
