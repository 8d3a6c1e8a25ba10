#pragma once

#include <deque>
#include <memory>
#include <optional>

#include "hartley/types.h"
#include "proto/descriptor.h"

namespace hartley {

// Memory that a daemon on this host can read. Not thread-safe.
class SharedBuffer {
 public:
  static Result<std::unique_ptr<SharedBuffer>> create(size_t bytes);
  ~SharedBuffer();
  SharedBuffer(const SharedBuffer&) = delete;
  SharedBuffer& operator=(const SharedBuffer&) = delete;

  std::span<uint8_t> memory() const { return memory_; }
  // Gives it to the call that got the ticket, and waits until the daemon has it.
  Status hand_over(const std::string& socket_path, const std::string& ticket) const;

 private:
  SharedBuffer(Descriptor file, std::span<uint8_t> memory)
      : file_(std::move(file)), memory_(memory) {}

  const Descriptor file_;
  const std::span<uint8_t> memory_;
};

// Deals out a buffer's bytes to one stream's chunks, in a circle. Not thread-safe.
class BufferPlaces {
 public:
  BufferPlaces() = default;
  explicit BufferPlaces(size_t bytes) : bytes_(bytes) {}

  // Where that many would go, if there is room.
  std::optional<size_t> find(size_t bytes) const;
  // For rows that end at `end`. There must be room.
  size_t take(size_t bytes, RowOffset end);
  void release(RowOffset end);

 private:
  struct Taken {
    size_t position;
    size_t bytes;
    RowOffset end;
  };

  size_t bytes_ = 0;
  std::deque<Taken> taken_;
};

}  // namespace hartley
