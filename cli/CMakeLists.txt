hartley_layer(cli
  alerts.cc
  alerts_readiness.cc
  alerts_rules.cc
  alerts_silences.cc
  alerts_test.cc
  annotations.cc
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
  explore.cc
  explore_report.cc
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
  pump.cc
  push.cc
  query.cc
  serve.cc
  server_options.cc
  sparkline.cc
  streams.cc
  watch.cc)
hartley_unite(hartley_cli)
target_link_libraries(hartley_cli
  PUBLIC hartley_daemon hartley_client hartley_load
  PRIVATE CLI11::CLI11 nlohmann_json::nlohmann_json)
target_compile_definitions(hartley_cli PRIVATE HARTLEY_VERSION="${PROJECT_VERSION}")

add_executable(hartley main.cc)
target_link_libraries(hartley PRIVATE hartley_cli)
