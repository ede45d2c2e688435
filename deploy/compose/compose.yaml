# Weir on Valkey. Put WEIR_ADMIN_KEY, VALKEY_PASSWORD and providers' keys in .env beside this file.
name: weir

services:
  weir:
    build:
      context: ../..
      dockerfile: deploy/Dockerfile
    command: [serve, --config, /etc/weir/weir.yaml]
    env_file: .env
    environment:
      WEIR_ADMIN_KEY: ${WEIR_ADMIN_KEY:?put it in .env}
      VALKEY_PASSWORD: ${VALKEY_PASSWORD:?put it in .env}
    ports: ["127.0.0.1:4000:4000"]
    networks: [default, store]
    volumes:
      # The folder, since a mounted file would not follow an editor's rename.
      - ./config:/etc/weir:ro
      - scratch:/var/lib/weir
    depends_on:
      valkey: {condition: service_healthy}
    restart: unless-stopped
    stop_grace_period: 150s
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    ulimits:
      nofile: 262144

  valkey:
    image: valkey/valkey:9.1
    # Weir refuses a server that could lose spending: one that evicts, or does not sync each write.
    command:
      - valkey-server
      - --appendonly
      - "yes"
      - --appendfsync
      - always
      - --maxmemory-policy
      - noeviction
      - --requirepass
      - ${VALKEY_PASSWORD:?put it in .env}
    environment:
      REDISCLI_AUTH: ${VALKEY_PASSWORD:?put it in .env}
    networks: [store]
    volumes:
      - valkey:/data
    healthcheck:
      test: [CMD-SHELL, valkey-cli ping | grep -q PONG]
      interval: 5s
      start_period: 5m
    restart: unless-stopped
    security_opt: ["no-new-privileges:true"]

networks:
  store:
    internal: true

volumes:
  scratch:
  valkey:
