// `sample` and `approximate` entropy, which count the templates of m values that lie within r of
// each other in every value, and those that still do with one value more.
//
// The values are sorted, and each is replaced by its rank. Those within r of a value then have a
// run of ranks, so a test is one comparison of small integers. With the templates in the order of
// their first values, only a run of them needs testing at all.
#pragma once

#include <cmath>

#include "kernels/measures/window_cpu.h"

namespace hartley::matches {

constexpr uint32_t kMostDimension = 10;

// Of templates that match one, or summed over pairs.
template <typename Count>
struct Matches {
  Count shorter = 0;
  Count longer = 0;
};

// The ranks [first, first + size).
struct Near {
  uint32_t first;
  uint32_t size;
};

struct Settings {
  bool is_approximate;
  bool is_relative;  // `radius` counts standard deviations.
  uint32_t m;
  uint32_t scale;
  double radius;

  // r, from the values as they are.
  HARTLEY_ANY_BODY
  template <typename Team>
  HARTLEY_HD double tolerance(Team team, const double* values, uint32_t count) const {
    if (!is_relative) return radius;
    const double mean = mean_of(team, values, count);
    return radius * sqrt(team.ordered_sum(count, [=](auto i) {
             return (values[i] - mean) * (values[i] - mean);
           }) / count);
  }
  // Replaces each `scale` values by their mean, and returns how many that leaves.
  HARTLEY_ANY_BODY
  template <typename Team>
  HARTLEY_HD uint32_t coarsen(Team team, double* values, uint32_t count) const {
    const auto mean = [=, each = scale](auto i) {
      double sum = 0;
      for (uint32_t k = 0; k < each; ++k) sum += values[i * each + k];
      return sum / each;
    };
    if (scale > 1) team.shrink(count / scale, mean, values);
    return count / scale;
  }
  HARTLEY_ANY_BODY
  template <typename Team>
  HARTLEY_HD Reason objection(Team team, const double* values, uint32_t count, double r) const {
    if (count < m + (is_approximate ? 1 : 2)) return Reason::kShort;
    return r < kInfinity && (scale == 1 || are_finite(team, values, count)) ? Reason::kNone
                                                                            : Reason::kInfinite;
  }

  // The templates that count start below this.
  HARTLEY_HD uint32_t templates(uint32_t count) const {
    return count - m + (is_approximate ? 1 : 0);
  }
  // The first value is tested by the run that is searched. With no other, it is tested again, to
  // leave out the templates that do not count.
  HARTLEY_HD uint32_t first_tested() const { return m == 1 ? 0 : 1; }
  // Value k of the template at `place`, or a rank that is near nothing.
  template <typename Rank>
  HARTLEY_HD Rank rank_in(const Rank* ranks, uint32_t count, uint32_t place, uint32_t k) const {
    return place < templates(count) && place + k < count ? ranks[place + k]
                                                         : static_cast<Rank>(~0U);
  }

  HARTLEY_HD static Finding sample_entropy(Matches<uint64_t> pairs) {
    if (pairs.shorter == 0) return Finding::undefined(Reason::kNoMatch);
    if (pairs.longer == 0) return {kInfinity, Reason::kNoLongerMatch};
    return {kLn2 *
            portable_log2(static_cast<double>(pairs.shorter) / static_cast<double>(pairs.longer))};
  }
  // `found` has the matches of each of the `count` places, in any order.
  HARTLEY_ANY_BODY
  template <typename Team>
  HARTLEY_HD Finding approximate_entropy(Team team, const Matches<uint32_t>* found,
                                         uint32_t count) const {
    const auto phi = [&](uint32_t Matches<uint32_t>::* which, double all) {
      return team.sum(count, [=](auto i) {
        const double own = static_cast<int32_t>(found[i].*which);
        return portable_log2((own > 0 ? own : all) / all);
      }) / all;
    };
    return {kLn2 * (phi(&Matches<uint32_t>::shorter, count - m + 1) -
                    phi(&Matches<uint32_t>::longer, count - m))};
  }
};

class TemplateEntropy final : public WindowMeasure {
 public:
  explicit TemplateEntropy(const Settings& settings) : settings_(settings) {}

  const Settings& settings() const { return settings_; }
  // The time grows with the square. At this length a core takes seconds, or about a minute if all
  // the values are within r.
  uint64_t longest_window() const override {
    return std::min(kMaxWindow, (uint64_t{1} << (settings_.m <= 2 ? 20 : 18)) * settings_.scale);
  }
  uint32_t scratch_per_sample() const override {
    return 8 + (24 + 4 * settings_.m) / settings_.scale;
  }
  std::string_view priced_as() const override { return "sample"; }

 private:
  uint64_t window_work(uint64_t length) const override;
  Finding evaluate(std::span<double> values, Scratch& scratch) const override;

  Settings settings_;
};

}  // namespace hartley::matches
