// The measures of how often each symbol comes, where a symbol is a distinct value, a bin or an
// interval. With counts c that sum to n, and p = c / n:
//
//   shannon    -sum p log p
//   renyi      log(sum p^alpha) / (1 - alpha)
//   rough      sum p log c
//   histogram  every c
#pragma once

#include <cmath>

#include "kernels/measures/binning.h"
#include "kernels/measures/measure.h"
#include "kernels/measures/terms.h"

namespace hartley::counts {

// What counting a window found.
struct Tally {
  uint64_t terms = 0;  // Summed over the symbols.
  uint32_t counted = 0;
  bool has_nan = false;
  bool infinite = false;
};

enum class Formula : uint8_t { kShannon, kRenyi, kRough, kHistogram };

struct Settings {
  Formula formula = Formula::kShannon;
  bool omit_nan = false;
  double alpha = 1;
  double divisor = 1;  // Turns bits into the unit asked for.
  Binning binning;

  // Otherwise a Tally is enough.
  HARTLEY_HD bool needs_counts() const {
    return formula == Formula::kHistogram || alpha != 1 || binning.interval_count > 0;
  }
  HARTLEY_HD uint32_t width() const {
    return formula == Formula::kHistogram ? binning.classes() : 1;
  }

  HARTLEY_HD Finding from_terms(const Tally& tally, Terms term) const {
    if (objection(tally) != Reason::kNone) return Finding::undefined(objection(tally));
    if (tally.counted == 0) return Finding::undefined(Reason::kEmpty);
    return in_unit(formula == Formula::kRough
                       ? static_cast<double>(tally.terms) / Terms::kUnit / tally.counted
                       : term.entropy(tally.terms, tally.counted),
                   tally.terms == 0 && tally.counted > 1);
  }

  // `counts` are by bin, or else they are any `size` counts that include every symbol's. The team
  // writes a histogram itself, and otherwise calls put(finding).
  HARTLEY_ANY_BODY
  template <typename Team, typename Put>
  HARTLEY_HD void from_counts(Team team, const Tally& tally, const uint32_t* counts, uint32_t size,
                              Outlet outlet, size_t result, Put put) const {
    const Reason reason = objection(tally);
    const auto count_of = [=, own = binning](auto i) -> double { return own.count_of(i, counts); };
    size = binning.bins > 0 ? binning.classes() : size;
    if (formula != Formula::kHistogram)
      return put(reason != Reason::kNone ? Finding::undefined(reason)
                                         : entropy(team, size, count_of));
    team.each(size, [=](auto i) {
      outlet.put(result * size + i,
                 reason != Reason::kNone ? Finding::undefined(reason) : Finding{count_of(i)});
    });
  }

 private:
  HARTLEY_HD Reason objection(const Tally& tally) const {
    return tally.has_nan && !omit_nan ? Reason::kNan
           : tally.infinite           ? Reason::kInfinite
                                      : Reason::kNone;
  }
  HARTLEY_HD Finding in_unit(double bits, bool are_distinct) const {
    return {bits / divisor, binning.bins == 0 && are_distinct ? Reason::kSaturated : Reason::kNone};
  }

  HARTLEY_ANY_BODY
  template <typename Team, typename CountOf>
  HARTLEY_HD Finding entropy(Team team, uint32_t size, CountOf count_of) const {
    const double total = team.sum(size, count_of);
    if (total == 0) return Finding::undefined(Reason::kEmpty);
    const double most = team.greatest(size, count_of);
    // The mean, over the samples, of f(log(count / most)).
    const auto mean = [&](auto f) {
      return team.sum(size, [=](auto i) {
        const double count = count_of(i);
        return count == 0 ? 0 : count * f(kLn2 * portable_log2(count / most));
      }) / total;
    };
    // Measured from the commonest symbol, no power can underflow. Near 1, the powers are near 1
    // too.
    const double beyond = alpha - 1;
    const double above_least =
        alpha == kInfinity ? 0
        : beyond == 0      ? -mean([](double log) { return log; })
        : fabs(beyond) < 0.25
            ? -log1p(mean([=](double log) { return expm1(beyond * log); })) / beyond
            : -std::log(mean([=](double log) { return exp(beyond * log); })) / beyond;
    const double bits = portable_log2(total / most) + above_least / kLn2;
    return in_unit(formula == Formula::kRough ? portable_log2(most) - above_least / kLn2 : bits,
                   most == 1 && total > 1);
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

class Counts final : public Measure {
 public:
  Counts(const Settings& settings, BinTables tables)
      : settings_(settings), tables_(std::move(tables)) {}

  Settings settings() const {
    Settings own = settings_;
    own.omit_nan = preparation().omit_nan;
    return own;
  }
  const BinTables& tables() const { return tables_; }

  uint32_t width() const override { return settings_.width(); }
  std::string_view priced_as() const override;
  void run(const ChannelTask& task, Scratch& scratch) const override;

 private:
  uint64_t longest_on_gpu() const override {
    return preparation().alters() ? Measure::longest_on_gpu() : kMaxWindow;
  }
  uint64_t window_work(uint64_t length) const override;
  uint64_t sliding_work(const Windows& windows) const override;
  uint64_t finishing_work(uint64_t symbols) const;

  Settings settings_;
  BinTables tables_;
};

// For a measure that has a window's finite values and their extremes at hand.
Finding binned_entropy(std::span<const double> values, Range extremes, const Settings& settings,
                       Scratch& scratch);

}  // namespace hartley::counts
