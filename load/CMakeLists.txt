hartley_layer(load
  feeder.cc
  latencies.cc
  load.cc)
target_link_libraries(hartley_load PUBLIC hartley_client hartley_kernels PRIVATE hartley_proto)
