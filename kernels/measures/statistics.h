// The companions of the entropies: `min`, `max`, `mean`, `std`, `rms`, `kurtosis`, `crest`,
// `missing`, `diff_rms` and `clipped`. One of them carries the others over the same windows, and
// an entropy over the window's own range too, so that the samples are read once.
#pragma once

#include <cmath>

#include "kernels/measures/counts.h"

namespace hartley::statistics {

enum class Kind : uint8_t {
  kMin,
  kMax,
  kMean,
  kStd,
  kRms,
  kKurtosis,
  kCrest,
  kMissing,
  kDiffRms,
  kClipped
};
constexpr uint32_t kKinds = 10;
constexpr uint32_t kMostCarriedBins = 4096;

// A set of kinds.
template <typename... Kinds>
HARTLEY_HD constexpr uint32_t set_of(Kinds... kinds) {
  return ((1U << static_cast<uint32_t>(kinds)) | ...);
}

// What the kinds follow from, for a run of values. Only what the wanted kinds need is filled in.
struct Summary {
  double count = 0;
  double first = 0;
  double last = 0;
  double least = 0;
  double greatest = 0;
  double at_least = 0;  // How many equal it.
  double at_greatest = 0;
  double above_first = 0;  // The sum of how far each is.
  double squares = 0;      // These three are sums of powers of the distance from the mean.
  double cubes = 0;
  double fourths = 0;
  double steps = 0;  // The sum of squared successive differences.

  HARTLEY_ANY_BODY
  template <typename Team>
  HARTLEY_HD static Summary of(Team team, const double* values, uint32_t count, uint32_t wanted,
                               bool will_join = false) {
    using enum Kind;
    if (count == 0) return {};
    Summary own{static_cast<double>(count), values[0], values[count - 1]};
    const auto value = [=](auto i) { return values[i]; };
    own.least = team.least(count, value);
    own.greatest = team.greatest(count, value);
    if ((wanted & set_of(kClipped)) != 0) {
      // Both counts are exact in one sum.
      constexpr double kApart = 0x1p25;
      const double both = team.sum(count, [=, low = own.least, high = own.greatest](auto i) {
        return (values[i] == low ? 1 : 0.0) + (values[i] == high ? kApart : 0);
      });
      own.at_greatest = floor(both / kApart);
      own.at_least = both - own.at_greatest * kApart;
    }
    if ((wanted & set_of(kDiffRms)) != 0) {
      own.steps = team.sum(count - 1, [=](auto i) { return square(values[i + 1] - values[i]); });
    }
    if ((wanted & set_of(kMean, kStd, kRms, kKurtosis, kCrest)) == 0) return own;
    own.above_first =
        team.ordered_sum(count, [=, first = own.first](auto i) { return values[i] - first; });
    const auto apart = [=, first = own.first, rest = own.above_first / count](auto i) {
      return values[i] - first - rest;
    };
    own.squares = team.sum(count, [=](auto i) { return square(apart(i)); });
    if ((wanted & set_of(kKurtosis)) == 0) return own;
    own.fourths = team.sum(count, [=](auto i) { return square(square(apart(i))); });
    if (will_join) own.cubes = team.sum(count, [=](auto i) { return square(apart(i)) * apart(i); });
    return own;
  }

  // Of these values followed by those.
  Summary then(const Summary& next) const;

  // Of any kind but `missing`, with at least one value.
  HARTLEY_HD Finding operator[](Kind kind) const {
    using enum Kind;
    if (kind == kMin || kind == kMax) return {kind == kMin ? least : greatest};
    if (kind == kClipped) return {least == greatest ? 1 : (at_least + at_greatest) / count};
    if (least == -kInfinity || greatest == kInfinity) return Finding::undefined(Reason::kInfinite);
    if (kind == kDiffRms)
      return count < 2 ? Finding::undefined(Reason::kShort)
                       : Finding::finite(sqrt(steps / (count - 1)));
    const double mean = first + above_first / count;
    const double variance = squares / count;
    if (kind == kMean || kind == kStd)
      return Finding::finite(kind == kMean ? mean : sqrt(variance));
    const Finding rms = Finding::finite(sqrt(square(mean) + variance));
    if (kind == kRms || (kind == kCrest && rms.reason != Reason::kNone)) return rms;
    if ((kind == kCrest ? rms.value : square(variance)) == 0)
      return Finding::undefined(Reason::kConstant);
    return Finding::finite(kind == kCrest ? fmax(-least, greatest) / rms.value
                                          : fourths / count / square(variance) - 3);
  }

 private:
  HARTLEY_HD static double square(double value) { return value * value; }
};

// What one pass writes.
struct Pass {
  uint32_t wanted = 0;
  Outlet outlets[kKinds];
  Outlet entropy;  // Null if none is carried.
  counts::Settings entropy_settings;

  static Pass of(const Measure& lead, Outlet outlet, std::span<const Rider> riders);

  // All but the entropy.
  HARTLEY_HD void put(size_t result, const Summary& summary, uint32_t nans, uint32_t length,
                      Reason objection) const {
    for (uint32_t k = 0; k < kKinds; ++k) {
      const auto kind = static_cast<Kind>(k);
      if ((wanted & set_of(kind)) == 0) continue;
      outlets[k].put(result, kind == Kind::kMissing ? Finding{static_cast<double>(nans) / length}
                             : objection != Reason::kNone ? Finding::undefined(objection)
                                                          : summary[kind]);
    }
  }
};

class Statistic final : public Measure {
 public:
  explicit Statistic(Kind kind) : kind_(kind) {}

  Kind kind() const { return kind_; }
  bool takes_infinity() const override { return true; }
  bool carries(const Measure& rider, const Windows& windows) const override;
  std::string_view priced_as() const override { return "std"; }
  void run(const ChannelTask& task, Scratch& scratch) const override;

 private:
  uint64_t window_work(uint64_t length) const override;
  uint64_t sliding_work(const Windows& windows) const override;

  Kind kind_;
};

}  // namespace hartley::statistics
