#pragma once

#include "daemon/store/file_system.h"
#include "daemon/store/records.h"
#include "formats/time_text.h"

namespace hartley {

struct LocalStoreOptions {
  std::string folder;
  uint64_t segment_bytes = uint64_t{64} << 20;
  // Its ages hold for every stream, and its sizes for all of them together.
  Retention retention;
  std::function<Retention(const StreamRecord&)> retention_of = &StreamRecord::retention;
  bool pauses_retention = false;

  // Emptying SQLite's log can take 4 MiB, and moving a frame 1 MiB.
  uint64_t least_reserve_bytes = uint64_t{8} << 20;
  // A stream takes no rows until it has read those whose results it computes again. So behind more
  // than this, results that are damaged count as lost.
  uint64_t most_recomputed_bytes = uint64_t{256} << 20;
  // A start makes frames of what the journal has of up to this many streams. More would take long,
  // so their rows stay there.
  size_t most_framed_streams = 256;
  uint64_t journal_file_bytes = uint64_t{16} << 20;
  Duration sweep_interval = std::chrono::milliseconds(250);
  std::shared_ptr<FileSystem> files = FileSystem::posix();
  std::function<int64_t()> wall_clock = wall_time;
  // From any start. It never steps.
  std::function<Duration()> steady_clock = [] {
    return std::chrono::steady_clock::now().time_since_epoch();
  };
};

}  // namespace hartley
