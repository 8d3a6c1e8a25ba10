# A rig with a few fast accelerometers and many slow sensors.
data_dir: /var/lib/hartley

memory:
  pool: 2GiB

store:
  retention:
    samples: {size: 2TiB}

metrics:
  results: ["vibration/*"]

# A new stream takes each setting from the first rule that fits its name and has it.
streams:
  - match: "vibration/*"
    window: 500ms
    hop: 100ms
    retention:
      samples: {age: 7d}
      results: {age: 1825d}
    measures:
      - "shannon:bins=64,as=shape"
      - "shannon:bins=64,range=-16..16,as=level"
  - match: "log/*"
    measures: []
  - match: "*"
    codec: default
