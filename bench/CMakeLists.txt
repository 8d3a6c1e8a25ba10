add_executable(hartley_bench
  engine_bench.cc
  harness.cc
  main.cc
  $<IF:$<BOOL:${HARTLEY_GPU}>,histogram_bench.cu,no_gpu.cc>)
target_link_libraries(hartley_bench PRIVATE hartley_engine CLI11::CLI11)
