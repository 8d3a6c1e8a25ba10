add_executable(hartley_bench
  daemon_bench.cc
  discard_server.cc
  engine_bench.cc
  harness.cc
  main.cc
  process.cc
  raw_writer.cc
  $<IF:$<BOOL:${HARTLEY_GPU}>,histogram_bench.cu,no_gpu.cc>)
target_link_libraries(hartley_bench PRIVATE hartley_client hartley_daemon CLI11::CLI11)
set_source_files_properties(main.cc PROPERTIES COMPILE_OPTIONS -O1)
