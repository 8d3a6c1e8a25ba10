// A lane runs batches on one device.
#pragma once

#include <memory>
#include <span>

#include "engine/job.h"

namespace hartley {

// Used by one thread at a time.
class Lane {
 public:
  virtual ~Lane() = default;

  // Returns when every job has its output or its own error. Fails only if the device did, and the
  // jobs can then be run on another lane.
  virtual Status run(std::span<Job* const> batch) = 0;
};

std::unique_ptr<Lane> make_cpu_lane();

// The first GPU, with the pool pinned for as long as this lives.
class Gpu {
 public:
  // Fails with the reason if there is no usable GPU, or if the build has no CUDA.
  static Result<std::unique_ptr<Gpu>> open(std::span<uint8_t> pool);
  virtual ~Gpu() = default;

  virtual std::string name() const = 0;
  // The lane allocates now what batches of up to `batch_bytes` need.
  virtual Result<std::unique_ptr<Lane>> make_lane(size_t batch_bytes) = 0;
};

}  // namespace hartley
