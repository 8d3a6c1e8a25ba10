// Choosing a plane's predictor, by what each would leave of a sample.
#pragma once

#include "kernels/codec/stages/differences.h"
#include "kernels/codec/stages/lag_search.h"
#include "kernels/codec/stages/lpc_fit.h"

namespace hartley::codec::inline HARTLEY_DEVICE {

struct Plan {
  uint32_t lag = 0;  // 0 for none. With one there is at most one delta.
  Differences how;
  uint32_t order = 0;      // Its coefficients are in the space.
  Cost cost = INT64_MAX;   // Of the sample.
  uint32_t bits = 0;       // For each value.
  bool is_sparse = false;  // So many residuals are 0 that `rle` is worth a try.
};

template <typename Team>
HARTLEY_STAGE void sample_residuals(Team& team, Source plane, Sample sample, uint32_t lag,
                                    Differences how, uint32_t* residuals) {
  const uint32_t once = lag > 0 || how.deltas > 0 ? ~0U : 0;
  const uint32_t twice = how.deltas == (lag > 0 ? 1 : 2) ? ~0U : 0;
  const Index further = greatest(lag, 1U) - 1;
  plane.with_values([&]<typename Word>(Values<Word> values) {
    team.each_of(
        sample.windows, [=](Index) { return sample.length(); },
        [=](Index window, Index k) {
          const Index start = sample.start_of(window);
          const Index i = start + k;
          // With a lag, the values that have none are taken to end where a window does. A branch
          // would keep the loop from being vectorised.
          const Index back = 1 + further * static_cast<Index>(start > lag);
          residuals[(window << sample.bits) + k] =
              wrapped(values[i] - (values[i - back] & once) -
                          ((values[i - 1] - values[i - 1 - back]) & twice) - how.bias,
                      32 - 8 * sizeof(Word));
        });
  });
}

// A steady slope shows in the median of a few residuals. A level is the one of them that the others
// are fewest bits from, which also suits values that lie in clusters.
template <typename Team>
HARTLEY_STAGE uint32_t find_bias(Team& team, const uint32_t* residuals, uint32_t count,
                                 uint32_t few, bool is_slope) {
  constexpr uint32_t kPlaces = 32;
  const auto one = [=, pitch = count / few](Index i) {
    return static_cast<int32_t>(residuals[count - 1 - i * pitch]);
  };
  const auto score = [=](Index i) {
    const int32_t own = one(i);
    uint32_t below = 0;
    uint32_t above = 0;
    uint32_t alike = 0;
    uint32_t bits = 0;
    HARTLEY_ROLLED
    for (Index k = 0; k < few; ++k) {
      const int32_t other = one(k);
      below += other < own ? 1 : 0;
      above += other > own ? 1 : 0;
      alike += (own < 0 ? other < 0 : other > 0) ? 1 : 0;
      bits += leading_bit(zigzag(static_cast<uint32_t>(other) - own) | 31);
    }
    const bool is_median = below <= few / 2 && few - above > few / 2;
    // A slope that not nearly all share is noise.
    if (is_slope && !(is_median && alike + 1 >= few)) return ~0U;
    return (bits + (is_median ? 0 : few)) * kPlaces + static_cast<uint32_t>(i);
  };
  const uint32_t best =
      team.reduce(few, ~0U, score, [](uint32_t a, uint32_t b) { return least(a, b); });
  return best == ~0U ? 0 : one(best % kPlaces);
}

// Divides the residuals by the greatest factor that they share, and returns it.
template <typename Team>
HARTLEY_STAGE uint32_t take_multiple(Team& team, uint32_t* residuals, uint32_t count,
                                     uint32_t few) {
  const auto size = [=](Index i) { return (zigzag(residuals[i]) >> 1) + (residuals[i] >> 31); };
  uint32_t multiple = team.once([=] {
    uint32_t shared = 0;
    HARTLEY_ROLLED
    for (uint32_t i = 0; i < few && shared != 1; ++i)
      shared = common_divisor(shared, size(i * (count / few)));
    return shared;
  });
  if (multiple == 1) return 1;
  // Each round takes in the least residual that it does not divide yet.
  HARTLEY_ROLLED
  for (;;) {
    const uint32_t rest = team.reduce(
        count, ~0U, [=](Index i) { return (multiple == 0 ? size(i) : size(i) % multiple) - 1; },
        [](uint32_t a, uint32_t b) { return least(a, b); });
    if (rest == ~0U) break;
    multiple = common_divisor(multiple, rest + 1);
    if (multiple == 1) return 1;
  }
  if (multiple == 0 || multiple >> 31 != 0) return 1;
  team.each(0, count, [=, divisor = Divisor(multiple)](Index i) {
    residuals[i] = divisor.divide(residuals[i]);
  });
  return multiple;
}

template <typename Team>
class Planner {
 public:
  HARTLEY_TEAM Planner(Team& team, const Space& space, Source plane, uint32_t rows, Stages chain)
      : team_(team),
        space_(space),
        plane_(plane),
        rows_(rows),
        chain_(chain),
        sample_(Sample::of(plane.count, chain.effort)),
        seeks_multiple_(chain.chooses() || chain.multiple) {}

