// What all streams share.
#pragma once

#include "daemon/config.h"
#include "daemon/executor.h"
#include "daemon/metrics.h"
#include "daemon/store/store.h"

namespace hartley {

// Memory outside the pool. Work that would add to a budget waits while it is spent. Thread-safe.
class Budget {
 public:
  explicit Budget(size_t bytes) : bytes_(bytes) {}

  void raise_to(size_t bytes) { bytes_ = std::max<size_t>(bytes_, bytes); }
  bool is_spent() const { return used_ >= bytes_; }
  // Counts the bytes for as long as the pointer, or a copy of it, lives.
  std::shared_ptr<void> hold(size_t bytes) {
    used_ += bytes;
    return {nullptr, [this, bytes](void*) { used_ -= bytes; }};
  }

 private:
  std::atomic<size_t> bytes_;
  std::atomic<size_t> used_ = 0;
};

struct Services {
  const Config& config;
  Metrics& metrics;
  Engine& engine;
  Store& store;
  Executor& timers;    // Its tasks never block.
  Executor& readers;   // For tasks that read the store.
  Budget& output;      // Frames and results on their way to the store.
  Budget& journal;     // Rows on their way to the journal.
  Budget& read_ahead;  // Frames being decoded for readers that have yet to ask for them.

  // Asks all streams to give back the memory that they can.
  std::function<void()> relieve;
  std::atomic<size_t> streams_with_writers = 0;
};

}  // namespace hartley
