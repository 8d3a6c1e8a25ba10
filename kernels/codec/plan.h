// Choosing a plane's predictor, by what each would leave of a sample.
#pragma once

#include "kernels/codec/stages/differences.h"
#include "kernels/codec/stages/lag_search.h"
#include "kernels/codec/stages/lpc.h"

namespace hartley::codec::inline HARTLEY_DEVICE {

struct Plane {
  uint32_t* values;  // Encoding spoils them.
  uint32_t count;
  uint32_t rows;  // In each of its channels.
  uint32_t spare_bits;
};

struct Plan {
  Differences how;
  uint32_t order = 0;  // Its coefficients are in the space.
  Cost cost = INT64_MAX;
  bool is_sparse = false;  // Most residuals are 0.
};

// Leaves the sample's residuals in the space, and fills in the bias and the multiple.
template <typename Team>
HARTLEY_STAGE void sample_residuals(Team& team, const Space& space, Plane plane, Sample sample,
                                    Chain chain, Differences& how) {
  uint32_t* const residuals = space.residuals;
  const uint32_t first = plane.values[0];
  how.before = first;
  how.bias = how.count() == 0 ? first : 0;
  how.multiple = 1;
  team.map(
      sample.size(), [=](Index i) { return how.at(plane.values, sample.source(i)); },
      [=](Index i, uint32_t value) {
        return residuals[i] = wrapped(value - how.bias, plane.spare_bits);
      });

  // A level or a steady slope shows in the median of a few.
  const uint32_t few = least(sample.size(), chain.effort == Effort::kFast ? 15U : 31U);
  const auto one = [=, pitch = sample.size() / few](Index i) {
    return static_cast<int32_t>(residuals[sample.size() - 1 - i * pitch]);
  };
  uint32_t median = 0;
  if (how.count() == 0 || (how.count() == 1 && how.lag == 0)) {
    const auto rank = [=](int32_t value, bool or_equal) {
      uint32_t below = 0;
      for (Index k = 0; k < few; ++k)
        below += one(k) < value || (or_equal && one(k) == value) ? 1 : 0;
      return below;
    };
    median = any_bits(team, few, [=](Index i) {
      return rank(one(i), false) <= few / 2 && rank(one(i), true) > few / 2
                 ? static_cast<uint32_t>(one(i))
                 : 0;
    });
    // A slope that not nearly all share is noise.
    const uint32_t alike = sum(team, few, [=](Index i) {
      return uint32_t{(one(i) < 0) == (static_cast<int32_t>(median) < 0) && one(i) != 0};
    });
    if (how.count() == 1 && alike + 1 < few) median = 0;
  }
  if (median != 0) {
    how.bias += median;
    how.before -= median;
    team.each(0, sample.size(), [=](Index i) {
      residuals[i] =
          how.count() == 1 && i == 0 ? 0 : wrapped(residuals[i] - median, plane.spare_bits);
    });
  }

  if (!chain.chooses() && !chain.multiple) return;
  const auto size = [=](Index i) { return (zigzag(residuals[i]) >> 1) + (residuals[i] >> 31); };
  const auto divisor = [](uint32_t a, uint32_t b) { return common_divisor(a, b); };
  if (team.reduce(
          few, 0U, [=, pitch = sample.size() / few](Index i) { return size(i * pitch); },
          divisor) == 1)
    return;
  const uint32_t multiple = team.reduce(sample.size(), 0U, size, divisor);
  if (multiple < 2 || multiple >> 31 != 0) return;
  how.multiple = multiple;
  team.each(0, sample.size(), [=](Index i) {
    residuals[i] = static_cast<int32_t>(residuals[i]) / static_cast<int32_t>(multiple);
  });
}

template <typename Team>
class Planner {
 public:
  HARTLEY_TEAM Planner(Team& team, const Space& space, Plane plane, Chain chain)
      : team_(team),
        space_(space),
        plane_(plane),
        chain_(chain),
        sample_(Sample::of(plane.count, chain.effort)) {}

