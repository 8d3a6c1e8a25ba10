// A lane runs batches on one device.
#pragma once

#include <memory>
#include <span>

#include "engine/job.h"
#include "engine/numa.h"

namespace hartley {

// Used by one thread at a time.
class Lane {
 public:
  virtual ~Lane() = default;

  // Returns when every job has its output or its own error. Fails only if the device did, and the
  // jobs can then be run on another lane.
  virtual Status run(std::span<Job* const> batch) = 0;
  // Where its thread had best run.
  virtual std::optional<NumaNode> node() const { return std::nullopt; }
};

std::unique_ptr<Lane> make_cpu_lane();
void measure_on_cpu(Job& job, const Bundle& bundle, Scratch& scratch);
// Gives a job whose samples are on a GPU its own copy of them.
Status bring_to_host(Job& job);
Status copy_from_gpu(int index, ByteView bytes, uint8_t* to);
// Waits for all that is queued on this GPU.
Status wait_for_gpu(int index);

// Some GPUs, with the pool pinned for as long as this lives.
class Gpu {
 public:
  // Fails with the reason if there is no usable GPU, or if the build has no CUDA; with kIo if one
  // is there and fails. `indexes` may name one several times, and none stands for all.
  static Result<std::unique_ptr<Gpu>> open(std::span<uint8_t> pool, std::vector<int> indexes);
  virtual ~Gpu() = default;

  virtual std::string name() const = 0;
  virtual size_t count() const = 0;
  // On each GPU in turn. The lane allocates now what batches of up to `batch_bytes` need.
  virtual Result<std::unique_ptr<Lane>> make_lane(size_t batch_bytes) = 0;
  // Lets the GPUs copy from the memory at the speed of the bus, while the result lives. Both ends
  // of that block for a while. Null if it cannot be had, and copies are then merely slower.
  virtual std::shared_ptr<void> pin(std::span<uint8_t> /*memory*/) { return nullptr; }
};

}  // namespace hartley
