// Samples to planes of 32-bit integers and back: as they are, by `decimal`, or by `wide_delta`.
#pragma once

#include "kernels/codec/team.h"

namespace hartley::codec::inline HARTLEY_DEVICE {

// The one or two planes that hold words. For 64 bits the low half is signed, so that the high half
// of small words is 0 whatever their sign.
template <typename Word>
struct Planes {
  static constexpr uint32_t kCount = sizeof(Word) == 8 ? 2 : 1;

  uint32_t* low;
  uint32_t* high;

  HARTLEY_INLINE static Planes in(const Space& space, uint32_t first) {
    return {space.planes[first], space.planes[first + kCount - 1]};
  }
  HARTLEY_INLINE static uint32_t high_of(Word word) {
    return static_cast<uint32_t>((uint64_t{word} + (1U << 31)) >> 32);
  }
  // Returns a bit for each plane in which `word` differs from `first`.
  HARTLEY_INLINE uint32_t put(Index i, Word word, Word first) const {
    low[i] = static_cast<uint32_t>(word);
    const uint32_t differs = static_cast<uint32_t>(word) != static_cast<uint32_t>(first) ? 1 : 0;
    if constexpr (kCount == 2) high[i] = high_of(word);
    return differs | (kCount == 2 && high_of(word) != high_of(first) ? 2 : 0);
  }
  HARTLEY_INLINE Word get(Index i) const {
    if constexpr (kCount == 2) return (uint64_t{high[i]} << 32) + static_cast<int32_t>(low[i]);
    return static_cast<Word>(low[i]);
  }
};

// Makes floats compare as two's-complement integers do, if `is_float`. It is its own inverse.
template <typename Word>
HARTLEY_INLINE Word ordered(Word word, bool is_float = true) {
  if constexpr (sizeof(Word) < 4) return word;
  const auto sign = static_cast<Word>(0 - (word >> (sizeof(Word) * 8 - 1)));
  return word ^ (sign >> 1 & (is_float ? static_cast<Word>(~Word{0}) : 0));
}

// These return a bit for each plane that is not constant.
template <typename Team, typename Word>
HARTLEY_STAGE uint32_t split_plainly(Team& team, const Space& space, const Word* words,
                                     uint32_t count, bool is_float) {
  return team.map(
      count, [=](Index i) { return words[i]; },
      [=, planes = Planes<Word>::in(space, 0), first = ordered(words[0], is_float)](
          Index i, Word word) { return planes.put(i, ordered(word, is_float), first); });
}

template <typename Team, typename Word>
HARTLEY_STAGE void join_plainly(Team& team, const Space& space, uint32_t count, bool is_float,
                                Word* words) {
  team.map(
      count, [planes = Planes<Word>::in(space, 0)](Index i) { return planes.get(i); },
      [=](Index i, Word word) {
        words[i] = ordered(word, is_float);
        return 0U;
      });
}

// `wide_delta` differences 64-bit integers before they are split, so that no carry falls between
// the planes.
template <typename Team>
HARTLEY_STAGE uint32_t split_deltas(Team& team, const Space& space, const uint64_t* words,
                                    uint32_t count, uint64_t before) {
  const auto planes = Planes<uint64_t>::in(space, 0);
  const uint64_t first = words[0] - before;
  team.once([=] { return planes.put(0, first, first); });
  return team.map(
      count - 1, [=](Index i) { return words[i + 1] - words[i]; },
      [=](Index i, uint64_t delta) { return planes.put(i + 1, delta, first); });
}

template <typename Team>
HARTLEY_STAGE void join_deltas(Team& team, const Space& space, uint32_t count, uint64_t before,
                               uint64_t* words) {
  team.scan(
      count, [planes = Planes<uint64_t>::in(space, 0)](Index i) { return planes.get(i); },
      [=](Index i, uint64_t total) { words[i] = before + total; });
}

// `decimal` takes a float as a whole number of steps of 10^-exponent, and the distance in floats
// from the nearest one to that. The distance is 0 for a number that was once typed.
constexpr uint32_t kMostExponent = 18;

template <typename Word>
struct Decimal {
  using Float = std::conditional_t<sizeof(Word) == 8, double, float>;
  using Signed = std::make_signed_t<Word>;
  // Adding this rounds a double to a whole number, which its low bits then hold.
  static constexpr double kRounder = 0x1.8p52;
  static constexpr uint64_t kRounderBits = 0x4338000000000000;
  static constexpr double kMostSteps = sizeof(Word) == 8 ? 0x1p50 : 0x1p30;

  double power = 1;

