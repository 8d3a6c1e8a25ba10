#pragma once

#include <condition_variable>
#include <list>
#include <thread>

#include "engine/lane.h"

namespace hartley {

// Takes a batch away from a lane that does not return. Thread-safe.
//
// Such a lane may wake at any time, so it works on copies of the jobs, and the pool that it reads
// must never be unmapped.
class Watchdog {
 public:
  // It is called on the watchdog's thread, with the jobs as they were given.
  using OnTimeout = std::function<void(const Lane&, std::vector<JobPtr>)>;

  Watchdog(std::chrono::nanoseconds timeout, OnTimeout on_timeout);
  ~Watchdog();
  Watchdog(const Watchdog&) = delete;
  Watchdog& operator=(const Watchdog&) = delete;

  // Gives nothing if the jobs were taken away. By then the watchdog and its owner may be gone.
  std::optional<Status> run(Lane& lane, std::vector<JobPtr>& jobs);

 private:
  struct Flight {
    const Lane& lane;
    std::vector<JobPtr>& jobs;
    Instant deadline;
    std::atomic<bool> is_over = false;  // Whoever sets it has the jobs.
    std::atomic<bool> is_taken = false;
  };

  void watch();

  const std::chrono::nanoseconds timeout_;
  const OnTimeout on_timeout_;
  std::mutex mutex_;
  std::condition_variable stop_;
  // Guarded by mutex_.
  std::list<std::shared_ptr<Flight>> flights_;  // The oldest first.
  bool stopping_ = false;

  std::thread thread_;
};

}  // namespace hartley
