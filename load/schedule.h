#pragma once

#include "load/load.h"

namespace hartley {

// What each stream of a load sends, and when.
struct Schedule {
  using Time = std::chrono::steady_clock::time_point;

  const LoadOptions& options;
  const size_t row_bytes = options.spec.description.row_bytes();
  const uint64_t signal_rows = options.signal.size() / row_bytes;
  Time start;

  bool is_paced() const { return options.rate > 0; }
  Time end() const { return start + options.duration; }
  bool is_stopped() const { return options.stop != nullptr && *options.stop; }
  std::string name_of(uint32_t stream) const {
    return options.spec.description.name + "/" + std::to_string(stream);
  }

  // Where a stream's row lies in the signal.
  uint64_t place_of(uint32_t stream, RowOffset row) const {
    return (signal_rows * stream / options.streams + row.value) % signal_rows;
  }
  // The streams' chunks are spread evenly over time.
  Time due(uint32_t stream, uint64_t chunk) const {
    const double turns = static_cast<double>(chunk) + (stream + 1.0) / options.streams;
    return start + std::chrono::duration_cast<Duration>(turns * period());
  }
  std::chrono::duration<double> period() const {
    return std::chrono::duration<double>(static_cast<double>(options.chunk_rows) / options.rate);
  }
};

}  // namespace hartley
