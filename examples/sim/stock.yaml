version: 1
about: A ledger takes orders from three sites, through an outage, crashes, a new version of its function and more partitions.
job: stock.sql
duration: 30m
partitions: 2

gateways:
  - name: depot
    count: 2
    link: lte
    data: &orders
      - topic: orders/one
        every: 2s
        payload: >-
          {"item":"<pick nut bolt gear>","source":"<pick outside outside a b c d>","target":"<pick outside a b c d>",
          "amount":<int 0 20>,"serial":<int 1 999999999999>}
      - {topic: counts/one, every: 7s, payload: '{"item":"<pick nut bolt gear>","serial":<count>}'}
  - {name: ship, link: satellite, data: *orders}

faults:
  - {at: 4m, for: 18m, on: ship, do: partition}
  - {at: 8m, for: 20s, on: ship, do: power-cut, step: 2, in: journal}
  - {at: 6m, every: 7m, for: 10s, on: cloud, do: crash, step: 2, in: state}
  - {at: 16m, do: grow, to: 8}

changes:
  - {at: 10m, do: apply, job: stock-2.sql}
