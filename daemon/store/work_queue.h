#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace hartley {

// A thread that takes whatever has queued up as one batch, so that one sync serves it all.
template <typename Item>
class WorkQueue {
 public:
  // `idle` runs after a quiet moment, and again for as long as it returns true and nothing queues.
  WorkQueue(const char* name, size_t most, std::function<void(std::vector<Item>&)> work,
            std::function<bool()> idle)
      : thread_([this, most, work = std::move(work), idle = std::move(idle)] {
          run(most, work, idle);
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

  void run(size_t most, const std::function<void(std::vector<Item>&)>& work,
           const std::function<bool()>& idle) {
    const auto called = [this] { return !items_.empty() || stopping_; };
    std::unique_lock lock(mutex_);
    while (true) {
      for (bool more = !ready_.wait_for(lock, kQuiet, called); more && !called(); lock.lock()) {
        lock.unlock();
        more = idle();
      }
      ready_.wait(lock, called);
      if (items_.empty()) return;
      std::vector<Item> batch;
      for (; !items_.empty() && batch.size() < most; items_.pop_front())
        batch.push_back(std::move(items_.front()));
      lock.unlock();
      work(batch);
      batch.clear();
      lock.lock();
    }
  }

  std::mutex mutex_;
  std::condition_variable ready_;
  // Guarded by mutex_.
  std::deque<Item> items_;
  bool stopping_ = false;

  std::thread thread_;
};

}  // namespace hartley
