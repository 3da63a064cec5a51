# A whole cluster on one machine, for trying it out. See docs/cluster.md.
name: flowrun

x-flowrun: &flowrun
  build: {context: .., dockerfile: deploy/Dockerfile}
  restart: unless-stopped
  init: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  depends_on:
    postgres: {condition: service_healthy}
    temporal: {condition: service_healthy}

x-settings: &settings
  FLOWRUN_DATABASE_URL: postgresql://flowrun@postgres/flowrun
  PGPASSWORD: ${POSTGRES_PASSWORD:?choose a password for the database}
  FLOWRUN_TEMPORAL_ADDRESS: temporal:7233
  FLOWRUN_PROVIDER: ${FLOWRUN_PROVIDER:-}
  FLOWRUN_MODEL: ${FLOWRUN_MODEL:-}

services:
  gateway:
    <<: *flowrun
    command: [serve, --host, 0.0.0.0, --docs, /docs]
    ports: ["127.0.0.1:8080:8080"]
    environment:
      <<: *settings
      FLOWRUN_TOKEN: ${FLOWRUN_TOKEN:?choose the token that callers must send}

  worker:
    <<: *flowrun
    command: [worker]
    deploy: {replicas: 3}
    volumes: ["${DOCS:-../examples/harbour-ferry}:/docs:ro"]
    environment:
      <<: *settings
      FLOWRUN_BASE_URL: ${FLOWRUN_BASE_URL:-}
      FLOWRUN_API_KEY: ${FLOWRUN_API_KEY:-}
      FLOWRUN_SLOTS: ${FLOWRUN_SLOTS:-64}

  postgres:
    image: postgres:15
    restart: unless-stopped
    volumes: ["postgres:/var/lib/postgresql/data"]
    environment:
      POSTGRES_USER: flowrun
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?choose a password for the database}
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, flowrun]
      interval: 2s
      retries: 30

  # Temporal's development server. It has no access control, so its port is not published.
  temporal:
    image: temporalio/temporal:1.8.1
    restart: unless-stopped
    command: [server, start-dev, --headless, --ip, 0.0.0.0, --db-filename, /home/temporal/temporal.db]
    volumes: ["temporal:/home/temporal"]
    healthcheck:
      test: [CMD, temporal, operator, cluster, health]
      interval: 2s
      retries: 30

volumes:
  postgres:
  temporal:
