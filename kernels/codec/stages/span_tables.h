// Fits several tables of `huffman` to the spans of a sequence's stripes, and gives each span one.
#pragma once

#include "kernels/codec/stages/huffman.h"

namespace hartley::codec::inline HARTLEY_DEVICE {

constexpr uint32_t kSpanSteps = 32;
HARTLEY_INLINE CodeShape span_code() { return {kContextTokens, kContextPrecision, kContexts}; }

// Spans are numbered as slots are, with a row for each span of a tile's stripes.
struct Spans {
  // A span's tokens, a byte each.
  struct alignas(16) Packed {
    uint32_t words[kSpanSteps / 4];
  };
  struct Place {
    uint32_t stripe;
    uint32_t first;   // Step.
    uint32_t length;  // 0 past the end of the stripe.
  };

  Stripes stripes;
  const uint32_t* residuals;
  Tokens tokens;
  Packed* packed;

  HARTLEY_INLINE uint32_t in_stripe() const { return ceil_div(stripes.steps, kSpanSteps); }
  HARTLEY_INLINE uint32_t count() const { return stripes.tiles() * in_stripe() * kLanes; }
  HARTLEY_INLINE Index first_of(Index stripe) const {
    return stripe / kLanes * in_stripe() * kLanes + stripe % kLanes;
  }
  HARTLEY_INLINE Place place_of(Index span) const {
    const auto row = static_cast<uint32_t>(span / kLanes);
    const uint32_t stripe = row / in_stripe() * kLanes + span % kLanes;
    const uint32_t first = row % in_stripe() * kSpanSteps;
    return {stripe, first, least(kSpanSteps, greatest(stripes.length_of(stripe), first) - first)};
  }

