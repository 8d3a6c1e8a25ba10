// The part of a plane that stages are chosen from: evenly spaced windows, laid end to end.
#pragma once

#include "kernels/codec/team.h"

namespace hartley::codec::inline HARTLEY_DEVICE {

// Where the i-th of some values lies, that are about `pitch` apart. Even spacing would find its own
// multiple of a steady slope.
HARTLEY_INLINE Index scattered(Index i, uint32_t pitch) { return i * pitch + mixed(i) % pitch; }

struct Sample {
  // No window starts sooner, so that every value in it has two before it.
  static constexpr uint32_t kFirst = 2;

  // With this many values, any effort takes at least its fewest windows, whole.
  static constexpr uint32_t kLeastForAll = 16384;

  uint32_t bits;  // Of a window's length.
  uint32_t windows;
  uint32_t pitch;
  uint32_t history;  // The first values of a window only feed the predictions of the others.

  // Of more than kFirst values.
  HARTLEY_HD static Sample of(uint32_t values, Effort effort) {
    const bool fast = effort == Effort::kFast;
    const bool max = effort == Effort::kMax;
    values -= kFirst;
    uint32_t bits = fast ? 5 : max ? 9 : 7;
    while (values >> bits == 0) --bits;
    const uint32_t windows = least(values >> bits, fast             ? 8U
                                                   : max            ? 32U
                                                   : values < 32768 ? 8U
                                                                    : 16U);
    const uint32_t history = max && bits > 7 ? kMostOrder : !fast && bits > 5 ? 8 : 0;
    return {bits, windows, windows > 1 ? (values - (1U << bits)) / (windows - 1) : 0, history};
  }

  HARTLEY_HD uint32_t length() const { return 1U << bits; }
  HARTLEY_HD uint32_t size() const { return windows << bits; }
  HARTLEY_INLINE uint32_t counted() const { return windows * (length() - history); }
  HARTLEY_INLINE bool counts(Index i) const {
    return (static_cast<uint32_t>(i) & (length() - 1)) >= history;
  }
  // Where a window starts in the plane.
  HARTLEY_INLINE Index start_of(Index window) const { return kFirst + window * pitch; }
};

}  // namespace hartley::codec::inline HARTLEY_DEVICE