  HARTLEY_INLINE explicit Decimal(uint32_t exponent) {
    for (; exponent > 0; --exponent) power *= 10;
  }
  HARTLEY_INLINE Word steps(Word word) const {
    const double scaled = std::bit_cast<Float>(word) * power;
    const double kept = __builtin_fabs(scaled) < kMostSteps ? scaled : 0;
    return static_cast<Word>(std::bit_cast<uint64_t>(kept + kRounder) - kRounderBits);
  }
  // Only the low 52 bits of the steps count, so that any steps give a finite float.
  HARTLEY_INLINE Word nearest(Word steps) const {
    constexpr uint64_t kHalf = uint64_t{1} << 51;
    const uint64_t bits = kRounderBits - kHalf + (static_cast<Signed>(steps) + kHalf) % (2 * kHalf);
    return ordered(
        std::bit_cast<Word>(static_cast<Float>((std::bit_cast<double>(bits) - kRounder) / power)));
  }
};

template <typename Team, typename Word>
HARTLEY_STAGE uint32_t split_decimals(Team& team, const Space& space, const Word* words,
                                      uint32_t count, uint32_t exponent) {
  constexpr uint32_t kCount = Planes<Word>::kCount;
  const Decimal<Word> decimal(exponent);
  const Word first = decimal.steps(words[0]);
  const Word first_distance = ordered(words[0]) - decimal.nearest(first);
  return team.map(
      count, [=](Index i) { return words[i]; },
      [=, whole = Planes<Word>::in(space, 0), rest = Planes<Word>::in(space, kCount)](Index i,
                                                                                      Word word) {
        const Word steps = decimal.steps(word);
        return whole.put(i, steps, first) |
               rest.put(i, ordered(word) - decimal.nearest(steps), first_distance) << kCount;
      });
}

template <typename Team, typename Word>
HARTLEY_STAGE void join_decimals(Team& team, const Space& space, uint32_t count, uint32_t exponent,
                                 Word* words) {
  struct Parts {
    Word steps;
    Word distance;
  };
  team.map(
      count,
      [whole = Planes<Word>::in(space, 0), rest = Planes<Word>::in(space, Planes<Word>::kCount)](
          Index i) { return Parts{whole.get(i), rest.get(i)}; },
      [=, decimal = Decimal<Word>(exponent)](Index i, Parts parts) {
        words[i] = ordered<Word>(decimal.nearest(parts.steps) + parts.distance);
        return 0U;
      });
}

struct DecimalFit {
  uint32_t exponent;
  bool pays;
};

// Counting in steps saves the bits between a float's last and the step, less those of the distance.
template <typename Team, typename Word>
HARTLEY_STAGE DecimalFit fit_decimals(Team& team, const Space& space, const Word* words,
                                      uint32_t count, uint32_t samples) {
  using Float = typename Decimal<Word>::Float;
  constexpr int32_t kFraction = sizeof(Word) == 8 ? 52 : 23;
  constexpr int32_t kUnit = 16;
  constexpr int32_t kPerUnit = kBit / kUnit;
  samples = least(samples, count);
  auto* const chosen = reinterpret_cast<Word*>(space.entries);
  team.each(0, samples, [=, pitch = count / samples](Index i) { chosen[i] = words[i * pitch]; });
  DecimalFit best{};
  int32_t most = INT32_MIN;
  for (uint32_t exponent = 0; exponent <= kMostExponent; ++exponent) {
    const int32_t gain = sum(team, samples, [=, decimal = Decimal<Word>(exponent)](Index i) {
      const Word word = chosen[i];
      const double scaled = __builtin_fabs(std::bit_cast<Float>(word) * decimal.power);
      const Word distance = zigzag<Word>(ordered(word) - decimal.nearest(decimal.steps(word)));
      const int32_t spent =
          distance == 0 ? 0 : rough_log2(static_cast<float>(distance)) / kPerUnit + 3 * kUnit;
      const int32_t saved =
          kFraction * kUnit - rough_log2(static_cast<float>(greatest(scaled, 1.0))) / kPerUnit;
      // Zero is exact at any exponent, and NaN at none.
      return !(scaled > 0) ? 0 : scaled < decimal.kMostSteps ? saved - spent : -8 * kUnit;
    });
    if (gain > most) best = {exponent, gain > static_cast<int32_t>(samples) * kUnit / 2};
    most = greatest(most, gain);
    // Past the exponent at which nearly all are exact, each one more loses a digit. Three in a row
    // is no chance.
    if (best.pays && gain < most - static_cast<int32_t>(samples) * 9 * kUnit) break;
  }
  return best;
}

}  // namespace hartley::codec::inline HARTLEY_DEVICE
