find_path(HARTLEY_DYGRAPHS dygraph.min.js PATHS /usr/share/javascript/dygraphs REQUIRED
  DOC "The folder of dygraphs 2, which the web page draws with")
file(GLOB page CONFIGURE_DEPENDS web/*.html web/*.css web/*.js web/*.svg)
list(APPEND page ${HARTLEY_DYGRAPHS}/dygraph.min.js ${HARTLEY_DYGRAPHS}/dygraph.min.css)
set(embedded ${CMAKE_CURRENT_BINARY_DIR}/page_files.cpp)
add_custom_command(
  OUTPUT ${embedded}
  COMMAND ${CMAKE_COMMAND} -DOUTPUT=${embedded} "-DFILES=${page}" -P ${PROJECT_SOURCE_DIR}/cmake/embed.cmake
  DEPENDS ${page} ${PROJECT_SOURCE_DIR}/cmake/embed.cmake
  VERBATIM)

hartley_layer(daemon
  ${embedded}
  call.cc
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
  alerts/alert_holds.cc
  alerts/alerts.cc
  alerts/events.cc
  alerts/learner.cc
  alerts/rule.cc
  alerts/rule_book.cc
  alerts/rule_file.cc
  alerts/sentry.cc
  alerts/sentry_report.cc
  alerts/sentry_rules.cc
  alerts/sentry_state.cc
  alerts/shipped.cc
  alerts/track.cc
  alerts/trial.cc
  alerts/webhook.cc
  append/append.cc
  append/line_batch.cc
  append/line_protocol.cc
  append/series.cc
  cluster/cluster.cc
  cluster/members.cc
  cluster/relay.cc
  cluster/seat.cc
  history/annotations.cc
  history/backfiller.cc
  history/measure_stored.cc
  history/position_text.cc
  history/query.cc
  history/row_cursor.cc
  history/seek.cc
  history/steps.cc
  history/walk.cc
  http/api.cc
  http/api_cluster.cc
  http/api_design.cc
  http/api_history.cc
  http/api_streams.cc
  http/arguments.cc
  http/design_json.cc
  http/exposition.cc
  http/gzip.cc
  http/influx.cc
  http/json.cc
  http/origin.cc
  http/page.cc
  http/post.cc
  http/server.cc
  http/write.cc
  ingest/intake.cc
  ingest/receipts.cc
  ingest/registry.cc
  ingest/result_buffer.cc
  ingest/stream.cc
  ingest/stream_backfill.cc
  ingest/stream_failure.cc
  ingest/stream_loss.cc
  ingest/stream_measure.cc
  ingest/stream_parcels.cc
  ingest/stream_replay.cc
  ingest/stream_settings.cc
  ingest/stream_writers.cc
  jetstream/appender.cc
  jetstream/changes.cc
  jetstream/contents.cc
  jetstream/envelope.cc
  jetstream/index.cc
  jetstream/jetstream_store.cc
  jetstream/nats.cc
  jetstream/packer.cc
  jetstream/replay.cc
  jetstream/shard.cc
  jetstream/shard_reader.cc
  jetstream/shard_upkeep.cc
  jetstream/shared_notes.cc
  jetstream/site.cc
  jetstream/topic.cc
  rpc/alert_calls.cc
  rpc/backup.cc
  rpc/compress.cc
  rpc/credentials.cc
  rpc/cursor.cc
  rpc/decompress.cc
  rpc/distance.cc
  rpc/gathering.cc
  rpc/history_calls.cc
  rpc/ingest_message.cc
  rpc/ingest_queue.cc
  rpc/ingest_session.cc
  rpc/measure.cc
  rpc/read.cc
  rpc/reflection.cc
  rpc/request_source.cc
  rpc/server.cc
  rpc/service.cc
  rpc/shared_buffers.cc
  rpc/spreading.cc
  rpc/subscribe.cc
  rpc/tuning.cc
  rpc/unary_calls.cc
  rpc/wire.cc
  store/catalogue.cc
  store/catalogue_salvage.cc
  store/check.cc
  store/data_folder.cc
  store/event_items.cc
  store/expiry.cc
  store/file_system.cc
  store/frame_walk.cc
  store/journal.cc
  store/ledger.cc
  store/local_store.cc
  store/memory_store.cc
  store/notebook.cc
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
  store/summaries.cc
  store/sweeper.cc
  store/swept_folder.cc
  store/upkeep.cc)
hartley_unite(hartley_daemon)
target_link_libraries(hartley_daemon
  PUBLIC hartley_engine hartley_formats hartley_proto PkgConfig::prometheus
  PRIVATE Boost::headers nlohmann_json::nlohmann_json OpenSSL::SSL PkgConfig::abseil PkgConfig::nats
          PkgConfig::yaml spdlog::spdlog SQLite::SQLite3 ZLIB::ZLIB ${HARTLEY_GRPC_REFLECTION})
target_compile_definitions(hartley_daemon PRIVATE HARTLEY_VERSION="${PROJECT_VERSION}")

if(HARTLEY_SANITIZE STREQUAL "thread" AND CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # It warns of each of Asio's fences.
  target_compile_options(hartley_daemon PRIVATE -Wno-tsan)
endif()
