add_executable(hartley_bench
  codec_bench.cc
  daemon_bench.cc
  discard_server.cc
  engine_bench.cc
  harness.cc
  main.cc
  process.cc
  raw_writer.cc
  $<IF:$<BOOL:${HARTLEY_GPU}>,histogram_bench.cu$<SEMICOLON>codec_gpu_bench.cc,no_gpu.cc>)
target_link_libraries(hartley_bench PRIVATE hartley_client hartley_daemon CLI11::CLI11 PkgConfig::zstd)
set_source_files_properties(main.cc PROPERTIES COMPILE_OPTIONS -O1)
