// Shannon entropy: -sum p log p over a window's distinct values, or over equal bins.
//
// With n samples and counts c, it is (n log n - sum c log c) / n. The sum is taken in fixed point,
// so it is the same in any order, on either device, and when a sliding window updates it.
#pragma once

#include <limits>

#include "kernels/measures/binning.h"
#include "kernels/measures/measure.h"

namespace hartley::shannon {

// 2^24 * 24 * 2^34 fits in 64 bits, and rounding moves a result by under 1e-10.
constexpr double kUnit = 17179869184.0;
constexpr uint32_t kTabulatedTerms = 4097;

// log2 from +, * and / alone, which both devices round alike; their libraries' logarithms differ.
HARTLEY_HD double portable_log2(double x) {
  const auto bits = load<uint64_t>(&x);
  // Split x into 2^exponent * m, with m between sqrt(1/2) and sqrt(2).
  const auto exponent = static_cast<int64_t>(bits - 0x3FE6A09E667F3BCD) >> 52;
  const uint64_t scaled = bits - (static_cast<uint64_t>(exponent) << 52);
  const auto m = load<double>(&scaled);
  // ln m = 2 atanh(s). Since |s| < 0.172, twelve terms reach double precision.
  const double s = (m - 1) / (m + 1);
  const double square = s * s;
  double series = 0;
#ifdef __CUDA_ARCH__
#pragma unroll
#endif
  for (int k = 23; k > 0; k -= 2) series = series * square + 1.0 / k;
  constexpr double kTwoOverLn2 = 2.8853900817779268;
  return static_cast<double>(exponent) + kTwoOverLn2 * s * series;
}

// count * log2(count), in units of 1 / kUnit.
HARTLEY_HD uint64_t computed_term(uint32_t count) {
  if (count < 2) return 0;
  const double scaled = count * portable_log2(count) * kUnit;
  return static_cast<uint64_t>(scaled * 2 + 1) / 2;
}

// computed_term() of the counts below kTabulatedTerms.
std::span<const uint64_t> tabulated_terms();

struct Terms {
  const uint64_t* table;

  HARTLEY_HD uint64_t operator()(uint32_t count) const {
    return count < kTabulatedTerms ? table[count] : computed_term(count);
  }
};

// What counting a window found.
struct Tally {
  uint64_t terms = 0;  // Summed over the symbols.
  uint32_t counted = 0;
  bool has_nan = false;
  bool infinite = false;
};

struct Settings {
  uint32_t bins = 0;  // 0 makes every distinct value a symbol.
  bool has_range = false;
  bool omit_nan = false;
  double low = 0;
  double high = 0;
  double divisor = 1;  // Turns bits into the unit asked for.

  HARTLEY_HD void finish(const Tally& tally, Terms term, double& value, Reason& reason) const {
    reason = tally.has_nan && !omit_nan ? Reason::kNan
             : tally.infinite           ? Reason::kInfinite
             : tally.counted == 0       ? Reason::kEmpty
                                        : Reason::kNone;
    if (reason != Reason::kNone) {
      value = std::numeric_limits<double>::quiet_NaN();
      return;
    }
    value =
        static_cast<double>(term(tally.counted) - tally.terms) / kUnit / tally.counted / divisor;
    if (bins == 0 && tally.terms == 0 && tally.counted > 1) reason = Reason::kSaturated;
  }
};

// The bits that identify a sample as a symbol. -0 is the same symbol as +0.
template <typename T>
HARTLEY_HD auto symbol_bits(T sample) {
  if constexpr (std::is_floating_point_v<T>) {
    using Word = std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>;
    return sample == 0 ? Word{0} : load<Word>(&sample);
  } else {
    return static_cast<std::make_unsigned_t<T>>(sample);
  }
}

class Shannon final : public Measure {
 public:
  Shannon(const Settings& settings, std::string parameters)
      : settings_(settings), parameters_(std::move(parameters)) {}

  const Settings& settings() const { return settings_; }

  std::string_view name() const override { return "shannon"; }
  std::string parameters() const override { return parameters_; }
  size_t variant() const override { return settings_.bins > 0 ? 1 : 0; }
  uint64_t cpu_visits(const Windows& windows) const override;
  void run(const ChannelTask& task, Scratch& scratch) const override;

 private:
  Settings settings_;
  std::string parameters_;
};

}  // namespace hartley::shannon
