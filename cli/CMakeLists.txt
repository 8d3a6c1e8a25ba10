hartley_layer(cli
  backup.cc
  bench.cc
  bench_report.cc
  check.cc
  command.cc
  completions.cc
  compress.cc
  decompress.cc
  demo.cc
  distance.cc
  histogram.cc
  holds.cc
  input_options.cc
  inspect.cc
  man.cc
  measure.cc
  options.cc
  plot.cc
  printing.cc
  progress.cc
  pull.cc
  push.cc
  serve.cc
  server_options.cc
  sparkline.cc
  streams.cc
  watch.cc)
target_link_libraries(hartley_cli
  PUBLIC hartley_daemon hartley_client hartley_load
  PRIVATE CLI11::CLI11 nlohmann_json::nlohmann_json)
# These run once, on a few words, and their headers are slow to optimise.
set_source_files_properties(check.cc command.cc completions.cc holds.cc input_options.cc inspect.cc
  man.cc streams.cc PROPERTIES COMPILE_OPTIONS -O1)
set_source_files_properties(command.cc PROPERTIES
  COMPILE_DEFINITIONS HARTLEY_VERSION="${PROJECT_VERSION}")

add_executable(hartley main.cc)
target_link_libraries(hartley PRIVATE hartley_cli)
