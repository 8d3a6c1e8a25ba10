// Bands on the GPU: a few steps of a stripe, in the registers of the thread that has the stripe.
#pragma once

#include "kernels/codec/loops.h"
#include "kernels/codec/tray.cuh"

namespace hartley::codec::inline HARTLEY_DEVICE {

using gpu::in_global;
using gpu::in_shared;
// A value that every lane has, in a form that lets the compiler see so. Otherwise it tests before
// each vote whether the warp is still together.
HARTLEY_INLINE uint32_t uniform(uint32_t value) { return __shfl_sync(gpu::kWholeWarp, value, 0); }

// Gives a stripe's residuals. Those past its end may be anything. A whole warp calls it together.
class BandReader {
 public:
  HARTLEY_INLINE BandReader(const Feed& feed, uint32_t tile)
      : tray_(feed.striped != nullptr
                  ? Tray<const void>(feed.striped + feed.stripes.slot(tile, 0, 0))
                  : Tray<const void>(feed.plane, tile * kLanes * feed.stripes.steps,
                                     feed.stripes.steps)) {
    if (feed.striped != nullptr) return;
    own_ = 1U << feed.plane.spare_bits();
    last_ = 0 - feed.how.deltas * own_;
    second_ = feed.how.deltas / 2 * own_;
    offset_ = (0 - feed.how.bias) * own_;
    bias_ = feed.how.bias;
    const Divisor divisor(feed.how.multiple);
    shift_ = feed.plane.spare_bits() + divisor.shift;
    inverse_ = divisor.inverse;
  }

  // Calls f(first step, residuals) for the bands from `first` to `end`.
  template <typename F>
  HARTLEY_INLINE void forwards(uint32_t first, uint32_t end, F f) const {
    const uint32_t from = first > 0 && last_ != 0 ? first - kBandSteps : first;
    Band earlier{};
#pragma unroll 1
    for (uint32_t step = from; step < end; step += kBandSteps) {
      if (step == from || tray_.starts_at(step)) tray_.fill(step, 1);
      const Band own = tray_.get(step);
      if (step >= first) f(step, residuals(own, earlier, step));
      earlier = own;
    }
  }
  template <typename F>
  HARTLEY_INLINE void backwards(uint32_t end, F f) const {
    Band own{};
    // It loads the band before the one that it gives.
#pragma unroll 1
    for (uint32_t first = end;; first -= kBandSteps) {
      if (first > 0 && (first == end || tray_.starts_at(first))) tray_.fill(first - kBandSteps, -1);
      const Band earlier = tray_.get(first - kBandSteps);
      if (first < end) f(first, residuals(own, earlier, first));
      if (first == 0) return;
      own = earlier;
    }
  }

 private:
  // What Differences::of() gives, divided. Products leave the other units free.
  HARTLEY_INLINE Band residuals(const Band& own, const Band& earlier, uint32_t first) const {
    const auto before = [&](uint32_t k, uint32_t back) {
      return k >= back    ? own.at[(k - back) % kBandSteps]
             : first == 0 ? own.at[0] - bias_
                          : earlier.at[(k - back) % kBandSteps];
    };
    return Band::of([&](uint32_t k) {
      const uint32_t high = product_plus(
          own.at[k], own_,
          product_plus(before(k, 1), last_, product_plus(before(k, 2), second_, offset_)));
      return (static_cast<int32_t>(high) >> shift_) * inverse_;
    });
  }
  HARTLEY_INLINE static uint32_t product_plus(uint32_t a, uint32_t b, uint32_t c) {
    asm("mad.lo.u32 %0, %1, %2, %0;" : "+r"(c) : "r"(a), "r"(b));
    return c;
  }

