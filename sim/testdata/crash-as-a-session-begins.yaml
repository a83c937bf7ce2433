about: The broker has lost its session, and the gateway crashes before it has stored that. The gap must still be reported.
duration: 3m
job: blobs.sql
gateways:
  - name: g
    count: 8
    data:
      - {topic: blobs/one, every: 1s, payload: '{"ts":<millis>,"body":"a"}'}
faults:
  - {at: 50s, for: 15s, do: broker-down}
  - {at: 55s, do: broker-forgets}
  - {at: 1m, on: g-1, do: crash, step: 1, in: journal}
  - {at: 1m, on: g-2, do: crash, step: 2, in: journal}
  - {at: 1m, on: g-3, do: crash, step: 3, in: journal}
  - {at: 1m, on: g-4, do: crash, step: 4, in: journal}
  - {at: 1m, on: g-5, do: crash, step: 5, in: journal}
  - {at: 1m, on: g-6, do: crash, step: 6, in: journal}
  - {at: 1m, on: g-7, do: crash, step: 7, in: journal}
  - {at: 1m, on: g-8, do: crash, step: 8, in: journal}
