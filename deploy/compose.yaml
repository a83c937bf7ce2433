# Three NATS servers and three cloud nodes on one machine. See docs/deploy.md.
name: blinklist

x-confined: &confined
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-nats-environment: &nats-environment
  QUOTED_PASSWORD: '"${NATS_PASSWORD:?set it in deploy/.env}"'
  QUOTED_ROUTE_PASSWORD: '"${ROUTE_PASSWORD:?set it in deploy/.env}"'
  ROUTES: >-
    ["nats://route:${ROUTE_PASSWORD}@nats-0:6222",
    "nats://route:${ROUTE_PASSWORD}@nats-1:6222",
    "nats://route:${ROUTE_PASSWORD}@nats-2:6222"]

x-nats: &nats
  <<: *confined
  image: nats:2.15-alpine
  command: [--config=/etc/nats/nats.conf]
  healthcheck:
    test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8222/healthz"]
    interval: 5s
    start_period: 5m

x-node-environment: &node-environment
  BLINKLIST_TOKEN: ${BLINKLIST_TOKEN:?set it in deploy/.env}
  BLINKLIST_NATS: >-
    nats://blinklist:${NATS_PASSWORD}@nats-0:4222,
    nats://blinklist:${NATS_PASSWORD}@nats-1:4222,
    nats://blinklist:${NATS_PASSWORD}@nats-2:4222

x-node: &node
  <<: *confined
  build: {context: .., dockerfile: deploy/Dockerfile}
  command:
    - cloud
    - --data=/data
    - --listen=:7400
    - --http=0.0.0.0:7401
    - --tls=off # its ports are published on loopback only
    - --partitions=4
    - --nats-monitor=http://nats-0:8222,http://nats-1:8222,http://nats-2:8222
  # What jobs name as ${NAME}.
  env_file: [{path: jobs.env, required: false}]
  depends_on:
    nats-0: {condition: service_healthy}
    nats-1: {condition: service_healthy}
    nats-2: {condition: service_healthy}
  healthcheck:
    test: [CMD, /usr/local/bin/blinklist, cluster, status]
    interval: 10s
    start_period: 5m
  stop_grace_period: 30s

services:
  nats-0:
    <<: *nats
    environment: {<<: *nats-environment, SERVER_NAME: nats-0}
    volumes: ["./nats.conf:/etc/nats/nats.conf:ro", "nats-0:/data"]
  nats-1:
    <<: *nats
    environment: {<<: *nats-environment, SERVER_NAME: nats-1}
    volumes: ["./nats.conf:/etc/nats/nats.conf:ro", "nats-1:/data"]
  nats-2:
    <<: *nats
    environment: {<<: *nats-environment, SERVER_NAME: nats-2}
    volumes: ["./nats.conf:/etc/nats/nats.conf:ro", "nats-2:/data"]

  # Each has a port of its own, so that a gateway can tell them apart. The API is plain HTTP, and stays on loopback.
  node-0:
    <<: *node
    environment: {<<: *node-environment, BLINKLIST_NODE: node-0}
    ports: ["7400:7400/udp", "7400:7400/tcp", "127.0.0.1:7401:7401"]
    volumes: ["node-0:/data"]
  node-1:
    <<: *node
    environment: {<<: *node-environment, BLINKLIST_NODE: node-1}
    ports: ["7410:7400/udp", "7410:7400/tcp", "127.0.0.1:7411:7401"]
    volumes: ["node-1:/data"]
  node-2:
    <<: *node
    environment: {<<: *node-environment, BLINKLIST_NODE: node-2}
    ports: ["7420:7400/udp", "7420:7400/tcp", "127.0.0.1:7421:7401"]
    volumes: ["node-2:/data"]

volumes:
  nats-0:
  nats-1:
  nats-2:
  node-0:
  node-1:
  node-2:
