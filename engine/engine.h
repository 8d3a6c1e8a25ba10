#pragma once

#include <condition_variable>
#include <thread>

#include "engine/cost_model.h"
#include "engine/watchdog.h"

namespace hartley {

enum class DeviceChoice : uint8_t { kAuto, kCpu, kGpu };
Result<DeviceChoice> parse_device_choice(std::string_view text);

// Indexes joined by commas. None stands for every GPU.
Result<std::vector<int>> parse_gpus(std::string_view text);

enum class GpuState : uint8_t { kAbsent, kReady, kFailed };

struct BatchReport {
  Device device;
  std::span<Job* const> jobs;
  Instant started;
  Instant finished;
};

struct EngineOptions {
  DeviceChoice device = DeviceChoice::kAuto;
  size_t pool_bytes = size_t{512} << 20;
  size_t batch_bytes = size_t{8} << 20;
  unsigned cpu_lanes = 0;       // 0 is one for each core, up to 16.
  unsigned gpu_lanes = 4;       // On each GPU.
  std::vector<int> gpus = {0};  // None stands for all.
  // Costly jobs get CPU lanes of their own, which run only when the others leave time, and may use
  // only half of the GPU lanes. Urgent jobs get CPU lanes of their own too.
  bool has_background = false;
  // A batch that takes longer on the GPU counts as a failure of it. 0 is no limit.
  Duration gpu_timeout{};

  // Both may be called on any thread.
  std::function<void(const BatchReport&)> on_batch;
  std::function<void(const Status&)> on_gpu_failure;
  // Tests replace it, to schedule onto a GPU that is not there.
  std::function<Result<std::unique_ptr<Gpu>>(std::span<uint8_t>, std::vector<int>)> open_gpu =
      Gpu::open;
};

// The cores that this process may run on.
unsigned available_cores();

// For a program's main(). Frames and messages of about 1 MiB come and go all the time, and by
// default glibc would map and fault in each one afresh.
void tune_allocator();
// Gives the system the pages that a large heap holds between live blocks.
void release_free_memory();

// The pool, the lanes, and the choice of which lane runs what. Thread-safe.
//
// A job goes to the GPU if it pays for a trip alone, and else to the CPU. When small jobs queue up
// until together they pay, a GPU lane takes them as one batch. If the GPU fails, its work is redone
// on the CPU and it is not used again.
class Engine {
 public:
  static Result<std::unique_ptr<Engine>> start(EngineOptions options);
  // Finishes the jobs that were submitted.
  ~Engine();

  Pool& pool() { return *pool_; }
  GpuState gpu_state() const { return gpu_state_; }
  // The GPU's name, or why none is in use.
  const std::string& gpu_note() const { return gpu_note_; }
  // Empty unless the device is chosen by cost.
  std::vector<CostModel::Crossover> crossovers() const;
  // That one job may run on.
  size_t lanes() const {
    return workers_.size() - (options_.has_background ? 2 * options_.cpu_lanes : 0);
  }
  size_t gpu_lanes() const { return gpu_ ? options_.gpu_lanes * gpu_->count() : 0; }
  // How many costly jobs one piece of work may have under way, so that others get lanes too.
  size_t costly_share() const {
    return options_.has_background ? std::max<size_t>(lanes() / 2, 1) : 4 * lanes();
  }

  // As Gpu::pin() does, but neither end waits for a GPU that has failed.
  std::shared_ptr<void> pin(std::span<uint8_t> memory);

  // Calls the job's on_done when it has run.
  void submit(JobPtr job);
  // Runs the job on this thread, which saves two thread switches when the caller would only wait.
  void run(Job& job);
  // The same for an urgent job that takes less than waking a lane would, and only now and then.
  // Returns whether it has run.
  bool run_if_slight(Job& job);

 private:
  enum class Rank : uint8_t { kPlain, kBackground, kUrgent };
  struct Worker {
    Device device;
    Rank rank = Rank::kPlain;
    std::mutex turn;  // Held while the lane runs.
    std::unique_ptr<Lane> lane;
    std::thread thread;
    bool is_stuck = false;  // Its thread was given up on. Guarded by mutex_.
  };
  struct Queued {
    JobPtr job;
    Cost cost;
  };
  struct Queue {
    std::deque<Queued> jobs;
    Cost total;
    std::condition_variable ready;
  };

  explicit Engine(EngineOptions options) : options_(std::move(options)) {}
  Status start_gpu();
  Device choose(const Job& job, Cost& cost) const;
  bool run_on(Worker& worker, std::span<Job* const> batch);
  bool is_for_background(const Job& job) const { return job.is_costly && options_.has_background; }
  void work(Worker& worker);
  void fail_gpu(const Status& cause);
  void give_up(const Lane& lane, std::vector<JobPtr> jobs);
  // These need mutex_.
  void wake_all();
  bool small_jobs_pay() const;
  std::vector<JobPtr> take(Queue& queue, size_t most_bytes);

  EngineOptions options_;
  std::unique_ptr<Pool> pool_;
  std::unique_ptr<Gpu> gpu_;
  std::string gpu_note_;
  std::atomic<GpuState> gpu_state_ = GpuState::kAbsent;
  const std::shared_ptr<std::atomic<bool>> has_failed_ = std::make_shared<std::atomic<bool>>();
  std::optional<CostModel> model_;
  std::atomic<Instant> next_slight_{};
  std::deque<Worker> workers_;  // The CPU's by rank, then the GPU's.

  std::mutex mutex_;
  // Guarded by mutex_.
  Queue for_cpu_;
  Queue for_background_;
  Queue for_urgent_;
  Queue for_gpu_;
  Queue for_gpu_background_;  // Its lanes wait on for_gpu_.ready, and take those jobs first.
  bool stopping_ = false;
  size_t gpu_workers_ = 0;  // That may yet hand jobs to the CPU.

  std::optional<Watchdog> watchdog_;
};

}  // namespace hartley
