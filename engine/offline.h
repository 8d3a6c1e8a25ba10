// The engine driven by one thread that waits for it, as the commands that need no daemon do.
#pragma once

#include <future>

#include "engine/engine.h"
#include "engine/pipeline.h"

namespace hartley {

// Runs jobs side by side and gives them back in the order in which they were added.
class JobQueue {
 public:
  explicit JobQueue(Engine& engine) : engine_(engine) {}
  ~JobQueue();
  JobQueue(const JobQueue&) = delete;
  JobQueue& operator=(const JobQueue&) = delete;

  void add(JobPtr job);
  bool empty() const { return jobs_.empty() && !held_; }
  // Enough is under way to keep every lane busy.
  bool full() const { return jobs_.size() >= 4 * engine_.lanes() || bytes_ >= kMostBytes; }
  // Waits for the oldest job.
  JobPtr take();

 private:
  static constexpr size_t kMostBytes = size_t{96} << 20;

  void submit_held();

  Engine& engine_;
  std::deque<std::pair<JobPtr, std::future<void>>> jobs_;
  size_t bytes_ = 0;
  JobPtr held_;  // A job that is alone is kept back, for take() to run on its own thread.
};

// Measures and encodes rows as they are added, in bounded memory.
class Processor {
 public:
  struct Sink {
    std::function<Status(ByteView)> frame;
    // The results of one job. A block's measure is its index among the measures.
    std::function<Status(std::span<const WindowRun>)> results;
  };

  // A pool size that is enough for these measures.
  static size_t pool_bytes(const Description& description, std::span<const MeasureSpec> measures);

  // Without a chain, no frames are made.
  Processor(Engine& engine, const Description& description, RowOffset first,
            std::optional<Chain> chain, Sink sink);

  Status set_measures(std::span<const MeasureSpec> measures);
  // The rows must follow those before them.
  Status add(const RowBlock& block);
  // Waits for the output of every full window and full frame so far.
  Status catch_up();
  // Ends the last frame too.
  Status finish();

 private:
  Status cut_jobs(bool lone_windows);
  Status take_one();

  Pipeline pipeline_;
  JobQueue queue_;
  const bool makes_frames_;
  Sink sink_;
};

}  // namespace hartley
