# A server and a CPU worker on one machine; `--profile gpu` adds a worker for its GPUs. To get the clients' access file:
#   docker compose exec server sed s/server:7411/127.0.0.1:7411/ /data/state/client.access >client.access
name: discern

x-program: &program
  image: discern:cpu
  build: {context: ../.., dockerfile: deploy/containers/Dockerfile, args: [DISCERN_COMMIT]}
  init: true
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  restart: unless-stopped
  # A worker takes up to 25 seconds to checkpoint and release its trials. Docker's default is 10.
  stop_grace_period: 30s

services:
  server:
    <<: *program
    command: [discern-server, --state=/data/state, "--listen=0.0.0.0:7411", --advertise=server]
    ports: ["127.0.0.1:7411:7411"]
    volumes: ["data:/data"]
    healthcheck:
      test: [CMD, discern, --access=/data/state/client.access, workers]
      interval: 5s

  worker: &worker
    <<: *program
    command: [discern-worker, --access=/worker.access]
    depends_on:
      server: {condition: service_healthy}
    volumes:
      # Mount only this file, because the state directory also has the clients' token and the database.
      - {type: volume, source: data, target: /worker.access, read_only: true, volume: {subpath: state/worker.access}}
      # The worker's cache of uploaded data files.
      - /var/tmp

  gpu-worker:
    <<: *worker
    profiles: [gpu]
    image: discern:cuda
    build: {context: ../.., dockerfile: deploy/containers/Dockerfile, args: [DISCERN_COMMIT, FLAVOUR=cuda]}
    command: [discern-worker, --access=/worker.access, --device=cuda]
    # The driver caches compiled kernels under $HOME by default, which is read-only.
    environment: {CUDA_CACHE_PATH: /var/tmp/cuda}
    gpus: all

volumes:
  data:
