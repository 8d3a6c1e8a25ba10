#include "engine/engine.h"

#include <malloc.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <future>

#include "kernels/core/error.h"

namespace hartley {
namespace {

// A call to a GPU that is stuck may never return, so it gets a thread that can be left behind.
template <typename Call>
std::shared_ptr<void> unless_failed(const std::atomic<bool>& has_failed, Call call) {
  std::packaged_task<std::shared_ptr<void>()> task(std::move(call));
  auto outcome = task.get_future();
  std::thread(std::move(task)).detach();
  while (outcome.wait_for(std::chrono::milliseconds(20)) != std::future_status::ready) {
    if (has_failed) return nullptr;
  }
  return outcome.get();
}

constexpr unsigned kMostDefaultLanes = 16;
constexpr size_t kMostBatchJobs = 4096;
// Pages that are given back must be faulted in again, which is worth it only beyond this.
constexpr size_t kLargeHeapBytes = size_t{224} << 20;
// A CPU lane takes small jobs together up to this size, to visit the queue less often.
constexpr size_t kCpuBatchBytes = size_t{32} << 10;
constexpr int kBackgroundNiceness = 10;
// Together they keep slight jobs to a tenth of their callers' time.
constexpr size_t kMostSlightBytes = size_t{32} << 10;
constexpr std::chrono::milliseconds kSlightInterval{1};
constexpr double kNeverPays = 1e12;

bool suits_gpu(const Job& job) {
  return job.channels.empty() && std::ranges::all_of(job.runs, [](const WindowRun& run) {
           return run.measure->suits_gpu(run.windows(), run.results.channels);
         });
}

}  // namespace

Result<DeviceChoice> parse_device_choice(std::string_view text) {
  constexpr std::array<std::string_view, 3> kNames = {"auto", "cpu", "gpu"};
  const auto* found = std::ranges::find(kNames, text);
  if (found == kNames.end()) return unknown_name("device", text, kNames);
  return static_cast<DeviceChoice>(found - kNames.begin());
}

Result<std::vector<int>> parse_gpus(std::string_view text) {
  constexpr uint64_t kMostGpus = 64;
  std::vector<int> indexes;
  if (trim(text).empty()) return indexes;
  for (const std::string_view part : split(text, ',')) {
    const uint64_t index = parse_count(trim(part)).value_or(kMostGpus);
    if (index >= kMostGpus || indexes.size() == kMostGpus) {
      return error(Code::kUsage, "{} must list up to {} GPUs by their indexes, as in 0,1",
                   quoted_text(text), kMostGpus);
    }
    indexes.push_back(static_cast<int>(index));
  }
  return indexes;
}

unsigned available_cores() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
}

void tune_allocator() {
  mallopt(M_MMAP_THRESHOLD, 4 << 20);
  mallopt(M_TRIM_THRESHOLD, 32 << 20);
  mallopt(M_ARENA_MAX, 8);
}

void release_free_memory() {
  if (mallinfo2().arena > kLargeHeapBytes) malloc_trim(0);
}

Result<std::unique_ptr<Engine>> Engine::start(EngineOptions options) {
  if (options.cpu_lanes == 0) options.cpu_lanes = std::min(available_cores(), kMostDefaultLanes);
  std::unique_ptr<Engine> engine(new Engine(std::move(options)));
  HARTLEY_ASSIGN(engine->pool_, Pool::create(engine->options_.pool_bytes));
  for (const Rank rank : {Rank::kPlain, Rank::kBackground, Rank::kUrgent}) {
    if (rank != Rank::kPlain && !engine->options_.has_background) break;
    for (unsigned i = 0; i < engine->options_.cpu_lanes; ++i)
      engine->workers_.emplace_back(Device::kCpu, rank).lane = make_cpu_lane();
  }
  if (engine->options_.device == DeviceChoice::kCpu) {
    engine->gpu_note_ = "the device is set to cpu";
  } else if (const Status started = engine->start_gpu(); !started.ok()) {
    if (engine->options_.device == DeviceChoice::kGpu) {
      return error(Code::kUnsupported, "the GPU cannot be used: {}; choose the device auto or cpu",
                   started.message());
    }
    while (engine->workers_.back().device == Device::kGpu) engine->workers_.pop_back();
    engine->gpu_.reset();
    engine->gpu_note_ = started.message();
    // It is there, and has no room or does not work.
    if (started.code() == Code::kIo) engine->fail_gpu(started);
  }
  engine->gpu_workers_ = std::ranges::count(engine->workers_, Device::kGpu, &Worker::device);
  if (engine->gpu_workers_ > 0 && engine->options_.gpu_timeout > Duration()) {
    engine->watchdog_.emplace(engine->options_.gpu_timeout,
                              [self = engine.get()](const Lane& lane, std::vector<JobPtr> jobs) {
                                self->give_up(lane, std::move(jobs));
                              });
  }
  for (Worker& worker : engine->workers_) {
    worker.thread = std::thread([self = engine.get(), &worker] { self->work(worker); });
    pthread_setname_np(worker.thread.native_handle(),
                       worker.device == Device::kGpu ? "gpu-lane" : "cpu-lane");
  }
  return engine;
}

