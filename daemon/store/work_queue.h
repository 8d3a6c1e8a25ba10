#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace hartley {

// A thread that takes whatever has queued up as one batch, so that one sync serves it all.
template <typename Item>
class WorkQueue {
 public:
  using Work = std::function<void(std::vector<Item>&)>;
  // Runs after each batch, and after each quiet moment. It returns whether it has more to do.
  using Tend = std::function<bool(bool is_quiet)>;

  WorkQueue(const char* name, size_t most, Work work, Tend tend = {})
      : thread_([this, most, work = std::move(work), tend = std::move(tend)] {
          run(most, work, tend);
        }) {
    pthread_setname_np(thread_.native_handle(), name);
  }

  ~WorkQueue() { stop(); }
  WorkQueue(const WorkQueue&) = delete;
  WorkQueue& operator=(const WorkQueue&) = delete;

  // Finishes what has been queued. Later items are dropped.
  void stop() {
    {
      const std::lock_guard lock(mutex_);
      stopping_ = true;
    }
    ready_.notify_one();
    if (thread_.joinable()) thread_.join();
  }

  void push(Item item) {
    const std::lock_guard lock(mutex_);
    items_.push_back(std::move(item));
    ready_.notify_one();
  }

 private:
  static constexpr std::chrono::milliseconds kQuiet{100};

  void run(size_t most, const Work& work, const Tend& tend) {
    const auto called = [this] { return !items_.empty() || stopping_; };
    // The lists keep their room, so that a push does not allocate.
    std::vector<Item> taken;
    std::vector<Item> batch;
    auto next = taken.begin();
    for (bool more = false, is_quiet = false;;) {
      if (next == taken.end()) {
        taken.clear();
        std::unique_lock lock(mutex_);
        if (!tend) ready_.wait(lock, called);
        if (!more) is_quiet = !ready_.wait_for(lock, kQuiet, called);
        if (items_.empty() && stopping_) return;
        taken.swap(items_);
        next = taken.begin();
      }
      while (next != taken.end() && batch.size() < most) batch.push_back(std::move(*next++));
      is_quiet = is_quiet && batch.empty();
      if (!batch.empty()) work(batch);
      batch.clear();
      more = tend && tend(is_quiet);
    }
  }

  std::mutex mutex_;
  std::condition_variable ready_;
  // Guarded by mutex_.
  std::vector<Item> items_;
  bool stopping_ = false;

  std::thread thread_;
};

}  // namespace hartley
