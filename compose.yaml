# exactsend on PostgreSQL and Redis. docs/deployment.md says how to start it and what to put in front of it.
name: exactsend

services:
  exactsend:
    build: .
    restart: unless-stopped
    init: true
    # Longer than `serve --grace`, so that sends in flight can finish.
    stop_grace_period: 130s
    ports:
      - 127.0.0.1:8000:8000
    environment:
      EXACTSEND_URL: ${EXACTSEND_URL:-http://127.0.0.1:8000}
      EXACTSEND_ACTIONS: /etc/exactsend/actions.py
      DATABASE_URL: postgres://exactsend@postgres/exactsend
      PGPASSWORD: &password ${POSTGRES_PASSWORD:?choose a password for the database}
      CELERY_BROKER_URL: redis://redis/0
    volumes:
      - home:/var/lib/exactsend
      - type: bind
        source: ${EXACTSEND_ACTIONS:?give the path of your actions file}
        target: /etc/exactsend/actions.py
        read_only: true
    depends_on:
      postgres:
        condition: service_healthy
      redis:
        condition: service_started

  postgres:
    image: postgres:17
    restart: unless-stopped
    command: [postgres, --max_connections=200]
    environment:
      POSTGRES_USER: exactsend
      POSTGRES_PASSWORD: *password
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=exactsend]
      interval: 2s
      retries: 30

  redis:
    image: redis:7
    restart: unless-stopped
    # Messages only wake the worker, so there is nothing to keep.
    command: [redis-server, --save, ""]

volumes:
  home:
  postgres:
