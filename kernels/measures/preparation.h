// What is done to each window alone before it is measured: NaN left out, and then `detrend`, `diff`
// and `band`. Comparisons follow, so both devices round every step alike.
//
// A window's arithmetic is written once, for a team: a thread and its vector unit (team_cpu-inl.h),
// or a block (team.cuh). Every member runs the plain statements, and each call is a barrier:
//
//   each(n, f)             f(i), in any order
//   shrink(n, f, to)       to[i] = f(i), where f(i) reads `to` only from i on
//   sum(n, f)              of every f(i), in any order
//   ordered_sum(n, f)      the same bits on both devices: f(i) goes to the running sum i % 32, and
//                          those are folded in halves
//   least(n, f), greatest  of every f(i), none of which is NaN
#pragma once

#include "kernels/measures/logarithm.h"
#include "kernels/measures/parameters.h"

namespace hartley {

constexpr uint32_t kOrderedSums = 32;

// One window's result.
struct Finding {
  double value;
  Reason reason = Reason::kNone;

  HARTLEY_HD static Finding undefined(Reason reason) {
    return {std::numeric_limits<double>::quiet_NaN(), reason};
  }
  // Undefined if the arithmetic that led to it overflowed.
  HARTLEY_HD static Finding finite(double value) {
    return value - value == 0 ? Finding{value} : undefined(Reason::kInfinite);
  }
};

// It is summed from the first value, so that an offset costs no precision and a constant is exact.
HARTLEY_ANY_BODY
template <typename Team>
HARTLEY_HD double mean_of(Team team, const double* values, uint32_t count) {
  const double first = values[0];
  return first + team.ordered_sum(count, [=](auto i) { return values[i] - first; }) / count;
}

// A fourth-order Butterworth filter, run forwards and backwards.
struct Band {
  static constexpr uint32_t kMostSections = 4;

  struct Section {
    double b0, b1, b2, a1, a2;
  };
  uint32_t count = 0;  // None for no filter.
  bool passes_level = false;
  Section sections[kMostSections] = {};

  // The values that are mirrored beyond each end. A window must have more.
  HARTLEY_HD uint32_t padding() const { return 3 * (2 * count + 1); }

  HARTLEY_HD void apply(double* values, uint32_t length) const {
    count == kMostSections ? apply<kMostSections>(values, length)
                           : apply<kMostSections / 2>(values, length);
  }

 private:
  // It starts as if its first input had always been there.
  template <uint32_t kCount>
  struct Pass {
    Section own[kCount];
    double state[kCount][2] = {};
    double level;
    double passed;

    HARTLEY_HD Pass(const Band& band, double first)
        : level(first), passed(band.passes_level ? first : 0) {
      for (uint32_t s = 0; s < kCount; ++s) own[s] = band.sections[s];
    }
    HARTLEY_HD double operator()(double value) {
      value -= level;
      for (uint32_t s = 0; s < kCount; ++s) {
        const double out = own[s].b0 * value + state[s][0];
        state[s][0] = own[s].b1 * value + state[s][1] - own[s].a1 * out;
        state[s][1] = own[s].b2 * value - own[s].a2 * out;
        value = out;
      }
      return value + passed;
    }
  };

  template <uint32_t kCount>
  HARTLEY_HD void apply(double* values, uint32_t length) const {
    constexpr uint32_t kPadding = 3 * (2 * kCount + 1);
    double behind[kPadding];
    for (uint32_t i = 0; i < kPadding; ++i)
      behind[i] = 2 * values[length - 1] - values[length - 2 - i];
    Pass<kCount> forwards(*this, 2 * values[0] - values[kPadding]);
    for (uint32_t i = kPadding; i > 0; --i) forwards(2 * values[0] - values[i]);
    for (uint32_t i = 0; i < length; ++i) values[i] = forwards(values[i]);
    for (double& value : behind) value = forwards(value);
    Pass<kCount> backwards(*this, behind[kPadding - 1]);
    for (uint32_t i = kPadding; i > 0; --i) backwards(behind[i - 1]);
    for (uint32_t i = length; i > 0; --i) values[i - 1] = backwards(values[i - 1]);
  }
};

struct Preparation {
  enum class Detrend : uint8_t { kNone, kMean, kLinear };

  bool omit_nan = false;
  Detrend detrend = Detrend::kNone;
  uint32_t diffs = 0;
  Range hertz{};  // Of the band.
  Band band;

  // Takes and settles its keys. A step that is not asked for is not written out.
  static Result<Preparation> parse(Parameters& from, const Clock& clock);

  HARTLEY_HD bool alters() const {
    return detrend != Detrend::kNone || diffs > 0 || band.count > 0;
  }
  bool is_like(const Preparation& other) const {
    return omit_nan == other.omit_nan && detrend == other.detrend && diffs == other.diffs &&
           hertz.low == other.hertz.low && hertz.high == other.hertz.high;
  }

  // Why a window of `length` samples cannot be measured, if it cannot.
  HARTLEY_HD Reason objection(uint32_t length, uint32_t nans, bool has_infinity,
                              bool takes_infinity) const {
    if (nans > 0 && !omit_nan) return Reason::kNan;
    if (nans == length) return Reason::kEmpty;
    if (has_infinity && (alters() || !takes_infinity)) return Reason::kInfinite;
    return length - nans <= diffs + (band.count > 0 ? band.padding() : 0) ? Reason::kShort
                                                                          : Reason::kNone;
  }

  // All but the band. Returns how many values are left.
  HARTLEY_ANY_BODY
  template <typename Team>
  HARTLEY_HD uint32_t flatten(Team team, double* values, uint32_t count) const {
    if (detrend != Detrend::kNone) {
      const double mean = mean_of(team, values, count);
      const auto from_middle = [middle = (count - 1) / 2.0](auto i) {
        return static_cast<int32_t>(i) - middle;
      };
      double slope = 0;
      if (const double n = count; detrend == Detrend::kLinear && count > 1) {
        slope = team.ordered_sum(count, [=](auto i) {
          return from_middle(i) * (values[i] - mean);
        }) / (n * (n * n - 1) / 12);
      }
      team.each(count, [=](auto i) { values[i] = values[i] - mean - slope * from_middle(i); });
    }
    for (uint32_t k = 0; k < diffs; ++k)
      team.shrink(--count, [=](auto i) { return values[i + 1] - values[i]; }, values);
    return count;
  }
};

// Whether none of them is infinite or NaN.
HARTLEY_ANY_BODY
template <typename Team>
HARTLEY_HD bool are_finite(Team team, const double* values, uint32_t count) {
  return team.sum(count, [=](auto i) { return values[i] * 0; }) == 0;
}

}  // namespace hartley