  // Calls f(step in the span, residual), with several loads under way.
  template <typename F>
  HARTLEY_INLINE void each_residual(Place place, F f) const {
    constexpr uint32_t kAhead = 8;
    static_assert(Stripes::kStepUnit % kAhead == 0);
    const uint32_t* next =
        residuals + stripes.slot(place.stripe / kLanes, place.first, place.stripe % kLanes);
    HARTLEY_ROLLED
    for (uint32_t step = 0; step < place.length; step += kAhead, next += kAhead * kLanes) {
      uint32_t ahead[kAhead];
      HARTLEY_UNROLL
      for (Index k = 0; k < kAhead; ++k) ahead[k] = next[k * kLanes];
      HARTLEY_UNROLL
      for (uint32_t k = 0; k < kAhead; ++k) {
        if (step + k < place.length) f(step + k, ahead[k]);
      }
    }
  }
  HARTLEY_INLINE void pack(Index span) const {
    const Place place = place_of(span);
    uint32_t word = 0;
    each_residual(place, [&](uint32_t step, uint32_t residual) {
      word = (step % 4 == 0 ? 0 : word) | tokens.split(zigzag(residual)).symbol << step % 4 * 8;
      if (step % 4 == 3 || step + 1 == place.length) packed[span].words[step / 4] = word;
    });
  }
  template <typename F>
  HARTLEY_INLINE void each_token(Index span, F f) const {
    const uint32_t length = place_of(span).length;
    const Packed own = packed[span];
    HARTLEY_UNROLL
    for (uint32_t step = 0; step < kSpanSteps; ++step) {
      if (step < length) f(own.words[step / 4] >> step % 4 * 8 & 0xFF);
    }
  }
};

// Starts each span on a table by how large its tokens are.
template <typename Team>
HARTLEY_STAGE void rank_spans(Team& team, Spans spans, uint32_t tables, uint32_t* chosen) {
  const uint32_t full = ceil_div(spans.stripes.values, kSpanSteps);
  const uint32_t mean =
      sum(team, spans.count(),
          [=](Index span) {
            uint32_t size = 0;
            spans.each_token(span, [&](uint32_t token) { size += leading_bit(2 * token + 2); });
            return chosen[span] = size;
          }) /
      full;
  const uint32_t spread =
      1 + sum(team, spans.count(),
              [=](Index span) { return chosen[span] > mean ? chosen[span] - mean : 0; }) *
              8 / full;
  team.each(0, spans.count(), [=](Index span) {
    const uint32_t above = greatest(chosen[span] + spread / 2, mean) - mean;
    chosen[span] = least(above * tables / spread, tables - 1);
  });
}

template <typename Team>
HARTLEY_STAGE void count_spans(Team& team, Spans spans, const uint32_t* chosen, uint32_t* counts) {
  team.each(0, kMostSymbols, [=](Index symbol) { counts[symbol] = 0; });
  sum(team, spans.count(), [=, &team](Index span) {
    uint32_t* const own = as_near(counts) + chosen[span] * kContextTokens;
    spans.each_token(span, [&](uint32_t token) { team.add_one(own[token]); });
    return 0U;
  });
}

// Moves each span to the table that codes it in the fewest bits, by the counts or else by the
// codes' `lengths`.
template <typename Team>
HARTLEY_STAGE void choose_tables(Team& team, const Space& space, Spans spans,
                                 const uint8_t* lengths, uint32_t* chosen) {
  constexpr int32_t kPerUnit = kBit / 16;
  constexpr int32_t kUnseen = 14 * 16;
  // A token's costs in all the tables lie together, and add up as two words.
  auto* const costs = reinterpret_cast<uint16_t*>(space.codes);
  HARTLEY_ROLLED
  for (uint32_t table = 0; table < kContexts; ++table) {
    const uint32_t* const counts = space.counts + table * kContextTokens;
    const int32_t log_total =
        rough_log2(as_float(sum(team, kContextTokens, [=](Index t) { return counts[t]; })));
    team.each(0, kContextTokens, [=](Index t) {
      const int32_t cost = lengths != nullptr
                               ? 16 * lengths[table * kContextTokens + t]
                               : (log_total - rough_log2(as_float(counts[t]))) / kPerUnit;
      costs[t * kContexts + table] =
          counts[t] == 0 ? kUnseen : least(greatest(cost, 16), 16 * int32_t{kContextPrecision});
    });
  }
  team.each(0, spans.count(), [=](Index span) {
    uint64_t low = 0;
    uint64_t high = 0;
    spans.each_token(span, [&](uint32_t token) {
      const auto* const own = static_cast<const uint16_t*>(
          __builtin_assume_aligned(as_near(costs) + token * kContexts, 16));
      low += load<uint64_t>(own);
      high += load<uint64_t>(own + 4);
    });
    uint32_t best = ~0U;
    HARTLEY_UNROLL
    for (uint32_t table = 0; table < kContexts; ++table)
      best =
          least(best, static_cast<uint32_t>((table < 4 ? low : high) >> table % 4 * 16 & 0xFFFF) *
                              kContexts +
                          table);
    chosen[span] = best % kContexts;
  });
}

// Leaves the tables' weights and codes in the space, and each span's table in `chosen`.
template <typename Team>
HARTLEY_TEAM void fit_tables(Team& team, const Space& space, Spans spans, uint32_t* chosen) {
  constexpr uint32_t kRounds = 6;
  constexpr uint32_t kValuesPerTable = 4000;
  team.each(0, spans.count(), [=](Index span) { spans.pack(span); });
  rank_spans(team, spans, least(2 + spans.stripes.values / kValuesPerTable, kContexts), chosen);
  HARTLEY_ROLLED
  for (uint32_t round = 0; round <= kRounds; ++round) {
    if (round > 0)
      choose_tables(team, space, spans, round == kRounds ? space.weights : nullptr, chosen);
    count_spans(team, spans, chosen, space.counts);
    if (round + 1 >= kRounds) choose_lengths(team, space, spans.tokens.count(), span_code());
  }
  assign_codes(team, space, span_code());
}

}  // namespace hartley::codec::inline HARTLEY_DEVICE