  HARTLEY_STAGE Plan choose() {
    const bool max = chain_.effort == Effort::kMax;
    if (!chain_.chooses()) {
      const uint32_t lag =
          chain_.lag ? greatest(search(kShortestLag, kLongestLag), rows_ < plane_.count ? rows_ : 0)
                     : 0;
      consider(lag > 1 ? lag : 0, chain_.deltas, chain_.lpc);
      return best_;
    }
    const bool thorough = chain_.effort >= Effort::kDefault;
    consider(0, 1, thorough);
    // What the steps lack, the others lack too.
    seeks_multiple_ = best_.how.multiple > 1 || best_.is_sparse;
    consider(0, 0, max);
    // `lpc` can do what a second delta does, as far as its 24 bits go.
    const bool is_past_lpc = delta_cost_ > in_all(20) && best_.cost < delta_cost_ - in_all(2);
    if (!thorough || is_past_lpc || (best_.order == 0 && best_.how.deltas == 1))
      consider(0, 2, false);
    if (rows_ < plane_.count && rows_ > 1) consider_lag(rows_);
    const bool searches = max || (thorough && best_.cost > sample_.counted() * kBit / 4);
    HARTLEY_ROLLED
    for (uint32_t first = kShortestLag; searches && first < kLongestLag;) {
      const uint32_t end = least(first * (max ? 4 : 128), kLongestLag);
      consider_lag(search(first, end));
      first = end;
    }
    return best_;
  }

 private:
  static constexpr uint32_t kShortestLag = 2;

  static constexpr uint32_t kLongestLag = 32768;
  // Undoing a lag takes as many steps one after another as it goes into the plane.
  static constexpr uint32_t kMostLagSteps = 2048;

  // 0 if there is none to try.
  HARTLEY_TEAM uint32_t search(uint32_t first, uint32_t end) {
    first = greatest(first, plane_.count / kMostLagSteps);
    end = least(end, plane_.count / 2);
    if (first >= end || plane_.count < kLeastSearchedValues) return 0;
    if (!has_rises_) flag_rises(team_, plane_, space_.flags);
    has_rises_ = true;
    return find_lag(team_, {space_.flags, plane_.count, first, end},
                    chain_.effort == Effort::kMax ? 4 : 1);
  }

  HARTLEY_TEAM void consider_lag(uint32_t lag) {
    if (lag == 0) return;
    consider(lag, 0, false);
    consider(lag, 1, chain_.effort >= Effort::kDefault);
  }

  // Leaves the sample's residuals in the space.
  HARTLEY_STAGE Differences take_differences(uint32_t lag, uint32_t deltas) {
    uint32_t* const residuals = space_.sample;
    const uint32_t few = least(sample_.size(), chain_.effort == Effort::kFast ? 15U : 31U);
    const uint32_t spare_bits = plane_.spare_bits();
    Differences how{deltas, 0, lag == 0 && deltas == 0 ? plane_.at(0) : 0};
    sample_residuals(team_, plane_, sample_, lag, how, residuals);
    const uint32_t median =
        lag == 0 && deltas < 2 ? find_bias(team_, residuals, sample_.size(), few, deltas == 1) : 0;
    how.bias = wrapped(how.bias + median, spare_bits);
    if (median != 0) {
      team_.each(0, sample_.size(),
                 [=](Index i) { residuals[i] = wrapped(residuals[i] - median, spare_bits); });
    }
    if (seeks_multiple_) how.multiple = take_multiple(team_, residuals, sample_.size(), few);
    return how;
  }

  HARTLEY_STAGE void consider(uint32_t lag, uint32_t deltas, bool may_fit) {
    Plan plan{lag, take_differences(lag, deltas)};
    const uint32_t counted = sample_.counted();
    plan.cost = estimate(
        team_, space_.counts, sample_.size(), counted, kBit,
        [residuals = space_.sample](Index i) { return residuals[i]; },
        [sample = sample_](Index i) { return sample.counts(i); });
    const uint32_t others = counted - space_.counts[0];
    plan.is_sparse = chain_.effort == Effort::kFast ? others <= counted / 4
                     : chain_.chooses()             ? others < counted / 2
                                                    : others == 0;
    if (lag == 0 && deltas == 1) delta_cost_ = plan.cost;
    // A lag that is far behind the plain delta will not catch up.
    const bool hopeful =
        lag == 0 || !chain_.chooses() || plan.cost < delta_cost_ + counted * kBit / 4;
    // Runs take far less than their estimate says, and noise has nothing to predict.
    const bool is_futile = others < counted / 4 || plan.cost > in_all(31);
    if (may_fit && hopeful && !(chain_.chooses() && is_futile) && sample_.history > 0) {
      const LpcFit fit =
          fit_lpc(team_, space_, sample_, choose_stripes(plane_.count, chain_.effort), plan.cost);

      if (!chain_.chooses() || fit.cost + margin(fit.cost) < plan.cost)
        plan = {lag, plan.how, fit.order, fit.cost};
    }
    if (plan.cost + margin(plan.cost) >= best_.cost) return;
    best_ = plan;
    best_.bits = static_cast<uint32_t>(plan.cost / kBit) / counted;
    team_.each(0, plan.order > 0 ? kMostOrder : 0,
               [to = space_.coefficients, from = space_.fit](Index k) { to[k] = from[k]; });
  }

  HARTLEY_TEAM Cost in_all(uint32_t bits) const { return sample_.counted() * kBit * bits; }

  // What comes later is slower, and must be better by more than the sample's noise.
  HARTLEY_TEAM Cost margin(Cost cost) const {
    return cost / (chain_.effort == Effort::kMax ? 2048 : 256);
  }

  Team& team_;
  const Space& space_;
  const Source plane_;
  const uint32_t rows_;
  const Stages chain_;
  const Sample sample_;
  bool seeks_multiple_;
  Plan best_;
  Cost delta_cost_ = 0;
  bool has_rises_ = false;
};

}  // namespace hartley::codec::inline HARTLEY_DEVICE
