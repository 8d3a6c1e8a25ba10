// Which bin a value is in. Each kind of bins gives `count` or more for a value outside them.
#pragma once

#include <vector>

#include "kernels/measures/logarithm.h"
#include "kernels/measures/parameters.h"

namespace hartley {

constexpr uint32_t kMaxBins = 65536;
constexpr uint32_t kMaxIntervals = 1024;

// Bin i is [edge(i), edge(i + 1)), and the last includes `high`. The edges are rounded exactly as
// NumPy's are.
struct EqualBins {
  double low = 0;
  double high = 0;
  double step = 0;
  double per_unit = 0;
  uint32_t count = 1;

  HARTLEY_HD static EqualBins over(double low, double high, uint32_t count) {
    return {low, high, (high - low) / count, count / (high - low), count};
  }
  // For values with these extremes. With no values, the least is above the greatest.
  HARTLEY_HD static EqualBins spanning(double least, double greatest, uint32_t count) {
    if (least > greatest) return over(1, 0, count);
    const double margin = least == greatest ? 0.5 : 0;
    return over(least - margin, greatest + margin, count);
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
  HARTLEY_HD uint32_t operator()(double value) const {
    return contains(value) ? bin_of(value) : count;
  }
};

// Bin i is [edges[i], edges[i + 1]). A value's cell on a fine, even grid mostly settles its bin.
struct UnevenBins {
  static constexpr uint32_t kHasEdges = 1U << 31;

  const double* edges = nullptr;  // count + 1 of them, and then two NaNs.
  // For each cell, its bin; or else kHasEdges and the number of edges in earlier cells.
  const uint32_t* guide = nullptr;
  uint32_t count = 0;
  float last_cell = 0;
  float low = 0;
  float per_unit = 0;

  // However it rounds, it never falls as the value rises. NaN is in the first.
  HARTLEY_HD uint32_t cell_of(float value) const {
    const float place = (value - low) * per_unit;
    const float above = place > 0 ? place : 0;
    return static_cast<int32_t>(above < last_cell ? above : last_cell);
  }
  HARTLEY_HD uint32_t after(uint32_t edges_passed) const {
    return edges_passed - 1 < count ? edges_passed - 1 : count;
  }
  // Given its cell's entry in the guide, which has edges.
  HARTLEY_HD uint32_t search(uint32_t entry, double value) const {
    uint32_t passed = entry - kHasEdges;
    passed += value >= edges[passed] ? 1 : 0;
    if (value >= edges[passed]) [[unlikely]] {
      for (uint32_t end = count + 1; passed < end;) {
        const uint32_t middle = (passed + end) / 2;
        value >= edges[middle] ? passed = middle + 1 : end = middle;
      }
    }
    return after(passed);
  }
  template <typename Real>
  HARTLEY_HD uint32_t operator()(Real value) const {
    const uint32_t entry = guide[cell_of(static_cast<float>(value))];
    return entry < kHasEdges ? entry : search(entry, value);
  }
};

// The uneven bins [first, end) that make up an interval.
struct Interval {
  uint32_t first;
  uint32_t end;
};

// What a SPEC's `bins` and `range`, `edges` or `intervals` ask for.
struct Binning {
  uint32_t bins = 0;  // 0 makes every distinct value a symbol.
  bool has_range = false;
  Range range{};
  UnevenBins uneven;  // If it has a count.
  const Interval* intervals = nullptr;
  uint32_t interval_count = 0;

  HARTLEY_HD bool is_uneven() const { return uneven.count > 0; }
  HARTLEY_HD bool follows_window() const { return bins > 0 && !has_range && !is_uneven(); }
  HARTLEY_HD EqualBins over_range() const { return EqualBins::over(range.low, range.high, bins); }
  // The bins, or else the intervals.
  HARTLEY_HD uint32_t classes() const { return interval_count > 0 ? interval_count : bins; }
  HARTLEY_HD uint32_t count_of(uint32_t index, const uint32_t* by_bin) const {
    if (interval_count == 0) return by_bin[index];
    uint32_t total = 0;
    for (uint32_t bin = intervals[index].first; bin < intervals[index].end; ++bin)
      total += by_bin[bin];
    return total;
  }
};

// Owns what a Binning points to.
struct BinTables {
  std::vector<double> edges;
  std::vector<uint32_t> guide;
  std::vector<Interval> intervals;
};
Result<Binning> parse_binning(Parameters& from, BinTables& tables);

}  // namespace hartley
