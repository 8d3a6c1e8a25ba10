#include "native/runner.h"

#include <pthread.h>

#include <map>

#include "kernels/core/error.h"

namespace hartley::python {
namespace {

// In ns. Waking lanes costs a tenth of the first, and starting a GPU about the second.
constexpr uint64_t kBriefWork = 500'000;
constexpr uint64_t kGpuStartWork = 750'000'000;

// They are never destroyed: at exit CUDA may be gone first, and a forked child has none of their
// threads.
struct Engines {
  std::mutex mutex;
  std::map<std::pair<DeviceChoice, int>, std::unique_ptr<Engine>> started;
};

Engines& engines() {
  static Engines* own = [] {
    pthread_atfork(nullptr, nullptr, [] { own = new Engines; });
    return new Engines;
  }();
  return *own;
}

}  // namespace

Result<Engine*> shared_engine(DeviceChoice device, uint64_t work, std::optional<int> gpu) {
  if (device == DeviceChoice::kAuto && gpu) {
    // The array's owner may hold the memory that lanes would need.
    const Result<Engine*> there = shared_engine(DeviceChoice::kGpu, work, gpu);
    return there.ok() ? there : shared_engine(DeviceChoice::kCpu, work, gpu);
  }
  Engines& all = engines();
  const std::lock_guard lock(all.mutex);
  if (device == DeviceChoice::kAuto && !all.started.contains({device, 0}) &&
      work < kGpuStartWork * available_cores())
    device = DeviceChoice::kCpu;
  const std::pair key(device, device == DeviceChoice::kGpu ? gpu.value_or(0) : 0);
  if (!all.started.contains(key)) {
    // Rows stay in the caller's arrays, so the pool is hardly used.
    HARTLEY_ASSIGN(
        auto engine,
        Engine::start({.device = device, .pool_bytes = size_t{16} << 20, .gpus = {key.second}}));
    all.started[key] = std::move(engine);
  }
  return all.started[key].get();
}

Result<std::unique_ptr<Runner>> Runner::start(const Call& call, uint64_t work,
                                              std::optional<int> gpu) {
  std::unique_ptr<Runner> runner(new Runner(call));
  if (gpu) HARTLEY_TRY(wait_for_gpu(*gpu));
  if (work <= kBriefWork && !gpu && call.device != DeviceChoice::kGpu) return runner;
  HARTLEY_ASSIGN(Engine* const engine, shared_engine(call.device, work, gpu));
  runner->queue_.emplace(*engine);
  return runner;
}

Status Runner::add(JobPtr job, Take take) {
  if (!queue_) {
    thread_local const std::unique_ptr<Lane> lane = make_cpu_lane();
    HARTLEY_TRY(lane->run(std::array{job.get()}));
    HARTLEY_TRY(job->status);
    return take(*job);
  }
  queue_->add(std::move(job));
  takes_.push_back(std::move(take));
  while (queue_->full()) HARTLEY_TRY(take_one());
  return {};
}

Status Runner::take_one() {
  HARTLEY_ASSIGN(const JobPtr job, queue_->take(call_.poll));
  const Take take = std::move(takes_.front());
  takes_.pop_front();
  HARTLEY_TRY(job->status);
  return take(*job);
}

Status Runner::finish() {
  while (!takes_.empty()) HARTLEY_TRY(take_one());
  return {};
}

}  // namespace hartley::python