  HARTLEY_STAGE Plan choose() {
    const bool max = chain_.effort == Effort::kMax;
    if (!chain_.chooses()) {
      const uint32_t lag = chain_.lag ? greatest(search(kShortestLag, kLongestLag),
                                                 plane_.rows < plane_.count ? plane_.rows : 0)
                                      : 0;
      consider({lag > 1 ? lag : 0, chain_.delta ? 1U : 0U}, chain_.lpc);
      return finish();
    }
    const bool thorough = chain_.effort >= Effort::kDefault;
    consider({0, 1}, thorough);
    consider({0, 0}, max);
    if (!thorough || best_.order == 0) consider({0, 2}, false);
    if (plane_.rows < plane_.count && plane_.rows > 1) consider_lag(plane_.rows);
    for (uint32_t first = kShortestLag; thorough && first < kLongestLag;) {
      const uint32_t end = least(first * (max ? 4 : 128), kLongestLag);
      consider_lag(search(first, end));
      first = end;
    }
    return finish();
  }

 private:
  static constexpr uint32_t kShortestLag = 2;
  static constexpr uint32_t kShortLags = 256;  // Up to here they are few, and get a closer look.
  static constexpr uint32_t kLongestLag = 32768;
  // Undoing a lag takes as many steps one after another as it goes into the plane.
  static constexpr uint32_t kMostLagSteps = 2048;

  // 0 if there is none to try.
  HARTLEY_TEAM uint32_t search(uint32_t first, uint32_t end) {
    first = greatest(first, plane_.count / kMostLagSteps);
    end = least(end, plane_.count / 2);
    if (first >= end || plane_.count < kLeastSearchedValues) return 0;
    // Past the sample's bounded values, which fitting may write meanwhile.
    uint32_t* const turns = space_.runs + plane_.count + 2 * kMostOrder;
    if (!has_turns_)
      mark_turns(team_, plane_.values, plane_.count, plane_.spare_bits,
                 reinterpret_cast<uint8_t*>(space_.symbols), turns);
    has_turns_ = true;
    return find_lag(team_, turns, plane_.count, first, end,
                    chain_.effort == Effort::kMax ? 5
                    : end <= kShortLags           ? 3
                                                  : 1,
                    space_.residuals);
  }

  HARTLEY_TEAM void consider_lag(uint32_t lag) {
    if (lag == 0) return;
    consider({lag, 0}, false);
    consider({lag, 1}, chain_.effort >= Effort::kDefault);
  }

  HARTLEY_STAGE void consider(Differences how, bool may_fit) {
    sample_residuals(team_, space_, plane_, sample_, chain_, how);
    const uint32_t* const residuals = space_.residuals;
    Plan plan{how, 0, estimate(team_, space_, sample_.size(), kBit, [=, sample = sample_](Index i) {
                const uint32_t residual = residuals[i];
                return sample.counts(i) ? residual : kLeftOut;
              })};
    plan.is_sparse = team_.counts()[0] > sample_.counted() / 2;
    if (how.count() == 1 && how.lag == 0) delta_cost_ = plan.cost;
    // A lag that is far behind the plain delta will not catch up.
    const bool hopeful =
        how.lag == 0 || !chain_.chooses() || plan.cost < delta_cost_ + sample_.counted() * kBit / 4;
    if (may_fit && hopeful && sample_.history > 0) {
      const LpcFit fit = fit_lpc(team_, space_, residuals, sample_, plane_.count);
      fitted_ = how;
      if (!chain_.chooses() || fit.cost + margin(fit.cost) < plan.cost)
        plan = {how, fit.order, fit.cost};
    }
    if (plan.cost + margin(plan.cost) < best_.cost) best_ = plan;
  }

  // What comes later is slower, and must be better by more than the sample's noise.
  HARTLEY_TEAM Cost margin(Cost cost) const {
    return cost / (chain_.effort == Effort::kMax ? 2048 : 256);
  }

  HARTLEY_TEAM Plan finish() {
    if (best_.order > 0 && (fitted_.lag != best_.how.lag || fitted_.deltas != best_.how.deltas)) {
      sample_residuals(team_, space_, plane_, sample_, chain_, best_.how);
      fit_lpc(team_, space_, space_.residuals, sample_, plane_.count);
    }
    return best_;
  }

  Team& team_;
  const Space& space_;
  const Plane plane_;
  const Chain chain_;
  const Sample sample_;
  Plan best_;
  Differences fitted_;  // Whose coefficients are in the space.
  Cost delta_cost_ = 0;
  bool has_turns_ = false;
};

}  // namespace hartley::codec::inline HARTLEY_DEVICE
