# A rig with a few fast accelerometers and many slow sensors.
data_dir: /var/lib/hartley

memory:
  pool: 2GiB

metrics:
  results: ["vibration/*"]

# A new stream takes each setting from the first rule that fits its name and has it.
streams:
  - match: "vibration/*"
    window: 500ms
    hop: 100ms
    measures:
      - "shannon:bins=64,as=shape"
      - "shannon:bins=64,range=-16..16,as=level"
  - match: "log/*"
    measures: []
  - match: "*"
    codec: default
