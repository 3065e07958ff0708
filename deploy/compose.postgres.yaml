# Feedloom on PostgreSQL and Redis. The API and the database are published, on loopback only.

x-feedloom: &feedloom
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  init: true
  stop_grace_period: 45s
  environment:
    FEEDLOOM_POSTGRES: postgresql://feedloom:${DATABASE_PASSWORD:?make one with openssl rand -hex 16}@postgres/feedloom
    FEEDLOOM_REDIS: redis://redis:6379
    FEEDLOOM_API_KEYS: ${FEEDLOOM_API_KEYS:?make one with openssl rand -hex 32}
    # A name with no value is taken from your shell.
    FEEDLOOM_MONITORING_KEYS:
    FEEDLOOM_JWT_SECRET:
    FEEDLOOM_JWT_PUBLIC_KEY:
    FEEDLOOM_JWT_ISSUER:
    FEEDLOOM_JWT_AUDIENCE:
    FEEDLOOM_JWT_WRITE_SCOPE:
    FEEDLOOM_ANONYMOUS_READS:
    FEEDLOOM_CORS_ORIGINS:

x-service: &service
  <<: *feedloom
  restart: unless-stopped
  depends_on:
    migrate: {condition: service_completed_successfully}
    redis: {condition: service_started}

services:
  api:
    <<: *service
    command: [serve, --host, 0.0.0.0, --workers, "2"]
    ports: ["127.0.0.1:8000:8000"]

  worker:
    <<: *service
    command: [worker, --host, 0.0.0.0, --port, "8000"]

  migrate:
    <<: *feedloom
    command: [migrate]
    healthcheck: {disable: true}
    depends_on:
      postgres: {condition: service_healthy}

  postgres:
    image: postgres:17
    # Feedloom gets a role that is no superuser. The superuser's own password is random, and is not kept.
    command:
      - bash
      - -ec
      - |
        cat > /docker-entrypoint-initdb.d/feedloom.sql <<'END'
        \getenv password DATABASE_PASSWORD
        CREATE ROLE feedloom LOGIN PASSWORD :'password';
        CREATE DATABASE feedloom OWNER feedloom;
        END
        POSTGRES_PASSWORD=$$(head -c 24 /dev/urandom | base64) exec docker-entrypoint.sh postgres -c shared_buffers=512MB
    environment:
      DATABASE_PASSWORD:
    ports: ["127.0.0.1:5432:5432"]
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1]
      interval: 5s
      start_period: 30s
    restart: unless-stopped

  redis:
    image: redis:7
    command: [redis-server, --save, "", --maxmemory, 1gb, --maxmemory-policy, allkeys-lru]
    restart: unless-stopped

volumes:
  postgres: {}
