hartley_layer(engine
  cost_model.cc
  cpu_lane.cc
  engine.cc
  file_codec.cc
  job.cc
  offline.cc
  pipeline.cc
  pool.cc
  ring.cc
  $<IF:$<BOOL:${HARTLEY_GPU}>,gpu_lane.cc,no_gpu.cc>)
target_link_libraries(hartley_engine PUBLIC hartley_formats hartley_kernels Threads::Threads)
