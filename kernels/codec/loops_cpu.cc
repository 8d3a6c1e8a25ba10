// The CPU's loops along stripes, but for those of `rans`.
#include <algorithm>

#include "kernels/codec/stages/lpc.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/codec/loops_cpu.cc"
#include <hwy/foreach_target.h>

#include "kernels/codec/bands_cpu-inl.h"

HWY_BEFORE_NAMESPACE();
namespace hartley::codec::HWY_NAMESPACE {
namespace {

// Predicts a tile's stripes, a band after another.
template <uint32_t kOrder>
class Predictor {
 public:
  explicit Predictor(const float* coefficients) {
    std::copy_n(coefficients, kOrder, coefficients_);
  }

  // Turns values into what the prediction misses by or, with kRestore, back.
  template <bool kRestore>
  HWY_INLINE void apply(const uint32_t* from, uint32_t* to) {
    for (size_t row = 0; row < kBandSlots; row += kLanes) {
#ifndef __clang__
#pragma GCC ivdep
#endif
      for (size_t slot = row; slot < row + kLanes; ++slot) {
        float* const own = history_ + kOrder * kLanes + slot;
        const uint32_t value = from[slot];
        const uint32_t predicted = predict<kOrder, kLanes>(coefficients_, own);
        to[slot] = kRestore ? value + predicted : value - predicted;
        *own = as_float(kRestore ? value + predicted : value);
      }
    }
    std::copy_n(history_ + kBandSlots, kOrder * kLanes, history_);
  }

 private:
  alignas(64) float history_[kOrder * kLanes + kBandSlots] = {};
  float coefficients_[kMostOrder] = {};
};

template <uint32_t kOrder>
void stripe_with(const Space& space, const Feed& feed) {
  alignas(64) uint32_t buffer[kBandSlots];
  for (uint32_t tile = 0; tile < feed.stripes.tiles(); ++tile) {
    Predictor<kOrder> predictor(space.coefficients);
    for (uint32_t first = 0; first < feed.stripes.steps; first += kBandSteps) {
      predictor.template apply<false>(read_band(feed, tile, first, buffer),
                                      space.striped + feed.stripes.slot(tile, first, 0));
    }
  }
}

template <uint32_t kOrder>
void unstripe_with(const Space& space, const Sink& sink) {
  for (uint32_t tile = 0; tile < sink.stripes.tiles(); ++tile) {
    Predictor<kOrder> predictor(space.coefficients);
    BandWriter writer(sink, tile);
    for (uint32_t first = 0; first < sink.stripes.steps; first += kBandSteps) {
      predictor.template apply<true>(space.striped + sink.stripes.slot(tile, first, 0),
                                     writer.buffer(first));
      writer.write(first);
    }
  }
}

void stripe_all(const Space& space, const Feed& feed, uint32_t order) {
  with_order(order, [&](auto most) { stripe_with<most()>(space, feed); });
}

void unstripe_all(const Space& space, const Sink& sink, uint32_t order) {
  with_order(order, [&](auto most) { unstripe_with<most()>(space, sink); });
}

uint32_t count_all(const Space& space, const Feed& feed, Tokens tokens, Coverage coverage) {
  // Several tables, so that a run of one symbol does not wait on one counter.
  constexpr size_t kTables = 4;
  const size_t bins = tokens.none() + 1;
  uint32_t counts[kTables][kMostSymbols + 16];
  for (uint32_t* table : counts) std::fill_n(table, bins, 0);
  alignas(64) uint32_t buffer[kBandSlots];
  alignas(64) uint32_t symbols[kBandSlots];
  alignas(64) uint32_t scales[kLanes];
  uint32_t raw_bits = 0;
  for (uint32_t tile = 0; tile < feed.stripes.tiles(); ++tile) {
    const Lengths lengths(feed.stripes, tile);
    std::ranges::fill(scales, tokens.first_scale);
    for (uint32_t first = 0; first < coverage.end; first += coverage.every * kBandSteps) {
      const uint32_t* const residuals = read_band(feed, tile, first, buffer);
      if (tokens.rate > 0) {
        std::ranges::copy(scales, scales_at(space, feed.stripes, tile, first));
        split_band<true>(residuals, tokens, lengths, first, scales, symbols);
      } else {
        split_band<false>(residuals, tokens, lengths, first, scales, symbols);
      }
      for (const uint32_t symbol : symbols) raw_bits += symbol >> 16;
      for (size_t slot = 0; slot < kBandSlots; slot += kTables) {
        HARTLEY_UNROLL
        for (size_t k = 0; k < kTables; ++k) ++counts[k][static_cast<uint16_t>(symbols[slot + k])];
      }
    }
  }
  for (size_t bin = 0; bin < bins; ++bin)
    space.counts[bin] = counts[0][bin] + counts[1][bin] + counts[2][bin] + counts[3][bin];
  return raw_bits;
}

template <typename Word>
void fill_as(const Levels levels, Values<Word> values, size_t count) {
  const Vec flip = splat(values.is_float ? ~0U >> 1 : 0);
  const Vec ramp = hn::Iota(kU32, 1) * splat(levels.slope);
  size_t at = 0;
  for (size_t run = 0; run <= levels.count; ++run) {
    const size_t end = run < levels.count ? levels.places[run] : count;
    const uint32_t level = run > 0 ? levels.levels[run - 1] : levels.first;
    // A vector may pass the end of its run, since the next one is written over it.
    for (; at < end && at + kWidth <= count; at += kWidth) {
      const Vec own = splat(level + levels.slope * at) + ramp;
      store_words(sizeof(Word) == 4 ? own ^ (signs(own) & flip) : own, values.words + at);
    }
    for (; at < end; ++at) values.put(at, level + levels.slope * (at + 1));
    at = end;
  }
}

void fill_all(const Levels& levels, Target plane) {
  plane.with_values([&](auto values) { fill_as(levels, values, plane.count); });
}

}  // namespace
}  // namespace hartley::codec::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace hartley::codec::inline HARTLEY_DEVICE {

HWY_EXPORT(stripe_all);
HWY_EXPORT(unstripe_all);
HWY_EXPORT(count_all);
HWY_EXPORT(fill_all);

void stripe(const Space& space, const Feed& feed, uint32_t order) {
  HWY_DYNAMIC_DISPATCH(stripe_all)(space, feed, order);
}
void unstripe(const Space& space, const Sink& sink, uint32_t order) {
  HWY_DYNAMIC_DISPATCH(unstripe_all)(space, sink, order);
}
uint32_t count_symbols(const Space& space, const Feed& feed, Tokens tokens, Coverage coverage) {
  return HWY_DYNAMIC_DISPATCH(count_all)(space, feed, tokens, coverage);
}
void fill_levels(const Levels& levels, Target plane) {
  HWY_DYNAMIC_DISPATCH(fill_all)(levels, plane);
}

}  // namespace hartley::codec::inline HARTLEY_DEVICE
#endif
