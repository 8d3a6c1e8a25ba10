hartley_layer(load
  feeder.cc
  latencies.cc
  load.cc)
hartley_unite(hartley_load)
target_link_libraries(hartley_load PUBLIC hartley_client hartley_kernels PRIVATE hartley_proto)
