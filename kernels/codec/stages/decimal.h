// `decimal` and `scale` take a float as a whole number of steps, and the distance in floats from
// the nearest one to that. The distance is 0 for a number that was once typed, or once a count.
#pragma once

#include "kernels/codec/stages/flags.h"
#include "kernels/codec/stages/value_maps.h"

namespace hartley::codec::inline HARTLEY_DEVICE {

constexpr uint32_t kMostExponent = 18;

// A step is `scale`, or 10^-exponent if that is 0.
struct Unit {
  // Within these no product of a scale and steps leaves the normal doubles.
  static constexpr double kLeastScale = 0x1p-500;
  static constexpr double kMostScale = 0x1p500;

  uint32_t exponent = 0;
  double scale = 0;

  HARTLEY_INLINE static bool is_scale(double scale) {
    return scale > kLeastScale && scale < kMostScale;
  }
};

template <typename Word>
struct Decimal {
  using Float = std::conditional_t<sizeof(Word) == 8, double, float>;
  using Signed = std::make_signed_t<Word>;
  // Adding this rounds a double to a whole number, which its low bits then hold.
  static constexpr double kRounder = 0x1.8p52;
  static constexpr uint64_t kRounderBits = 0x4338000000000000;
  static constexpr double kMostSteps = sizeof(Word) == 8 ? 0x1p50 : 0x1p30;

  double power = 1;  // Steps in 1.
  double step;
  bool divides;

  HARTLEY_INLINE explicit Decimal(Unit unit) : divides(unit.scale == 0) {
    HARTLEY_ROLLED
    for (; unit.exponent > 0; --unit.exponent) power *= 10;
    const double inverse = 1 / (divides ? power : unit.scale);
    step = divides ? inverse : unit.scale;
    if (!divides) power = inverse;
  }
  HARTLEY_INLINE Word steps(Word word) const {
    const double scaled = std::bit_cast<Float>(word) * power;
    const double kept = __builtin_fabs(scaled) < kMostSteps ? scaled : 0;
    return static_cast<Word>(std::bit_cast<uint64_t>(kept + kRounder) - kRounderBits);
  }
  // Only the low 52 bits of the steps count, so that any steps give a finite double.
  HARTLEY_INLINE Word nearest(Word steps) const {
    constexpr uint64_t kHalf = uint64_t{1} << 51;
    const uint64_t bits = kRounderBits - kHalf + (static_cast<Signed>(steps) + kHalf) % (2 * kHalf);
    return ordered(
        std::bit_cast<Word>(static_cast<Float>(value_of(std::bit_cast<double>(bits) - kRounder))));
  }
  HARTLEY_INLINE double value_of(double whole) const {
#ifdef __CUDACC__
    // The same, without branches. The remainder is exact, and a whole number over 5^18 or less lies
    // 2^-43 of a last place or more from a tie, where the correction errs by under 2^-50.
    const double guess = whole * step;
    return fma(fma(-guess, power, whole), divides ? step : 0, guess);
#else
    return whole * (divides ? 1 : step) / (divides ? power : 1);
#endif
  }
};

// Where few distances are not 0, only those are kept, with their places. They share the plane
// after those of the steps.
template <typename Word>
struct Exceptions {
  uint32_t count;
  uint32_t* places;
  Planes<Word> distances;

  HARTLEY_INLINE static uint32_t most_in(uint32_t values) { return values / 4; }
  HARTLEY_INLINE static Exceptions in(const Space& space, uint32_t count) {
    uint32_t* const first = space.planes[Planes<Word>::kCount];
    const uint32_t pitch = round_up(count, kPlaneAlignment / sizeof *first);
    return {count, first, {first + pitch, sizeof(Word) == 8 ? first + 2 * pitch : nullptr}};
  }
};

// Leaves a flag in the space for each word that has a distance.
template <typename Team, typename Word>
HARTLEY_STAGE Planes<Word> split_steps(Team& team, const Space& space, const Word* words,
                                       uint32_t count, Decimal<Word> decimal) {
  const auto steps = Planes<Word>::in(space, 0, decimal.steps(words[0]));
  return steps.only(team.map_and_flag(
      count, [=](Index i) { return Team::read_on(words + i); },
      [=](Index i, Word word) {
        const Word own = decimal.steps(word);
        return Flagged{ordered(word) != decimal.nearest(own) ? 1U : 0U, steps.put(i, own)};
      },
      space.flags));
}

// Of the words word_at(i).
template <typename Team, typename Word, typename WordAt>
HARTLEY_STAGE Planes<Word> split_distances(Team& team, Planes<Word> planes, uint32_t count,
                                           Decimal<Word> decimal, WordAt word_at) {
  const auto distance = [=](Word word) -> Word {
    return ordered(word) - decimal.nearest(decimal.steps(word));
  };
  planes = {planes.low, planes.high, static_cast<uint32_t>(distance(word_at(0))),
            planes.high_of(distance(word_at(0)))};
  return planes.only(
      team.map(count, word_at, [=](Index i, Word word) { return planes.put(i, distance(word)); }));
}

template <typename Team, typename Word>
HARTLEY_STAGE void join_decimals(Team& team, Planes<Word> steps, Planes<Word> distances,
                                 uint32_t count, Decimal<Word> decimal, Word* words) {
  struct Parts {
    Word steps;
    Word distance;
  };
  const auto join = [&](auto load) {
    team.map(count, load, [=](Index i, Parts parts) {
      words[i] = ordered<Word>(decimal.nearest(parts.steps) + parts.distance);
      return 0U;
    });
  };
  const bool is_plain = steps.low != nullptr && steps.high == nullptr && distances.low == nullptr &&
                        distances.high == nullptr;
  if (!is_plain) return join([=](Index i) { return Parts{steps.get(i), distances.get(i)}; });
  join([=, distance = distances.get(0)](Index i) {
    return Parts{Planes<Word>::joined(Team::read_on(steps.low + i), steps.first_high), distance};
  });
}

// Returns whether the places rise and lie among the `count` words.
template <typename Team, typename Word>
HARTLEY_STAGE bool add_exceptions(Team& team, Exceptions<Word> own, uint32_t count, bool floats,
                                  Word* words) {
  const uint32_t* const places = own.places;
  if (places[own.count - 1] >= count || any_bits(team, own.count - 1, [=](Index k) {
                                          return uint32_t{places[k] >= places[k + 1]};
                                        }) != 0) {
    return false;
  }
  team.map(
      own.count,
      [=](Index k) {
        return ordered<Word>(ordered(words[places[k]], floats) + own.distances.get(k), floats);
      },
      [=](Index k, Word word) {
        words[places[k]] = word;
        return 0U;
      });
  return true;
}

}  // namespace hartley::codec::inline HARTLEY_DEVICE
