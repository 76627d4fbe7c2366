# The service, two workers and PostgreSQL. Put ICEBLINK_PASSWORD and POSTGRES_PASSWORD (letters
# and digits) in deployments/.env, then: docker compose -f deployments/compose.yaml up --build
x-iceblink: &iceblink
  build: ..
  restart: unless-stopped
  init: true
  stop_grace_period: 1m
  volumes:
    - home:/var/lib/iceblink
    - ./iceblink.toml:/var/lib/iceblink/iceblink.toml:ro

x-settings: &settings
  ICEBLINK_DATABASE_URL: postgresql+psycopg://iceblink:${POSTGRES_PASSWORD:?}@postgres/iceblink
  ICEBLINK_SERVER__PASSWORD: ${ICEBLINK_PASSWORD:?}
  ICEBLINK_SERVER__WORK_POOL: iceblink

services:
  iceblink:
    <<: *iceblink
    environment: *settings
    ports:
      - 127.0.0.1:4200:4200
      - 127.0.0.1:8200:8200
    depends_on:
      postgres:
        condition: service_healthy

  worker:
    <<: *iceblink
    entrypoint: [prefect, worker, start, --pool, iceblink, --limit, "2"]
    command: []
    environment:
      <<: *settings
      DO_NOT_TRACK: "1"
      PREFECT_API_URL: http://iceblink:4200/api
      PREFECT_API_AUTH_STRING: iceblink:${ICEBLINK_PASSWORD:?}
    healthcheck:
      disable: true
    deploy:
      replicas: 2
    depends_on:
      iceblink:
        condition: service_healthy

  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: iceblink
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?}
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, --username, iceblink]
      interval: 5s

volumes:
  home:
  database:
