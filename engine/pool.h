#pragma once

#include <atomic>
#include <deque>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "hartley/types.h"

namespace hartley {

// The one region that all rings take their blocks from. Thread-safe.
//
// Each account has a floor: blocks that are kept for it whatever the others do. A stream's floor
// holds its longest window, so every stream can always make progress. The rest is shared.
class Pool {
 public:
  static constexpr size_t kBlockBytes = size_t{8} << 10;

  class Account {
   public:
    explicit Account(Pool& pool) : pool_(pool) {}
    ~Account();
    Account(const Account&) = delete;
    Account& operator=(const Account&) = delete;

    // Fails if the floors together would pass three quarters of the pool.
    Status set_floor(size_t blocks);
    bool above_floor() const { return used_ > floor_; }

    // Appends as many of `count` blocks as this account may have.
    void take(size_t count, std::deque<uint8_t*>& blocks);
    // Gives back the first `count`.
    void give(size_t count, std::deque<uint8_t*>& blocks);

   private:
    void update(size_t floor, size_t used);

    Pool& pool_;
    size_t floor_ = 0;
    size_t used_ = 0;
  };

  static Result<std::unique_ptr<Pool>> create(size_t bytes);
  ~Pool();
  Pool(const Pool&) = delete;
  Pool& operator=(const Pool&) = delete;

  std::span<uint8_t> memory() const { return memory_; }
  size_t used_bytes() const { return used_ * kBlockBytes; }
  size_t reserved_bytes() const { return floors_ * kBlockBytes; }
  // Less than a sixteenth is left to share.
  bool is_short() const { return claimed_ > blocks_ - blocks_ / 16; }

 private:
  explicit Pool(std::span<uint8_t> memory);

  const std::span<uint8_t> memory_;
  const size_t blocks_;

  std::mutex mutex_;
  // Guarded by mutex_. Blocks go out lowest first, which keeps runs long and the resident set
  // small.
  std::vector<uint64_t> free_;
  size_t first_free_word_ = 0;
  // Written under mutex_. Each account claims the greater of its floor and its use.
  std::atomic<size_t> used_ = 0;
  std::atomic<size_t> floors_ = 0;
  std::atomic<size_t> claimed_ = 0;
};

}  // namespace hartley
