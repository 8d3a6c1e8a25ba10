// The part of a plane that stages are chosen from: evenly spaced windows, laid end to end.
#pragma once

#include "kernels/codec/team.h"

namespace hartley::codec::inline HARTLEY_DEVICE {

struct Sample {
  uint32_t bits;  // Of a window's length.
  uint32_t windows;
  uint32_t pitch;
  uint32_t history;  // The first values of a window only feed the predictions of the others.

  HARTLEY_TEAM static Sample of(uint32_t values, Effort effort) {
    const bool fast = effort == Effort::kFast;
    const bool max = effort == Effort::kMax;
    const uint32_t bits = least(leading_bit(2 * values) - 1, fast ? 5U : max ? 9U : 7U);
    const uint32_t windows = least(values >> bits, fast ? 8U : max ? 32U : 16U);
    const uint32_t history = max && bits > 7 ? kMostOrder : !fast && bits > 5 ? 8 : 0;
    return {bits, windows, windows > 1 ? (values - (1U << bits)) / (windows - 1) : 0, history};
  }

  HARTLEY_INLINE uint32_t length() const { return 1U << bits; }
  HARTLEY_INLINE uint32_t size() const { return windows << bits; }
  HARTLEY_INLINE uint32_t counted() const { return windows * (length() - history); }
  HARTLEY_INLINE bool counts(Index i) const {
    return (static_cast<uint32_t>(i) & (length() - 1)) >= history;
  }
  // Where a value of the sample lies in the plane.
  HARTLEY_INLINE Index source(Index i) const { return (i >> bits) * pitch + (i & (length() - 1)); }
};

}  // namespace hartley::codec::inline HARTLEY_DEVICE
