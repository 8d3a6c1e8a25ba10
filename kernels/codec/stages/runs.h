// `rle`: residuals that are not 0, and the count of zeros before each. Flags and a scan find them.
#pragma once

#include "kernels/codec/team.h"

namespace hartley::codec::inline HARTLEY_DEVICE {

struct Runs {
  uint32_t count;
  uint32_t* values;
  uint32_t* gaps;  // Unzigzagged, since the coders take signed residuals.
};

// `places` is scratch for as many as there are residuals.
template <typename Team>
HARTLEY_STAGE Runs find_runs(Team& team, const Space& space, const uint32_t* residuals,
                             uint32_t count, uint32_t* places) {
  const uint32_t found = team.select(residuals, count, places);
  const Runs runs{found, space.runs, space.runs + found};
  team.each(0, found, [=](Index i) {
    runs.values[i] = residuals[places[i]];
    runs.gaps[i] = unzigzag(places[i] - (i > 0 ? places[i - 1] + 1 : 0));
  });
  return runs;
}

// Returns whether the runs fit in `count` residuals.
template <typename Team>
HARTLEY_STAGE bool expand_runs(Team& team, Runs runs, uint32_t count, uint32_t* residuals) {
  team.each(0, count, [=](Index i) { residuals[i] = 0; });
  return count >= team.scan(
                      runs.count, [=](Index i) { return uint64_t{zigzag(runs.gaps[i])} + 1; },
                      [=](Index i, uint64_t end) {
                        if (end <= count) residuals[end - 1] = runs.values[i];
                      });
}

}  // namespace hartley::codec::inline HARTLEY_DEVICE
