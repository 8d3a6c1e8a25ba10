// Threads that run tasks and timers. It keeps Asio's headers out of the rest of the daemon.
#pragma once

#include <functional>
#include <memory>

#include "engine/job.h"

namespace hartley {

class Executor {
 public:
  using Task = std::function<void()>;

  Executor(unsigned threads, const char* name);
  ~Executor();
  Executor(const Executor&) = delete;
  Executor& operator=(const Executor&) = delete;

  void post(Task task);
  // Waits for the tasks that are running. No others will start.
  void stop();

  // Not thread-safe. It must not outlive its executor.
  class Timer {
   public:
    explicit Timer(Executor& executor);
    ~Timer();
    Timer(const Timer&) = delete;
    Timer& operator=(const Timer&) = delete;

    // Takes the place of the task that was set before, unless that is already due.
    void set(Instant when, Task task);

   private:
    struct State;
    std::unique_ptr<State> state_;
  };

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace hartley
