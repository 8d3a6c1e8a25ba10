// Samples to planes of 32-bit integers and back: as they are, or by `wide_delta`.
#pragma once

#include "kernels/codec/space.h"

namespace hartley::codec::inline HARTLEY_DEVICE {

// The one or two planes that hold words. For 64 bits the low half is signed, so that the high half
// of small words is 0 whatever their sign. A plane that is null is not kept: it is constant.
template <typename Word>
struct Planes {
  static constexpr uint32_t kCount = sizeof(Word) == 8 ? 2 : 1;

  uint32_t* low;
  uint32_t* high;
  // What the planes' first values are, or all their values if they are constant.
  uint32_t first_low = 0;
  uint32_t first_high = 0;

  HARTLEY_INLINE static Planes in(const Space& space, uint32_t index, Word first = 0) {
    return {space.planes[index], kCount == 2 ? space.planes[index + 1] : nullptr,
            static_cast<uint32_t>(first), high_of(first)};
  }
  HARTLEY_INLINE static uint32_t high_of(Word word) {
    return kCount == 2 ? static_cast<uint32_t>((uint64_t{word} + (1U << 31)) >> 32) : 0;
  }
  // Returns a bit for each plane in which `word` differs from the first.
  HARTLEY_INLINE uint32_t put(Index i, Word word) const {
    low[i] = static_cast<uint32_t>(word);
    if constexpr (kCount == 2) high[i] = high_of(word);
    return (static_cast<uint32_t>(word) != first_low ? 1 : 0) |
           (high_of(word) != first_high ? 2 : 0);
  }
  HARTLEY_INLINE static Word joined(uint32_t lower, uint32_t higher) {
    return static_cast<Word>((uint64_t{higher} << 32) + static_cast<int32_t>(lower));
  }
  HARTLEY_INLINE Word get(Index i) const {
    return joined(low != nullptr ? low[i] : first_low,
                  kCount == 2 && high != nullptr ? high[i] : first_high);
  }
  // `kept` has a bit for each plane.
  HARTLEY_INLINE Planes only(uint32_t kept) const {
    return {(kept & 1) != 0 ? low : nullptr, (kept & 2) != 0 ? high : nullptr, first_low,
            first_high};
  }
};

// The low half is left as it is, so that the zeros that widened floats end in stay zeros.
HARTLEY_INLINE uint64_t half_ordered(uint64_t word, bool is_float) {
  return (ordered(word, is_float) & ~uint64_t{~0U}) | (word & ~0U);
}

// The functions that split return the planes that are not constant.
template <typename Team>
HARTLEY_STAGE Planes<uint64_t> split_plainly(Team& team, const Space& space, const uint64_t* words,
                                             uint32_t count, bool is_float) {
  const auto planes = Planes<uint64_t>::in(space, 0, half_ordered(words[0], is_float));
  return planes.only(team.map(
      count, [=](Index i) { return Team::read_on(words + i); },
      [=](Index i, uint64_t word) { return planes.put(i, half_ordered(word, is_float)); }));
}

template <typename Team>
HARTLEY_STAGE void join_plainly(Team& team, Planes<uint64_t> planes, uint32_t count, bool is_float,
                                uint64_t* words) {
  team.map(
      count, [=](Index i) { return planes.get(i); },
      [=](Index i, uint64_t word) {
        words[i] = half_ordered(word, is_float);
        return 0U;
      });
}

// `wide_delta` differences 64-bit integers before they are split, so that no carry falls between
// the planes.
template <typename Team>
HARTLEY_STAGE Planes<uint64_t> split_deltas(Team& team, const Space& space, const uint64_t* words,
                                            uint32_t count, uint64_t before) {
  const uint64_t first = words[0] - before;
  const auto planes = Planes<uint64_t>::in(space, 0, first);
  team.once([=] { return planes.put(0, first); });
  return planes.only(team.map(
      count - 1, [=](Index i) { return words[i + 1] - words[i]; },
      [=](Index i, uint64_t delta) { return planes.put(i + 1, delta); }));
}

template <typename Team>
HARTLEY_STAGE void join_deltas(Team& team, Planes<uint64_t> planes, uint32_t count, uint64_t before,
                               uint64_t* words) {
  team.scan(
      count, [=](Index i) { return planes.get(i); },
      [=](Index i, uint64_t total) { words[i] = before + total; });
}

}  // namespace hartley::codec::inline HARTLEY_DEVICE
