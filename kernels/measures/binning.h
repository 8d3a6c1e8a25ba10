// Equal bins, with edges rounded exactly as NumPy's are.
#pragma once

#include "kernels/core/sample.h"

namespace hartley {

constexpr uint32_t kMaxBins = 65536;

// Bin i is [edge(i), edge(i + 1)), and the last includes `high`.
struct EqualBins {
  double low = 0;
  double high = 0;
  double step = 0;
  double per_unit = 0;
  uint32_t count = 1;

  HARTLEY_HD static EqualBins over(double low, double high, uint32_t count) {
    return {low, high, (high - low) / count, count / (high - low), count};
  }

  // False when a bound is infinite, or the width between them overflows.
  HARTLEY_HD bool finite() const { return step - step == 0; }
  // False for NaN.
  HARTLEY_HD bool contains(double value) const { return value >= low && value <= high; }
  HARTLEY_HD double edge(uint32_t index) const { return index * step + low; }

  // The last bin whose edge is at most `value`, which the bins contain.
  HARTLEY_HD uint32_t bin_of(double value) const {
    const double estimate = (value - low) * per_unit;
    const uint32_t guess = estimate < count - 1 ? static_cast<uint32_t>(estimate) : count - 1;
    const bool above = edge(guess) <= value;
    if (above && (guess == count - 1 || value < edge(guess + 1))) return guess;
    if (!above && edge(guess - 1) <= value) return guess - 1;
    // Edges can coincide when the step is small beside `low`, so a near miss is not certain.
    uint32_t first = 0;
    for (uint32_t end = count; end - first > 1;) {
      const uint32_t middle = (first + end) / 2;
      (edge(middle) <= value ? first : end) = middle;
    }
    return first;
  }
};

}  // namespace hartley
