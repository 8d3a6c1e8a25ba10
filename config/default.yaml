# Every key, with its default. Each is optional. docs/configuration.md explains them.
listen: 127.0.0.1:7420
http: 127.0.0.1:7421
data_dir: hartley-data
device: auto
log_level: info
shutdown_timeout: 30s

memory:
  pool: 512MiB
  stream_share: # Half the pool.

engine:
  cpu_threads: 0
  gpus: []
  gpu_lanes: 4
  batch_size: 8MiB
  batch_deadline: 5ms

store:
  backend: local
  commit_interval: 5ms
  frame_age: 10m
  segment_size: 64MiB

grpc:
  threads: 0
  max_message: 32MiB
  buffers: 96MiB
  max_readers: 64
  max_one_off_calls: 8

metrics:
  results: ["*"]
  max_series: 10000
  stale_after: 5m

streams: []
