#pragma once

#include <array>
#include <atomic>
#include <cstdlib>
#include <memory>
#include <new>

#include "kernels/core/sample.h"

namespace hartley {

// Working memory that a thread keeps between calls, so that the hot path does not allocate.
class Scratch {
 public:
  // A call that needs several buffers at once takes each from its own slot.
  enum Slot : uint8_t { kChannel, kSymbols, kCounts, kSorted, kTiles, kWindow, kRanks, kSlotCount };

  // Uninitialised and aligned for any vector, with a vector's worth of slack behind it. Valid
  // until the slot is asked for again.
  template <typename T>
  T* get(Slot slot, size_t count) {
    Buffer& buffer = buffers_[slot];
    const size_t bytes = round_up(count * sizeof(T), kAlignment) + kAlignment;
    if (bytes > buffer.size) {
      buffer = {};
      buffer.data.reset(std::aligned_alloc(kAlignment, bytes));
      if (!buffer.data) throw std::bad_alloc();
      buffer.size = bytes;
    }
    return static_cast<T*>(buffer.data.get());
  }

  // Frees every buffer above `bytes`.
  void trim(size_t bytes) {
    for (Buffer& buffer : buffers_) {
      if (buffer.size > bytes) buffer = {};
    }
  }

  // Work that can take minutes asks this as it goes. Once it is set, any result will do.
  bool is_abandoned() const {
    return abandoned_ != nullptr && abandoned_->load(std::memory_order_relaxed);
  }
  void watch(const std::atomic<bool>* abandoned) { abandoned_ = abandoned; }

 private:
  static constexpr size_t kAlignment = 64;

  struct Free {
    void operator()(void* memory) const { std::free(memory); }
  };
  struct Buffer {
    std::unique_ptr<void, Free> data;
    size_t size = 0;
  };

  std::array<Buffer, kSlotCount> buffers_;
  const std::atomic<bool>* abandoned_ = nullptr;
};

}  // namespace hartley
