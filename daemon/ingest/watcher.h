#pragma once

#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <set>
#include <utility>

#include "daemon/store/records.h"

namespace hartley {

// Lets one thread sleep until any of several streams has changed.
class Watcher {
 public:
  void poke(StreamId id) {
    const std::lock_guard lock(mutex_);
    if (changed_.insert(id).second) ready_.notify_one();
  }

  std::set<StreamId> wait(Duration most) {
    std::unique_lock lock(mutex_);
    ready_.wait_for(lock, most, [this] { return !changed_.empty(); });
    return std::exchange(changed_, {});
  }

 private:
  std::mutex mutex_;
  std::condition_variable ready_;
  std::set<StreamId> changed_;  // Guarded by mutex_.
};

// Watchers leave by being destroyed. Not thread-safe.
class Watchers {
 public:
  void add(const std::shared_ptr<Watcher>& watcher) {
    std::erase_if(all_, [](const std::weak_ptr<Watcher>& weak) { return weak.expired(); });
    all_.push_back(watcher);
  }

  bool any() const {
    return std::ranges::any_of(all_, [](const auto& weak) { return !weak.expired(); });
  }

  void poke(StreamId id) const {
    for (const std::weak_ptr<Watcher>& weak : all_) {
      if (const auto watcher = weak.lock()) watcher->poke(id);
    }
  }

 private:
  std::vector<std::weak_ptr<Watcher>> all_;
};

}  // namespace hartley
