// `wavelet53` and `wavelet97`, by lifting, with each run mirrored about its end values.
#pragma once

#include "kernels/codec/stages/axis.h"

namespace hartley::codec::inline HARTLEY_DEVICE {

// The even items of each run along an axis, and then the odd ones.
template <typename T>
struct Halves {
  Axis axis;
  T* low;

  HARTLEY_INLINE uint32_t lows() const { return (axis.length + 1) / 2; }
  HARTLEY_INLINE uint32_t highs() const { return axis.length / 2; }
  HARTLEY_INLINE T* high() const { return low + axis.size_of(lows()); }

  template <bool kBack, typename Team>
  HARTLEY_TEAM void deal_from(Team& team, T* whole) const {
    deal<kBack>(
        team, axis, whole, low,
        [evens = lows(), odds = highs(), first_odd = axis.outer * lows()](Index o, Index j) {
          return j / 2 + (j % 2 == 0 ? o * evens : first_odd + o * odds);
        });
  }

  // Each item of one half becomes f(itself, the sum of its two neighbours in the other).
  template <typename Team, typename F>
  HARTLEY_STAGE void lift(Team& team, bool is_low, F f) const {
    const uint32_t inner = axis.inner;
    T* const own = is_low ? low : high();
    const T* const other = is_low ? high() : low;
    const Index own_pitch = Index{is_low ? lows() : highs()} * inner;
    const Index pitch = Index{is_low ? highs() : lows()} * inner;
    // The items from `first` to `end` have two neighbours, and any other has one twice.
    const Index first = is_low ? inner : 0;
    const Index end = first + pitch - inner;
    team.map_in(
        axis.outer, end - first,
        [=](Index o, Index k) {
          return f(own[o * own_pitch + first + k],
                   other[o * pitch + k] + other[o * pitch + k + inner]);
        },
        [=](Index o, Index k, T item) { own[o * own_pitch + first + k] = item; });
    team.each_in(axis.outer, inner, [=](Index o, Index i) {
      const auto lift_end = [&](Index at, Index beside) {
        T& item = own[o * own_pitch + at + i];
        item = f(item, other[o * pitch + beside + i] + other[o * pitch + beside + i]);
      };
      if (first > 0) lift_end(0, 0);
      if (end < own_pitch) lift_end(end, pitch - inner);
    });
  }
};

struct TwoBands {
  HARTLEY_INLINE static uint32_t bands(uint32_t length) { return least(length, 2U); }
  HARTLEY_INLINE static uint32_t band_length(uint32_t length, uint32_t band) {
    return (length + 1 - band) / 2;
  }
};

// In integers that wrap, so it is reversible.
struct Wavelet53 : TwoBands {
  using Value = uint32_t;

  template <typename Team>
  HARTLEY_STAGE static void forward(Team& team, Axis axis, uint32_t* whole, uint32_t* bands) {
    const Halves<uint32_t> halves{axis, bands};
    halves.deal_from<false>(team, whole);
    halves.lift(team, false, Lift{0, 1, ~0U});
    halves.lift(team, true, Lift{2, 2, 1});
  }
  template <typename Team>
  HARTLEY_STAGE static void inverse(Team& team, Axis axis, uint32_t* whole, uint32_t* bands) {
    const Halves<uint32_t> halves{axis, bands};
    halves.lift(team, true, Lift{2, 2, ~0U});
    halves.lift(team, false, Lift{0, 1, 1});
    halves.deal_from<true>(team, whole);
  }

 private:
  struct Lift {
    uint32_t rounding;
    uint32_t shift;
    uint32_t sign;

    HARTLEY_INLINE uint32_t operator()(uint32_t item, uint32_t both) const {
      return item + sign * static_cast<uint32_t>(static_cast<int32_t>(both + rounding) >> shift);
    }
  };
};

// In f32, scaled so that it nearly keeps a signal's energy.
struct Wavelet97 : TwoBands {
  using Value = float;

  template <typename Team>
  HARTLEY_STAGE static void forward(Team& team, Axis axis, float* whole, float* bands) {
    const Halves<float> halves{axis, bands};
    halves.deal_from<false>(team, whole);
    HARTLEY_ROLLED
    for (uint32_t k = 0; k < 4; ++k) halves.lift(team, k % 2 == 1, Lift{weight(k)});
    scale(team, halves, kGain, kLoss);
  }
  template <typename Team>
  HARTLEY_STAGE static void inverse(Team& team, Axis axis, float* whole, float* bands) {
    const Halves<float> halves{axis, bands};
    scale(team, halves, kLoss, kGain);
    HARTLEY_ROLLED
    for (uint32_t k = 4; k-- > 0;) halves.lift(team, k % 2 == 1, Lift{-weight(k)});
    halves.deal_from<true>(team, whole);
  }

 private:
  static constexpr float kGain = 1.1496044F;
  static constexpr float kLoss = 0.86986445F;

  struct Lift {
    float weight;

    HARTLEY_INLINE float operator()(float item, float both) const { return item + weight * both; }
  };

  HARTLEY_INLINE static float weight(uint32_t k) {
    return k < 2 ? (k == 0 ? -1.5861343F : -0.052980119F) : (k == 2 ? 0.88291108F : 0.44350685F);
  }
  template <typename Team>
  HARTLEY_TEAM static void scale(Team& team, Halves<float> halves, float of_low, float of_high) {
    team.map(
        halves.axis.size(), [=](Index i) { return halves.low[i]; },
        [=, lows = halves.axis.size_of(halves.lows())](Index i, float item) {
          halves.low[i] = item * (static_cast<uint32_t>(i) < lows ? of_low : of_high);
          return 0U;
        });
  }
};

}  // namespace hartley::codec::inline HARTLEY_DEVICE