Status Engine::start_gpu() {
  HARTLEY_ASSIGN(gpu_, options_.open_gpu(pool_->memory(), options_.gpus));
  for (unsigned i = 0; i < options_.gpu_lanes * gpu_->count(); ++i) {
    const Rank rank =
        i / gpu_->count() >= options_.gpu_lanes / 2 ? Rank::kBackground : Rank::kPlain;
    HARTLEY_ASSIGN(workers_.emplace_back(Device::kGpu, rank).lane,
                   gpu_->make_lane(options_.batch_bytes));
  }
  if (options_.device == DeviceChoice::kAuto) {
    HARTLEY_ASSIGN(model_, CostModel::calibrate(*workers_.front().lane, *workers_.back().lane,
                                                pool_->memory()));
  }
  gpu_note_ = gpu_->name();
  gpu_state_ = GpuState::kReady;
  return {};
}

Engine::~Engine() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
    wake_all();
  }
  // The CPU's come first, and end only once each of the GPU's has ended or is stuck.
  for (Worker& worker : workers_) {
    if (worker.is_stuck) {
      // It may yet wake, so all that it uses is left in place.
      worker.thread.detach();
      std::ignore = std::tuple(worker.lane.release(), gpu_.release(), pool_.release());
    }
    if (worker.thread.joinable()) worker.thread.join();
  }
}

std::shared_ptr<void> Engine::pin(std::span<uint8_t> memory) {
  if (gpu_state_ != GpuState::kReady) return nullptr;
  std::shared_ptr<void> pinned =
      unless_failed(*has_failed_, [gpu = gpu_.get(), memory] { return gpu->pin(memory); });
  if (!pinned) return nullptr;
  return {memory.data(), [pinned = std::move(pinned), has_failed = has_failed_](void*) mutable {
            unless_failed(*has_failed,
                          [last = std::move(pinned)]() mutable { return last = nullptr; });
          }};
}

void Engine::wake_all() {
  for (Queue* queue : {&for_gpu_, &for_cpu_, &for_background_, &for_urgent_})
    queue->ready.notify_all();
}

void Engine::fail_gpu(const Status& cause) {
  {
    const std::lock_guard lock(mutex_);
    if (gpu_state_.exchange(GpuState::kFailed) == GpuState::kFailed) return;
    *has_failed_ = true;
    for (const auto& [from, to] :
         {std::pair(&for_gpu_, &for_cpu_), std::pair(&for_gpu_background_, &for_background_)}) {
      for (Queued& queued : std::exchange(from->jobs, {})) to->jobs.push_back(std::move(queued));
    }
    wake_all();
  }
  if (options_.on_gpu_failure) options_.on_gpu_failure(cause);
}

void Engine::give_up(const Lane& lane, std::vector<JobPtr> jobs) {
  fail_gpu(error(Code::kIo, "a batch has not returned within engine.gpu_timeout, {}",
                 format_duration(options_.gpu_timeout)));
  for (JobPtr& job : jobs) submit(std::move(job));
  const std::lock_guard lock(mutex_);
  for (Worker& worker : workers_) {
    if (worker.lane.get() == &lane) worker.is_stuck = true;
  }
  --gpu_workers_;
  wake_all();
}

std::vector<CostModel::Crossover> Engine::crossovers() const {
  return model_ ? model_->crossovers() : std::vector<CostModel::Crossover>();
}

Device Engine::choose(const Job& job, Cost& cost) const {
  if (gpu_state_ != GpuState::kReady) return Device::kCpu;
  if (!suits_gpu(job)) {
    // So that no GPU lane takes it among small jobs.
    cost.gpu = kNeverPays;
    return Device::kCpu;
  }
  if (!model_) return Device::kGpu;
  cost = model_->cost(job);
  return model_->pays_alone(cost) ? Device::kGpu : Device::kCpu;
}

bool Engine::small_jobs_pay() const {
  if (!model_ || gpu_state_ != GpuState::kReady || for_cpu_.jobs.size() < 2) return false;
  return model_->pays_alone(for_cpu_.total);
}

void Engine::submit(JobPtr job) {
  job->submitted = Instant::clock::now();
  Cost cost;
  Device device = choose(*job, cost);
  // In a batch, small jobs share the launches that make up most of their own cost on the GPU.
  if (model_ && device == Device::kCpu && cost.gpu < 4 * model_->gpu_trip())
    cost.gpu = cost.cpu / 8;
  std::unique_lock lock(mutex_);
  if (gpu_state_ != GpuState::kReady) device = Device::kCpu;
  const bool waits = is_for_background(*job);
  Queue& on_cpu = job->is_urgent && options_.has_background ? for_urgent_ : for_cpu_;
  Queue& queue = device == Device::kGpu ? (waits ? for_gpu_background_ : for_gpu_)
                                        : (waits ? for_background_ : on_cpu);
  queue.jobs.push_back({std::move(job), cost});
  queue.total = {queue.total.cpu + cost.cpu, queue.total.gpu + cost.gpu};
  const bool call_gpu = device == Device::kCpu && small_jobs_pay();
  lock.unlock();
  queue.ready.notify_one();
  if (call_gpu) for_gpu_.ready.notify_one();
  if (&queue == &for_gpu_background_) for_gpu_.ready.notify_all();
}

