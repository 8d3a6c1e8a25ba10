// The terms c log2 c of an entropy, in fixed point. Their sum is the same in any order, on either
// device, and when a sliding window updates it.
#pragma once

#include <span>

#include "kernels/measures/logarithm.h"

namespace hartley {

struct Terms {
  // 2^24 * 24 * 2^34 fits in 64 bits, and rounding moves a result by under 1e-10.
  static constexpr double kUnit = 0x1p34;

  const uint64_t* table;
  uint32_t size;

  // With a table for small counts.
  static Terms tabulated();
  // A sliding window takes a term for every sample, so a long one has a longer table.
  static Terms for_sliding(uint32_t length);
  std::span<const uint64_t> span() const { return {table, size}; }

  HARTLEY_HD static uint64_t computed(uint32_t count) {
    if (count < 2) return 0;
    return static_cast<uint64_t>(count * portable_log2(count) * kUnit * 2 + 1) / 2;
  }
  HARTLEY_HD uint64_t operator()(uint32_t count) const {
    return count < size ? table[count] : computed(count);
  }
  // In bits, of `counted` samples whose symbols' terms have this sum.
  HARTLEY_HD double entropy(uint64_t terms, uint32_t counted) const {
    return static_cast<double>(static_cast<int64_t>((*this)(counted)-terms)) / kUnit / counted;
  }
};

// The counts and terms of a window that slides over symbols. Those from `symbols` up have no term.
class SlidingCounts {
 public:
  // `counts` are those of the first window.
  SlidingCounts(uint32_t* counts, uint32_t symbols, Terms term)
      : counts_(counts), symbols_(symbols), term_(term) {
    for (uint32_t symbol = 0; symbol < symbols; ++symbol) terms_ += term(counts[symbol]);
  }

  void add(uint32_t symbol) { change(symbol, 1); }
  void remove(uint32_t symbol) { change(symbol, -1); }
  uint64_t terms() const { return terms_; }

 private:
  void change(uint32_t symbol, int by) {
    const uint32_t before = counts_[symbol];
    counts_[symbol] = before + by;
    if (symbol < symbols_) terms_ += term_(before + by) - term_(before);
  }

  uint32_t* counts_;
  uint32_t symbols_;
  Terms term_;
  uint64_t terms_ = 0;
};

// Adds symbols below `size` to their counts. Where there are few, several tables keep a run of one
// symbol from waiting on one counter.
void add_counts(std::span<const uint32_t> symbols, uint32_t* counts, uint32_t size);

}  // namespace hartley
