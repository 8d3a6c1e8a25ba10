// Finding, from a sample, the unit that floats are whole numbers of.
#pragma once

#include "kernels/codec/stages/decimal.h"

namespace hartley::codec::inline HARTLEY_DEVICE {

struct UnitFit {
  Unit unit;
  bool pays = false;
};

template <typename Team, typename Word>
class UnitFitter {
 public:
  HARTLEY_TEAM UnitFitter(Team& team, const Space& space, const Word* words, uint32_t count,
                          uint32_t samples)
      : team_(team),
        space_(space),
        chosen_(reinterpret_cast<Word*>(space.sample)),
        samples_(least(samples, count)) {
    team.each(0, samples_, [=, to = chosen_, pitch = count / samples_](Index i) {
      to[i] = words[scattered(i, pitch)];
    });
  }

  HARTLEY_STAGE UnitFit fit(bool tries_scales) {
    HARTLEY_ROLLED
    for (uint32_t exponent = 0; exponent <= kMostExponent; ++exponent) {
      // Past the exponent at which nearly all are exact, each one more loses a digit. Three in a
      // row is no chance.
      if (const int32_t gain = consider({exponent}); pays() && gain < most_ - in_all(9)) break;
    }
    if (tries_scales &&
        !(pays() && misses_ <= samples_ / 32 && best_.exponent <= kMostTypedExponent))
      consider_scales();
    return {best_, pays()};
  }

 private:
  using Float = typename Decimal<Word>::Float;
  static constexpr int32_t kFraction = sizeof(Word) == 8 ? 52 : 23;
  static constexpr double kLastPlace = sizeof(Word) == 8 ? 0x1p-52 : 0x1p-23;
  static constexpr int32_t kGainsPerBit = 16;
  // Any binary fraction is a decimal one, with enough digits.
  static constexpr uint32_t kMostTypedExponent = 9;

  HARTLEY_TEAM int32_t in_all(uint32_t bits) const {
    return static_cast<int32_t>(samples_ * bits) * kGainsPerBit;
  }
  HARTLEY_TEAM bool pays() const { return most_ > in_all(1) / 2; }

  // Counting in steps saves the bits between a float's last and the step, less those of the
  // distance. The unit is kept if that gain is over the best and over `least_gain`.
  HARTLEY_STAGE int32_t consider(Unit unit, int32_t least_gain = INT32_MIN) {
    constexpr int32_t kPerGain = kBit / kGainsPerBit;
    constexpr int32_t kMissBits = 9;  // These count the misses, below the gain.
    const int32_t both =
        sum(team_, samples_, [chosen = chosen_, decimal = Decimal<Word>(unit)](Index i) {
          const Word word = chosen[i];
          const double scaled = __builtin_fabs(std::bit_cast<Float>(word) * decimal.power);
          const Word distance = zigzag<Word>(ordered(word) - decimal.nearest(decimal.steps(word)));
          const int32_t spent =
              distance == 0
                  ? 0
                  : rough_log2(static_cast<float>(distance)) / kPerGain + 3 * kGainsPerBit;
          const int32_t saved = kFraction * kGainsPerBit -
                                rough_log2(static_cast<float>(greatest(scaled, 1.0))) / kPerGain;
          // Zero is exact in any unit, and NaN in none.
          if (!(scaled > 0)) return 0;
          return (scaled < decimal.kMostSteps ? saved - spent : -8 * kGainsPerBit) *
                     (1 << kMissBits) +
                 (distance != 0 ? 1 : 0);
        });
    const int32_t gain = both >> kMissBits;
    if (gain > greatest(most_, least_gain)) {
      best_ = unit;
      most_ = gain;
      misses_ = static_cast<uint32_t>(both) % (1 << kMissBits);
    }
    return gain;
  }

