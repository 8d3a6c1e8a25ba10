# Hartley and Prometheus. Neither asks who is calling, so the ports are published on loopback only.
name: hartley

services:
  hartley:
    build: ..
    command: [serve, --insecure]
    environment:
      HARTLEY_ACCESS_HOSTS: hartley
    restart: unless-stopped
    ports:
      - 127.0.0.1:7420:7420
      - 127.0.0.1:7421:7421
    volumes:
      - streams:/data
    # The pool is pinned for the GPU.
    ulimits:
      memlock: -1
    # Longer than shutdown_timeout.
    stop_grace_period: 40s

  prometheus:
    image: prom/prometheus:v2.53.0
    restart: unless-stopped
    ports:
      - 127.0.0.1:9090:9090
    volumes:
      - ./prometheus.yaml:/etc/prometheus/prometheus.yml:ro
      - metrics:/prometheus

volumes:
  streams:
  metrics:
