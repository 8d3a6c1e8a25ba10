// A load generator: streams of a recorded signal, sent to a daemon on a schedule.
#pragma once

#include <atomic>

#include "hartley/client.h"
#include "load/latencies.h"

namespace hartley {

struct LoadOptions {
  ClientOptions client;
  // Each stream is named by this name, a slash and its index. It has no timestamps.
  StreamSpec spec;
  // Whole rows. Each stream goes round them from a place of its own, and ends a frame at their end,
  // so that no frame holds a row twice.
  Bytes signal;
  uint32_t streams = 1;
  // With more connections than streams, each stream's chunks take several in turn.
  uint32_t connections = 1;
  uint64_t chunk_rows = 1;
  // Rows a second, of each stream. With 0, as many as the daemon takes.
  double rate = 0;
  Duration duration = std::chrono::seconds(10);
  // Each connection then fills a shared buffer with the signal once, and names parts of it.
  bool shares_memory = false;

  // Ends the sending early once it is set.
  const std::atomic<bool>* stop = nullptr;
  // Without it, the last rows are left in no frame, and count for no ratio.
  bool flushes = true;
  // Called once every stream is open, and once every row is kept, before any is flushed.
  std::function<void()> on_start;
  std::function<void()> on_kept;
};

// A chunk's times count from when its last row was due, so a stall is part of them. With no rate
// they count from when it was sent.
struct LoadReport {
  uint64_t rows = 0;
  uint64_t bytes = 0;
  // Until every row was kept or, with no rate, measured and in a stored frame.
  double seconds = 0;
  // Chunks that fell due but were given up. They count among the latencies, as if they had been
  // kept together with the last of the others.
  uint64_t unsent_chunks = 0;
  bool is_ephemeral = false;
  Latencies accepted;
  Latencies durable;
  // From a window's last row to its result at a subscriber, for a few streams. It needs a rate.
  Latencies results;
  double ratio = 0;
  // Read back from a few streams, and seen to be what was sent.
  uint64_t verified_rows = 0;
};

// It leaves the streams in place.
Result<LoadReport> run_load(const LoadOptions& options);
Status delete_load_streams(const LoadOptions& options);

}  // namespace hartley
