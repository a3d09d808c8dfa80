# `docker compose up` follows LLVM and serves http://localhost:8080.
# Behind a reverse proxy, set BOTWATCH_PUBLIC_URL to the address that people use.

services:
  botwatch:
    build: .
    command: [serve, --llvm, --listen, "0.0.0.0:8080"]
    environment:
      DATABASE_URL: postgres://botwatch@postgres/botwatch
      PGPASSWORD: &password ${POSTGRES_PASSWORD:-botwatch}
      BOTWATCH_PUBLIC_URL: ${BOTWATCH_PUBLIC_URL:-http://localhost:${BOTWATCH_PORT:-8080}}
    ports:
      - 127.0.0.1:${BOTWATCH_PORT:-8080}:8080
    networks: [default, database]
    depends_on:
      postgres:
        condition: service_healthy
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    restart: unless-stopped

  postgres:
    image: postgres:17
    command: >-
      postgres -c shared_buffers=256MB -c work_mem=16MB -c random_page_cost=1.1
      -c max_wal_size=2GB -c default_toast_compression=lz4
    environment:
      POSTGRES_USER: botwatch
      POSTGRES_PASSWORD: *password
      POSTGRES_INITDB_ARGS: --encoding=UTF8 --locale=C
    volumes:
      - postgres:/var/lib/postgresql/data
    networks: [database]
    shm_size: 256m
    healthcheck:
      # Over TCP, because the server that creates the database listens on its socket only.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=botwatch]
      interval: 5s
      retries: 24
    stop_grace_period: 1m
    restart: unless-stopped

networks:
  # No port is published and nothing else joins, so only botwatch reaches Postgres.
  database:
    internal: true

volumes:
  postgres:
