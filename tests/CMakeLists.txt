find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)

add_executable(hartley_tests
  unit/alerts_test.cc
  unit/client_test.cc
  unit/codec_test.cc
  unit/composed_test.cc
  unit/compressor_test.cc
  unit/damage_test.cc
  unit/engine_test.cc
  unit/fake_disk.cc
  unit/fake_disk_vfs.cc
  unit/fixtures.cc
  $<IF:$<BOOL:${HARTLEY_GPU}>,unit/device_memory.cc,unit/no_device_memory.cc>
  unit/formats_test.cc
  unit/gpu_failure_test.cc
  $<$<BOOL:${HARTLEY_GPU}>:unit/gpu_faults.cu>
  unit/intake_test.cc
  unit/jetstream_test.cc
  unit/journal_test.cc
  unit/line_protocol_test.cc
  unit/load_test.cc
  unit/measurer_test.cc
  unit/measures_test.cc
  unit/naive_measures.cc
  unit/nats_server.cc
  unit/numa_test.cc
  unit/power_loss_test.cc
  unit/read_test.cc
  unit/retention_test.cc
  unit/rig.cc
  unit/shannon_test.cc
  unit/sharing_test.cc
  $<$<BOOL:${HARTLEY_GPU}>:unit/sort_test.cc>
  unit/store_test.cc
  unit/summary_test.cc
  unit/tail_test.cc
  unit/text_test.cc)
hartley_unite(hartley_tests)
target_link_libraries(hartley_tests PRIVATE
  hartley_client hartley_daemon hartley_load GTest::gtest_main GTest::gmock rapidcheck PkgConfig::highway
  SQLite::SQLite3)

add_test(NAME unit COMMAND hartley_tests)
