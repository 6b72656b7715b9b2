# A server with PostgreSQL and Dask workers. docs/containers.md says how to run it.
name: nextpoint

x-nextpoint: &nextpoint
  build: .
  init: true
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

# Whoever reaches Dask can run code in it, so it listens only on a loopback shared with the server.
x-dask: &dask
  <<: *nextpoint
  entrypoint: [dask]
  network_mode: service:network
  healthcheck: {disable: true}

services:
  # Holds the network that the others share, so that each can restart without taking it along.
  network:
    <<: *nextpoint
    entrypoint: [sleep, infinity]
    networks: [default, database]
    ports: ["50051:50051", "50080:50080"]
    healthcheck: {disable: true}

  server:
    <<: *nextpoint
    network_mode: service:network
    environment:
      NEXTPOINT_DB: postgresql://nextpoint@database/nextpoint
      PGPASSWORD: ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD in .env}
      NEXTPOINT_SCHEDULER: tcp://127.0.0.1:8786
    volumes: ["server:/data"]
    depends_on:
      database: {condition: service_healthy}
    stop_grace_period: 30s

  scheduler:
    <<: *dask
    command: [scheduler, --host, 127.0.0.1, --no-dashboard, --dashboard-address, "127.0.0.1:0"]

  worker:
    <<: *dask
    command: [worker, "tcp://127.0.0.1:8786", --host, 127.0.0.1, --nthreads, "1", --no-dashboard,
      --dashboard-address, "127.0.0.1:0"]
    deploy: {replicas: 2}

  database:
    image: postgres:15
    restart: unless-stopped
    networks: [database]
    environment:
      POSTGRES_USER: nextpoint
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD in .env}
    volumes: ["database:/var/lib/postgresql/data"]
    healthcheck:
      # By TCP, since on its first start PostgreSQL briefly answers on its socket alone.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, nextpoint]
      interval: 5s
      retries: 24

networks:
  database: {internal: true}

volumes:
  server:
  database:
