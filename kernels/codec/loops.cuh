// The GPU's loops along stripes, but for those of `rans`: a thread to each stripe.
#pragma once

#include "kernels/codec/bands.cuh"
#include "kernels/codec/stages/lpc.h"
#include "kernels/codec/team_gpu.cuh"

namespace hartley::codec::inline HARTLEY_DEVICE {

// Predicts a stripe, a band after another. Each value adds its term to the predictions of the next
// few as it comes, so every sum still runs from the oldest.
template <uint32_t kOrder>
class Predictor {
 public:
  HARTLEY_INLINE explicit Predictor(const float* coefficients) : coefficients_(coefficients) {}

  // Turns values into what the prediction misses by or, with kRestore, back.
  template <bool kRestore>
  HARTLEY_INLINE Band apply(const Band& from) {
    return Band::of([&](uint32_t k) {
      const uint32_t predicted = kOrder > 0 ? rounded(sums_[0]) : 0;
      const float value = as_float(kRestore ? from.at[k] + predicted : from.at[k]);
#pragma unroll
      for (uint32_t i = 0; i != kOrder; i += 4) {
        const uint4 four = coefficients_.get<uint4>(i * sizeof(float));
        const uint32_t factors[] = {four.x, four.y, four.z, four.w};
#pragma unroll
        for (uint32_t j = 0; j < 4; ++j)
          sums_[i + j] = sums_[i + j + 1] + __uint_as_float(factors[j]) * value;
      }
      return kRestore ? from.at[k] + predicted : from.at[k] - predicted;
    });
  }

 private:
  const SharedTable coefficients_;
  float sums_[kOrder + 1] = {};
};

template <uint32_t kOrder>
HARTLEY_STAGE void stripe_with(const Space& space, const Feed& feed) {
  const Stripes stripes = feed.stripes;
  BlockTeam::each(0, stripes.tiles() * kLanes, [&](Index stripe) {
    Predictor<kOrder> predictor(space.coefficients);
    uint32_t* const column = space.striped + stripes.slot(stripe / kLanes, 0, lane());
    BandReader(feed, stripe / kLanes)
        .forwards(0, uniform(stripes.steps), [&](uint32_t first, const Band& band) {
          put_striped(column, first, predictor.template apply<false>(band));
        });
  });
}

template <uint32_t kOrder>
HARTLEY_STAGE void unstripe_with(const Space& space, const Sink& sink) {
  const Stripes stripes = sink.stripes;
  BlockTeam::each(0, stripes.tiles() * kLanes, [&](Index stripe) {
    Predictor<kOrder> predictor(space.coefficients);
    BandWriter writer(sink, stripe / kLanes);
    const uint32_t* rows = in_global(space.striped + stripes.slot(stripe / kLanes, 0, lane()));
    const auto load = [&](uint32_t k) { return rows[k * kLanes]; };
    Band next = Band::of(load);
#pragma unroll 1
    for (uint32_t first = 0, end = uniform(stripes.steps); first < end; first += kBandSteps) {
      const Band own = next;
      rows += kBandSteps * kLanes;
      if (first + kBandSteps < end) next = Band::of(load);
      gpu::prefetch(rows + 16 * kLanes + 3 * lane());
      writer.write(first, end, predictor.template apply<true>(own));
    }
  });
}

HARTLEY_LOOPS void stripe(const Space& space, const Feed& feed, uint32_t order) {
  with_order(order, [&](auto most) { stripe_with<most()>(space, feed); });
}

HARTLEY_LOOPS void unstripe(const Space& space, const Sink& sink, uint32_t order) {
  with_order(order, [&](auto most) { unstripe_with<most()>(space, sink); });
}

// Without a rate the units of a stripe are independent, so spare threads share them.
template <bool kAdapts>
HARTLEY_STAGE uint32_t count_with(const Space& space, const Feed& feed, Tokens tokens,
                                  Coverage coverage) {
  const Stripes stripes = feed.stripes;
  const uint32_t lanes = stripes.tiles() * kLanes;
  const uint32_t pitch = coverage.every * Stripes::kStepUnit;
  const uint32_t shares = kAdapts ? 1 : greatest(blockDim.x / lanes, 1U);
  const uint32_t each = round_up(ceil_div(coverage.end, shares), pitch);
  uint32_t* const counts = in_shared(space.counts);
  return sum(BlockTeam::instance(), shares * lanes, [&](Index i) {
    const uint32_t stripe = i % lanes;
    const uint32_t length = stripes.length_of(stripe);
    const uint32_t end = uniform(least((i / lanes + 1) * each, coverage.end));
    const BandReader reader(feed, stripe / kLanes);
    uint32_t* const scales = scales_of(space, stripes, stripe);
    uint32_t scale = tokens.first_scale;
    uint32_t raw_bits = 0;
    const uint32_t run = coverage.every == 1 ? each : Stripes::kStepUnit;
#pragma unroll 1
    for (uint32_t from = uniform(i / lanes * each); from < end; from += greatest(pitch, run)) {
      reader.forwards(from, least(from + run, end), [&](uint32_t first, const Band& band) {
        if (kAdapts) scales[first / kBandSteps * kLanes] = scale;
        const Band splits =
            split_band<kAdapts>(magnitudes_of(band), tokens, length - least(first, length), scale);
#pragma unroll
        for (const uint32_t split : splits.at) {
          atomicAdd(&counts[PackedSplit{split}.offset() / 4], 1);
          raw_bits += PackedSplit{split}.raw_bits();
        }
      });
    }
    return raw_bits;
  });
}

HARTLEY_LOOPS uint32_t count_symbols(const Space& space, const Feed& feed, Tokens tokens,
                                     Coverage coverage) {
  BlockTeam::each(0, tokens.none() + 1, [counts = space.counts](Index i) { counts[i] = 0; });
  return tokens.rate > 0 ? count_with<true>(space, feed, tokens, coverage)
                         : count_with<false>(space, feed, tokens, coverage);
}

HARTLEY_LOOPS void fill_levels(const Levels& given, Target plane) {
  const Levels levels = given;
  // A thread fills one row of the tray.
  const uint32_t steps = Tray<void>::kRowBytes / plane.width;
  BlockTeam::each(0, round_up(ceil_div(plane.count, steps), kLanes), [=](Index row) {
    const Tray<void> tray(plane, row / kLanes * kLanes * steps, steps);
    const uint32_t origin = row * steps;
    uint32_t run = 0;  // How many start before here.
#pragma unroll 1
    for (uint32_t step = 1U << leading_bit(2 * levels.count + 1) >> 1; step > 0; step /= 2) {
      if (run + step <= levels.count && levels.places[run + step - 1] < origin) run += step;
    }
    uint32_t level = run > 0 ? levels.levels[run - 1] : levels.first;
    uint32_t next = run < levels.count ? levels.places[run] : ~0U;
#pragma unroll 1
    for (uint32_t first = origin; first < origin + steps; first += kBandSteps) {
      const auto value = [&](uint32_t k) { return level + levels.slope * (first + k + 1); };
      const auto step_and_value = [&](uint32_t k) {
        if (first + k == next) {
          level = levels.levels[run++];
          next = run < levels.count ? levels.places[run] : ~0U;
        }
        return value(k);
      };
      tray.put(first, next < first + kBandSteps ? Band::of(step_and_value) : Band::of(value));
    }
    tray.drain(0);
  });
}

}  // namespace hartley::codec::inline HARTLEY_DEVICE
