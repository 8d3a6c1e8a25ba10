#pragma once

#include <vector>

#include "hartley/types.h"

namespace hartley {

// A run of bytes that lies in several places, such as ring blocks or network buffers. It owns
// none of them.
class SpanList {
 public:
  SpanList() = default;
  explicit SpanList(ByteView bytes) { append(bytes); }

  // Joins `bytes` to the last span if it follows it in memory.
  void append(ByteView bytes);

  size_t size() const { return size_; }
  std::span<const ByteView> spans() const {
    return several_.empty() ? std::span(&only_, only_.empty() ? 0 : 1) : std::span(several_);
  }

  SpanList slice(size_t offset, size_t size) const;
  void copy_to(uint8_t* out) const;
  void append_to(Bytes& out) const;
  // The offset of the first byte that differs from `other`, of the same size; size() if none.
  size_t mismatch(const SpanList& other) const;

  // Copies one channel of the interleaved rows held here to consecutive samples at `out`. No
  // sample may straddle two spans.
  void gather_channel(uint32_t width, uint32_t channels, uint32_t channel, uint8_t* out) const;

 private:
  // Most lists have one span, which then takes no allocation.
  ByteView only_;
  std::vector<ByteView> several_;
  size_t size_ = 0;
};

}  // namespace hartley
