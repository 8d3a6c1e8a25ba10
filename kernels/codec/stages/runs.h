// `rle`: residuals that are not 0, and the count of zeros before each. Flags and a scan find them.
// There is at most one delta before it, which runs through the whole plane.
#pragma once

#include "kernels/codec/loops.h"
#include "kernels/codec/stages/flags.h"

namespace hartley::codec::inline HARTLEY_DEVICE {

struct Runs {
  uint32_t count;
  uint32_t* values;
  uint32_t* gaps;  // Unzigzagged, since the coders take signed residuals.

  HARTLEY_INLINE static Runs in(const Space& space, uint32_t count) {
    return {count, space.runs, space.runs + round_up(count, kPlaneAlignment)};
  }
};

// Lists where the residuals are not 0, less the deltas, and returns how many are.
template <typename Team>
HARTLEY_STAGE uint32_t find_runs(Team& team, const Space& space, Source plane, Differences how,
                                 uint32_t* places) {
  return with_residuals(plane, how, [&](auto residual) {
    return select(
        team, space, plane.count - how.deltas, [=](Index i) { return residual(i) != 0; }, places);
  });
}

// The values are as wide as the plane's.
template <typename Team>
HARTLEY_STAGE void describe_runs(Team& team, Source plane, Differences how, const uint32_t* places,
                                 Runs runs) {
  Target{runs.values, runs.count, plane.width}.with_values([&]<typename Word>(Values<Word> to) {
    const Values<const Word> values{plane.words<Word>(), plane.is_float};
    team.map(
        runs.count,
        [=](Index k) {
          return how.of(values[places[k] + how.deltas], values[places[k]], 0, plane.spare_bits());
        },
        [=, divisor = Divisor(how.multiple)](Index k, uint32_t residual) {
          to.put(k, divisor.divide(residual));
          return 0U;
        });
  });
  team.once([=] { return runs.gaps[0] = unzigzag(places[0] + how.deltas); });
  team.map(
      runs.count - 1, [=](Index k) { return places[k + 1] - places[k] - 1; },
      [=](Index k, uint32_t gap) { return runs.gaps[k + 1] = unzigzag(gap); });
}

// Returns whether the runs fit in the plane. It spoils them.
template <typename Team>
HARTLEY_STAGE bool expand_runs(Team& team, Runs runs, Differences how, Target plane) {
  uint32_t* const places = runs.gaps;
  const uint64_t end = team.scan(
      runs.count, [=](Index k) { return uint64_t{zigzag(runs.gaps[k])} + 1; },
      [=](Index k, uint64_t through) { places[k] = static_cast<uint32_t>(through - 1); });
  if (end > plane.count) return false;
  if (how.deltas == 0) {
    fill_levels({how.bias}, plane);
    plane.with_values([&](auto values) {
      team.each(0, runs.count,
                [=](Index k) { values.put(places[k], runs.values[k] * how.multiple + how.bias); });
    });
    return true;
  }
  team.scan(
      runs.count, [=](Index k) { return runs.values[k]; },
      [=](Index k, uint32_t total) { runs.values[k] = how.before + total * how.multiple; });
  fill_levels({how.before, how.bias, runs.count, places, runs.values}, plane);
  return true;
}

}  // namespace hartley::codec::inline HARTLEY_DEVICE
