hartley_layer(daemon
  config.cc
  daemon.cc
  executor.cc
  listen.cc
  log.cc
  metrics.cc
  node.cc
  yaml.cc
  access/gate.cc
  access/tls.cc
  access/tokens.cc
  http/exposition.cc
  http/origin.cc
  http/server.cc
  ingest/intake.cc
  ingest/registry.cc
  ingest/result_buffer.cc
  ingest/stream.cc
  ingest/stream_failure.cc
  ingest/stream_replay.cc
  ingest/stream_settings.cc
  ingest/stream_writers.cc
  rpc/backup.cc
  rpc/compress.cc
  rpc/credentials.cc
  rpc/cursor.cc
  rpc/decompress.cc
  rpc/distance.cc
  rpc/ingest_message.cc
  rpc/ingest_queue.cc
  rpc/ingest_session.cc
  rpc/measure.cc
  rpc/read.cc
  rpc/reflection.cc
  rpc/request_source.cc
  rpc/row_cursor.cc
  rpc/seek.cc
  rpc/server.cc
  rpc/service.cc
  rpc/shared_buffers.cc
  rpc/subscribe.cc
  rpc/tuning.cc
  rpc/unary_calls.cc
  rpc/wire.cc
  store/catalogue.cc
  store/catalogue_salvage.cc
  store/check.cc
  store/data_folder.cc
  store/expiry.cc
  store/file_system.cc
  store/frame_walk.cc
  store/journal.cc
  store/ledger.cc
  store/local_store.cc
  store/memory_store.cc
  store/reclaimer.cc
  store/record_log.cc
  store/records.cc
  store/recovery.cc
  store/reindex.cc
  store/repair.cc
  store/reserve.cc
  store/segment_reader.cc
  store/segment_recovery.cc
  store/segments.cc
  store/snapshot.cc
  store/sqlite.cc
  store/sweeper.cc
  store/upkeep.cc)
hartley_unite(hartley_daemon)
target_link_libraries(hartley_daemon
  PUBLIC hartley_engine hartley_formats hartley_proto PkgConfig::prometheus
  PRIVATE Boost::headers OpenSSL::SSL PkgConfig::abseil PkgConfig::yaml spdlog::spdlog
          SQLite::SQLite3 ${HARTLEY_GRPC_REFLECTION})
target_compile_definitions(hartley_daemon PRIVATE HARTLEY_VERSION="${PROJECT_VERSION}")

if(HARTLEY_SANITIZE STREQUAL "thread" AND CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # It warns of each of Asio's fences.
  target_compile_options(hartley_daemon PRIVATE -Wno-tsan)
endif()
