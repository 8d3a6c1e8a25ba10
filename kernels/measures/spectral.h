// `spectral`: the Shannon entropy of a window's one-sided periodogram, with its mean removed.
#pragma once

#include <cmath>

#include "kernels/measures/window_cpu.h"

namespace hartley::spectral {

// Takes off the mean, and scales by a power of two so that no power overflows or underflows.
HARTLEY_ANY_BODY
template <typename Team>
HARTLEY_HD void centre(Team team, double* values, uint32_t count) {
  constexpr uint64_t kExponent = 0x7FF0000000000000;
  const double mean = mean_of(team, values, count);
  const double reach = team.greatest(count, [=](auto i) { return fabs(values[i] - mean); });
  const double factor =
      1 / std::bit_cast<double>(std::bit_cast<uint64_t>(fmax(reach, 0x1p-1000)) & kExponent);
  team.each(count, [=](auto i) { values[i] = (values[i] - mean) * factor; });
}

struct Settings {
  bool normalize;

  // `bins` has the real and the imaginary part of each of count / 2 + 1 bins.
  HARTLEY_ANY_BODY
  template <typename Team>
  HARTLEY_HD Finding entropy(Team team, const double* bins, uint32_t count) const {
    const auto power = [=](auto i) {
      return bins[2 * i] * bins[2 * i] + bins[2 * i + 1] * bins[2 * i + 1];
    };
    const auto weighted = [](double own) { return own * portable_log2(own + 0x1p-1000); };
    // The first bin, and the last of an even count, have no twin among the negative frequencies.
    const double first = power(0) / 2;
    const double last = count % 2 == 0 ? power(count / 2) / 2 : 0;
    const uint32_t twinned = (count - 1) / 2;
    const double total = first + last + team.sum(twinned, [=](auto i) { return power(i + 1); });
    if (total == 0) return {0};
    const double bits = -weighted(first / total) - weighted(last / total) -
                        team.sum(twinned, [=, share = 1 / total](auto i) {
                          return weighted(power(i + 1) * share);
                        });
    const uint32_t bin_count = count / 2 + 1;
    // Rounding may leave a pure tone just below 0.
    return Finding::finite((bits <= 0 ? 0 : bits) / (normalize ? portable_log2(bin_count) : 1));
  }
};

class Spectral final : public WindowMeasure {
 public:
  explicit Spectral(const Settings& settings) : settings_(settings) {}

  const Settings& settings() const { return settings_; }
  uint64_t longest_window() const override { return uint64_t{1} << 22; }
  // Where the length has a large prime factor.
  uint32_t scratch_per_sample() const override { return 320; }
  // Timing it at start would load cuFFT for a daemon that may never use it.
  std::string_view priced_as() const override { return "differential"; }

 private:
  uint64_t window_work(uint64_t length) const override { return 8 * length; }
  Finding evaluate(std::span<double> values, Scratch& scratch) const override;

  Settings settings_;
};

}  // namespace hartley::spectral
