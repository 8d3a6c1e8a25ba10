hartley_layer(engine
  buffer_checks.cc
  candidates.cc
  compressor.cc
  cost_model.cc
  cpu_lane.cc
  distance.cc
  engine.cc
  file_codec.cc
  file_measure.cc
  job.cc
  measurer.cc
  numa.cc
  offline.cc
  pipeline.cc
  pool.cc
  portrait.cc
  ring.cc
  specimen.cc
  stage_trace.cc
  trial.cc
  watchdog.cc
  $<IF:$<BOOL:${HARTLEY_GPU}>,gpu_compressor.cc$<SEMICOLON>gpu_lane.cc,no_gpu.cc>)
target_include_directories(hartley_engine PUBLIC include)
hartley_unite(hartley_engine)
target_link_libraries(hartley_engine PUBLIC hartley_formats hartley_kernels Threads::Threads
                      PRIVATE ${CMAKE_DL_LIBS})
hartley_relocatable(engine)
hartley_public_library(engine)
