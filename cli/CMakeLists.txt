hartley_layer(cli
  backup.cc
  bench.cc
  check.cc
  command.cc
  compress.cc
  decompress.cc
  demo.cc
  distance.cc
  histogram.cc
  holds.cc
  inspect.cc
  measure.cc
  options.cc
  printing.cc
  pull.cc
  push.cc
  serve.cc
  server_options.cc
  streams.cc
  watch.cc)
target_link_libraries(hartley_cli
  PUBLIC hartley_daemon hartley_client hartley_load
  PRIVATE CLI11::CLI11 nlohmann_json::nlohmann_json)
# These run once, on a few words, and their headers are slow to optimise.
set_source_files_properties(check.cc command.cc holds.cc inspect.cc streams.cc PROPERTIES
  COMPILE_OPTIONS -O1)
set_source_files_properties(command.cc PROPERTIES
  COMPILE_DEFINITIONS HARTLEY_VERSION="${PROJECT_VERSION}")

add_executable(hartley main.cc)
target_link_libraries(hartley PRIVATE hartley_cli)
