# mkdir team && docker compose run --rm agenthub init && docker compose up -d
services:
  agenthub:
    build: .
    init: true
    # Whoever owns ./team: `id -u` and `id -g` tell.
    user: "1000:1000"
    volumes:
      - ./team:/team
    # Docker restarts at once, and Discord resets a token that connects 1,000 times in a day.
    # So the tries are few. For a start at boot, use deploy/agenthub.service.
    restart: on-failure:10
    # For the HTTP API, set AGENTHUB_HTTP_PORT=8080 and AGENTHUB_HTTP_HOST=0.0.0.0 in team/.env.
    # ports:
    #   - 127.0.0.1:8080:8080