  const Tray<const void> tray_;
  // The factors of a value and of the two before it, which also move them to the high bits.
  uint32_t own_ = 1;
  uint32_t last_ = 0;
  uint32_t second_ = 0;
  uint32_t offset_ = 0;
  uint32_t bias_ = 0;
  uint32_t shift_ = 0;
  uint32_t inverse_ = 1;
};

HARTLEY_INLINE Band magnitudes_of(const Band& residuals) {
  return Band::of([&](uint32_t k) { return zigzag(residuals.at[k]); });
}

// `column` is a stripe's first slot.
HARTLEY_INLINE void put_striped(uint32_t* column, uint32_t first, const Band& band) {
  uint32_t* const rows = in_global(column + first * kLanes);
#pragma unroll
  for (uint32_t k = 0; k < kBandSteps; ++k) rows[k * kLanes] = band.at[k];
}

// Sums up a stripe's bands, in order, and writes them to the plane. A whole warp calls it together.
class BandWriter {
 public:
  HARTLEY_INLINE BandWriter(const Sink& sink, uint32_t tile)
      : tray_(sink.plane, tile * kLanes * sink.stripes.steps, sink.stripes.steps),
        striped_(sink.striped == nullptr ? nullptr
                                         : sink.striped + sink.stripes.slot(tile, 0, lane())),
        once_(least(sink.how.deltas, 1U)),
        twice_(sink.how.deltas / 2),
        multiple_(sink.how.multiple),
        bias_(sink.how.bias),
        level_(sink.how.before + (sink.stripes.length_of(tile * kLanes + lane()) > 0
                                      ? sink.starts.of(tile * kLanes + lane())
                                      : 0)) {}

  HARTLEY_INLINE void write(uint32_t first, uint32_t steps, const Band& residuals) {
    if (striped_ != nullptr) return put_striped(striped_, first, residuals);
    tray_.put(first, Band::of([&](uint32_t k) {
                slope_ = slope_ * twice_ + (residuals.at[k] * multiple_ + bias_);
                return level_ = level_ * once_ + slope_;
              }));
    if (first + kBandSteps == steps || tray_.starts_at(first + kBandSteps)) tray_.drain(first);
  }

 private:
  const Tray<void> tray_;
  uint32_t* const striped_;
  const uint32_t once_;
  const uint32_t twice_;
  const uint32_t multiple_;
  const uint32_t bias_;
  uint32_t level_;
  uint32_t slope_ = 0;
};

// A Split in one register. A shift takes its raw bits as they lie.
struct PackedSplit {
  uint32_t bits;

  HARTLEY_INLINE static uint32_t of(Split split) { return split.symbol * 1024 + split.raw_bits; }
  HARTLEY_INLINE uint32_t raw_bits() const { return bits & 31; }
  // Of the symbol's word in a table.
  HARTLEY_INLINE uint32_t offset() const { return bits >> 8; }
};

// Gives a band's magnitudes their symbols. Only `left` of its steps have values.
template <bool kAdapts>
HARTLEY_INLINE Band split_band(const Band& magnitudes, Tokens tokens, uint32_t left,
                               uint32_t& scale) {
  const Band splits = Band::of([&](uint32_t k) {
    const uint32_t magnitude = magnitudes.at[k];
    const Split split =
        kAdapts ? tokens.split(magnitude, Context::of(scale)) : tokens.split(magnitude);
    if (kAdapts) scale = tokens.next_scale(scale, magnitude);
    return PackedSplit::of(split);
  });
  if (left >= kBandSteps) return splits;
  return Band::of(
      [&](uint32_t k) { return k < left ? splits.at[k] : PackedSplit::of({tokens.none(), 0}); });
}

// Where a stripe's scale is kept for its first band. Those of the next are kLanes apart.
HARTLEY_INLINE uint32_t* scales_of(const Space& space, Stripes stripes, uint32_t stripe) {
  return in_global(space.scales + stripes.slot(stripe / kLanes, 0, 0) / kBandSteps +
                   stripe % kLanes);
}

}  // namespace hartley::codec::inline HARTLEY_DEVICE