void Engine::run(Job& job) {
  Cost cost;
  Job* const batch[] = {&job};
  if (options_.on_batch) job.submitted = Instant::clock::now();
  const bool tiny = model_ && model_->is_tiny(job);
  if (!tiny && choose(job, cost) == Device::kGpu) {
    if (watchdog_) {
      // This thread must not be the one that gets stuck.
      const auto done = std::make_shared<std::promise<void>>();
      job.on_done = [done] { done->set_value(); };
      submit(JobPtr(JobPtr(), &job));
      return done->get_future().wait();
    }
    if (run_on(workers_.back(), batch)) return;
  }
  run_on(workers_[is_for_background(job) ? options_.cpu_lanes : 0], batch);
}

bool Engine::run_if_slight(Job& job) {
  Cost cost;
  if (!job.is_urgent || std::max(job.input_bytes(), job.output_bytes()) > kMostSlightBytes ||
      choose(job, cost) != Device::kCpu)
    return false;
  job.submitted = Instant::clock::now();
  if (job.submitted < next_slight_.load()) return false;
  next_slight_ = job.submitted + kSlightInterval;
  thread_local Worker own{.device = Device::kCpu, .lane = make_cpu_lane()};
  Job* const batch[] = {&job};
  return run_on(own, batch);
}

bool Engine::run_on(Worker& worker, std::span<Job* const> batch) {
  const std::lock_guard turn(worker.turn);
  if (worker.device == Device::kGpu && gpu_state_ != GpuState::kReady) return false;
  const Instant started = options_.on_batch ? Instant::clock::now() : Instant();
  if (const Status status = worker.lane->run(batch); !status.ok()) {
    fail_gpu(status);
    return false;
  }
  if (options_.on_batch) options_.on_batch({worker.device, batch, started, Instant::clock::now()});
  return true;
}

std::vector<JobPtr> Engine::take(Queue& queue, size_t most_bytes) {
  std::vector<JobPtr> jobs;
  for (size_t bytes = 0; !queue.jobs.empty() && jobs.size() < kMostBatchJobs;) {
    Queued& next = queue.jobs.front();
    bytes += std::max(next.job->input_bytes(), next.job->output_bytes());
    if (bytes > most_bytes && !jobs.empty()) break;
    queue.total = {queue.total.cpu - next.cost.cpu, queue.total.gpu - next.cost.gpu};
    jobs.push_back(std::move(next.job));
    queue.jobs.pop_front();
  }
  if (queue.jobs.empty()) {
    queue.total = {};
  } else {
    queue.ready.notify_one();
  }
  return jobs;
}

void Engine::work(Worker& worker) {
  const bool on_gpu = worker.device == Device::kGpu;
  const bool is_background = worker.rank == Rank::kBackground;
  Queue& own = on_gpu                         ? for_gpu_
               : is_background                ? for_background_
               : worker.rank == Rank::kUrgent ? for_urgent_
                                              : for_cpu_;
  // On Linux this affects the thread alone. If it fails, the lane merely competes as an equal.
  if (is_background && !on_gpu) std::ignore = nice(kBackgroundNiceness);
  if (const std::optional<NumaNode> node = worker.lane->node()) node->adopt_thread();
  std::vector<Job*> batch;
  while (true) {
    std::unique_lock lock(mutex_);
    const auto next_queue = [&]() -> Queue* {
      if (!own.jobs.empty()) return &own;
      if (on_gpu && is_background && !for_gpu_background_.jobs.empty()) return &for_gpu_background_;
      return on_gpu && small_jobs_pay() ? &for_cpu_ : nullptr;
    };
    own.ready.wait(lock, [&] {
      return next_queue() != nullptr || (stopping_ && (on_gpu || gpu_workers_ == 0));
    });
    Queue* const queue = next_queue();
    if (queue == nullptr) {
      if (on_gpu && --gpu_workers_ == 0) wake_all();
      return;
    }
    std::vector<JobPtr> jobs = take(*queue, on_gpu ? options_.batch_bytes : kCpuBatchBytes);
    lock.unlock();

    batch.clear();
    for (const JobPtr& job : jobs) batch.push_back(job.get());
    bool is_done = false;
    if (on_gpu && watchdog_) {
      const Instant started = Instant::clock::now();
      const std::optional<Status> status = watchdog_->run(*worker.lane, jobs);
      // The engine may be gone.
      if (!status) return;
      is_done = status->ok();
      if (!is_done) fail_gpu(*status);
      if (is_done && options_.on_batch)
        options_.on_batch({worker.device, batch, started, Instant::clock::now()});
    } else {
      is_done = run_on(worker, batch);
    }
    if (!is_done) {
      for (JobPtr& job : jobs) submit(std::move(job));
      continue;
    }
    for (const JobPtr& job : jobs) std::exchange(job->on_done, nullptr)();
  }
}

}  // namespace hartley
