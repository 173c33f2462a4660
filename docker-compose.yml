# `docker compose up` runs NATS, a coordinator and the simulated banks. The inspector is at http://127.0.0.1:8080;
# its password is the token below.
#
# `docker compose up cluster-banks` runs the cluster profile in their place: three NATS servers and two coordinators,
# with the inspector at http://127.0.0.1:8081.
name: sagajet

x-nats: &nats
  image: nats:2.15-alpine
  restart: unless-stopped

x-sagajet: &sagajet
  build: .
  restart: unless-stopped

x-coordinator: &coordinator
  <<: *sagajet
  volumes: ["./internal/testkit/bank/transfer.yaml:/sagas/transfer.yaml:ro"]
  healthcheck:
    test: [CMD, wget, -q, --spider, "http://127.0.0.1:8080/readyz"]
    interval: 2s
    retries: 30

x-settings: &settings
  SAGAJET_MAX_BYTES: 1GiB
  SAGAJET_HTTP_TOKEN: admin=${SAGAJET_TOKEN:-only-for-this-machine}

x-cluster-nats: &cluster-nats
  <<: *nats
  profiles: [cluster]

x-cluster-coordinator: &cluster-coordinator
  <<: *coordinator
  profiles: [cluster]
  command: [coordinator, serve, --replicas, "3", --sagas, /sagas/transfer.yaml, --http, "0.0.0.0:8080"]
  environment: {<<: *settings, NATS_URL: "nats://nats1:4222,nats://nats2:4222,nats://nats3:4222"}
  depends_on: [nats1, nats2, nats3]

services:
  nats:
    <<: *nats
    command: [nats-server, -c, /etc/nats/nats.conf]
    volumes: ["./deploy/nats.conf:/etc/nats/nats.conf:ro", "nats:/data"]
    ports: ["127.0.0.1:4222:4222"]

  coordinator:
    <<: *coordinator
    command: [coordinator, serve, --sagas, /sagas/transfer.yaml, --http, "0.0.0.0:8080"]
    environment: {<<: *settings, NATS_URL: "nats://nats:4222"}
    ports: ["127.0.0.1:8080:8080"]
    depends_on: [nats]

  banks:
    <<: *sagajet
    command: [sim-bank, --banks-only, -s, "nats://nats:4222"]
    depends_on: [coordinator]

  nats1:
    <<: *cluster-nats
    command: [nats-server, -c, /etc/nats/nats.conf, --name, nats1]
    volumes: ["./deploy/nats-cluster.conf:/etc/nats/nats.conf:ro", "nats1:/data"]
    ports: ["127.0.0.1:4223:4222"]

  nats2:
    <<: *cluster-nats
    command: [nats-server, -c, /etc/nats/nats.conf, --name, nats2]
    volumes: ["./deploy/nats-cluster.conf:/etc/nats/nats.conf:ro", "nats2:/data"]

  nats3:
    <<: *cluster-nats
    command: [nats-server, -c, /etc/nats/nats.conf, --name, nats3]
    volumes: ["./deploy/nats-cluster.conf:/etc/nats/nats.conf:ro", "nats3:/data"]

  coordinator1:
    <<: *cluster-coordinator
    ports: ["127.0.0.1:8081:8080"]

  coordinator2:
    <<: *cluster-coordinator
    ports: ["127.0.0.1:8082:8080"]

  cluster-banks:
    <<: *sagajet
    profiles: [cluster]
    command: [sim-bank, --banks-only, -s, "nats://nats1:4222,nats://nats2:4222,nats://nats3:4222"]
    depends_on: [coordinator1, coordinator2]

volumes: {nats: {}, nats1: {}, nats2: {}, nats3: {}}
