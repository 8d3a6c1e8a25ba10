hartley_layer(daemon
  config.cc
  daemon.cc
  executor.cc
  listen.cc
  log.cc
  metrics.cc
  http/exposition.cc
  http/server.cc
  ingest/intake.cc
  ingest/registry.cc
  ingest/result_buffer.cc
  ingest/stream.cc
  ingest/stream_replay.cc
  ingest/stream_settings.cc
  ingest/stream_writers.cc
  rpc/compress.cc
  rpc/cursor.cc
  rpc/decompress.cc
  rpc/distance.cc
  rpc/ingest_message.cc
  rpc/ingest_queue.cc
  rpc/ingest_session.cc
  rpc/measure.cc
  rpc/read.cc
  rpc/request_source.cc
  rpc/server.cc
  rpc/subscribe.cc
  rpc/tuning.cc
  store/catalogue.cc
  store/file_system.cc
  store/frame_walk.cc
  store/journal.cc
  store/local_store.cc
  store/memory_store.cc
  store/records.cc
  store/recovery.cc
  store/segments.cc
  store/sqlite.cc)
target_link_libraries(hartley_daemon
  PUBLIC hartley_engine hartley_formats hartley_proto PkgConfig::prometheus
  PRIVATE Boost::headers PkgConfig::abseil PkgConfig::yaml spdlog::spdlog SQLite::SQLite3
          ${HARTLEY_GRPC_REFLECTION})
set_source_files_properties(http/exposition.cc PROPERTIES
  COMPILE_DEFINITIONS HARTLEY_VERSION="${PROJECT_VERSION}")