  HARTLEY_STAGE void consider_scales() {
    // With no map, `multiple` already takes off the zeros that the low halves of doubles end in.
    const uint32_t low_bits = any_bits(
        team_, samples_, [chosen = chosen_](Index i) { return static_cast<uint32_t>(chosen[i]); });
    const int32_t plain =
        in_all(sizeof(Word) == 8 ? ones_in(~low_bits & (low_bits - 1)) : 0) + in_all(1) / 2;
    const double binary = team_.reduce(
        samples_, Unit::kMostScale, [chosen = chosen_](Index i) { return lowest_one(chosen[i]); },
        [](double a, double b) { return least(a, b); });
    if (Unit::is_scale(binary)) consider({.scale = binary}, plain);

    team_.once([chosen = chosen_, count = least(samples_, 32U), to = space_.matrix] {
      *to = common_measure(chosen, count);
      return 0U;
    });
    const auto near = std::bit_cast<Word>(static_cast<Float>(*space_.matrix));
    if (near == 0) return;
    // The gain that the samples were multiplied by is among the nearest floats.
    HARTLEY_ROLLED
    for (uint32_t i = 0; i < 3; ++i) {
      const double scale = std::bit_cast<Float>(static_cast<Word>(near + unzigzag<Word>(i)));
      if (Unit::is_scale(scale)) consider({.scale = scale}, plain);
    }
  }

  // 0 for a float that tells nothing of the unit.
  HARTLEY_INLINE static double size_of(Word word) {
    const double size = __builtin_fabs(std::bit_cast<Float>(word));
    return Unit::is_scale(size) ? size : 0;
  }
  // What the lowest one of its significand is worth.
  HARTLEY_INLINE static double lowest_one(Word word) {
    const double size = size_of(word);
    const auto bits = std::bit_cast<uint64_t>(size);
    const double rest = bits << 12 == 0 ? 0 : std::bit_cast<double>(bits & (bits - 1));
    return size == 0 ? Unit::kMostScale : size - rest;
  }

  // Euclid's algorithm, for numbers that were rounded. 0 if it finds nothing.
  HARTLEY_STAGE static double common_measure(const Word* words, uint32_t count) {
    constexpr uint32_t kMostStrays = 2;
    double smallest = Unit::kMostScale;
    HARTLEY_ROLLED
    for (uint32_t i = 0; i < count; ++i) {
      if (const double size = size_of(words[i]); size > 0) smallest = least(smallest, size);
    }
    double parts = 1;  // The measure goes this often into the smallest.
    uint32_t strays = 0;
    HARTLEY_ROLLED
    for (uint32_t i = 0; i < count && strays <= kMostStrays; ++i) {
      const double more = denominator(size_of(words[i]) / smallest * parts);
      more == 0 ? ++strays : parts *= more;
    }
    return strays <= kMostStrays ? smallest / parts : 0;
  }
  // Of the fraction that `ratio` is. 0 if one that near could as well be chance.
  HARTLEY_INLINE static double denominator(double ratio) {
    const double error = 3 * kLastPlace * ratio;
    double before[2] = {1, 0};  // What a denominator leaves over, and that denominator.
    double last[2] = {ratio - __builtin_rint(ratio), 1};
    HARTLEY_ROLLED
    while (last[1] * last[1] * error < 1.0 / 64) {
      if (__builtin_fabs(last[0]) <= error * __builtin_fabs(last[1]))
        return __builtin_fabs(last[1]);
      const double times = __builtin_rint(before[0] / last[0]);
      for (uint32_t k = 0; k < 2; ++k) {
        const double next = before[k] - times * last[k];
        before[k] = last[k];
        last[k] = next;
      }
    }
    return 0;
  }

  Team& team_;
  const Space& space_;
  Word* const chosen_;
  const uint32_t samples_;  // At most 256.
  Unit best_;
  int32_t most_ = INT32_MIN;
  uint32_t misses_ = 0;  // Samples that have a distance in the best.
};

}  // namespace hartley::codec::inline HARTLEY_DEVICE
