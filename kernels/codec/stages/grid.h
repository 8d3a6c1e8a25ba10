// `grid`: integers as the nearest point of a grid and the distance from it, for those that mostly
// lie on one, as the ticks of a clock with jitter do.
#pragma once

#include "kernels/codec/stages/differences.h"
#include "kernels/codec/stages/value_maps.h"

namespace hartley::codec::inline HARTLEY_DEVICE {

struct Grid {
  static constexpr uint32_t kMostStep = 1U << 30;

  uint64_t origin = 0;
  uint32_t step = 0;  // 0 if none was found.
};

// Three samples that lie on a grid give a multiple of its step, and the others vote on it. A grid
// that all lie on is left to `multiple`.
template <typename Team, typename Word>
HARTLEY_STAGE Grid find_grid(Team& team, const Space& space, const Word* words, uint32_t count) {
  constexpr uint32_t kSamples = 64;
  constexpr uint32_t kLeastStep = 8;
  if (count < 4 * kSamples) return {};
  uint64_t* const samples = space.keys;
  team.each(0, kSamples,
            [=, pitch = count / kSamples](Index i) { samples[i] = words[scattered(i, pitch)]; });
  const auto apart = [=](Index i, Index j) -> Word {
    const auto distance = static_cast<Word>(samples[i] - samples[j]);
    return least<Word>(distance, 0 - distance);
  };
  const auto step_at = [=](Index i) { return common_divisor(apart(i + 1, i), apart(i + 2, i)); };
  const uint32_t best = team.reduce(
      kSamples - 2, 0U,
      [=](Index i) {
        const Word step = step_at(i);
        if (step < kLeastStep || step > Grid::kMostStep) return 0U;
        uint32_t on = 0;
        uint32_t equal = 0;
        HARTLEY_ROLLED
        for (Index j = 0; j < kSamples; ++j) {
          on += apart(j, i) % step == 0 ? 1 : 0;
          equal += apart(j, i) == 0 ? 1 : 0;
        }
        if (on - equal < kSamples / 3 || on == kSamples) return 0U;
        return (on - equal) * leading_bit(static_cast<uint32_t>(step)) * kSamples +
               static_cast<uint32_t>(i);
      },
      [](uint32_t a, uint32_t b) { return greatest(a, b); });
  return best == 0
             ? Grid()
             : Grid{samples[best % kSamples], static_cast<uint32_t>(step_at(best % kSamples))};
}

// The distances take one plane, after those of the points.
template <typename Team, typename Word>
HARTLEY_STAGE Planes<Word> split_on_grid(Team& team, const Space& space, const Word* words,
                                         uint32_t count, Grid grid) {
  using Signed = std::make_signed_t<Word>;
  const auto point_of = [=](Word word) -> Word {
    const auto from = static_cast<Signed>(word - grid.origin + grid.step / 2);
    return from / static_cast<Signed>(grid.step) -
           (from % static_cast<Signed>(grid.step) < 0 ? 1 : 0);
  };
  const auto points = Planes<Word>::in(space, 0, point_of(words[0]));
  return points.only(team.map(
      count, [=](Index i) { return words[i]; },
      [=, distances = space.planes[Planes<Word>::kCount]](Index i, Word word) {
        const Word point = point_of(word);
        distances[i] = static_cast<uint32_t>(word - grid.origin - point * grid.step);
        return points.put(i, point);
      }));
}

template <typename Team, typename Word>
HARTLEY_STAGE void join_on_grid(Team& team, Planes<Word> points, const uint32_t* distances,
                                uint32_t count, Grid grid, Word* words) {
  team.each(0, count, [=](Index i) {
    words[i] = static_cast<Word>(grid.origin + points.get(i) * grid.step +
                                 static_cast<int32_t>(distances[i]));
  });
}

}  // namespace hartley::codec::inline HARTLEY_DEVICE
