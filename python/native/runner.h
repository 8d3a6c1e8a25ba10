// Running one call's jobs: on the caller's thread if they are brief, and else on the engine that
// the process shares.
#pragma once

#include "engine/offline.h"

namespace hartley::python {

// Where a call is to run, and how it hears that it should stop.
struct Call {
  DeviceChoice device = DeviceChoice::kAuto;
  std::function<Status()> poll;
};

// Interleaved rows that the caller keeps.
struct Samples {
  ByteView bytes;
  std::optional<int> gpu;  // That holds them.
};

// `work` is about what one core would take, in ns.
Result<Engine*> shared_engine(DeviceChoice device, uint64_t work, std::optional<int> gpu = {});

class Runner {
 public:
  using Take = std::function<Status(Job&)>;

  static Result<std::unique_ptr<Runner>> start(const Call& call, uint64_t work,
                                               std::optional<int> gpu = {});

  // Jobs are handed to their `take` in the order in which they were added.
  Status add(JobPtr job, Take take);
  Status finish();

 private:
  explicit Runner(const Call& call) : call_(call) {}
  Status take_one();

  const Call& call_;
  std::optional<JobQueue> queue_;
  std::deque<Take> takes_;
};

}  // namespace hartley::python
