// `huffman` with several tables. Each span of a stripe names the table that codes it, by that
// table's place among those used most lately.
#pragma once

#include "kernels/codec/stages/huffman.h"

namespace hartley::codec::inline HARTLEY_DEVICE {

constexpr uint32_t kSpanSteps = 32;
HARTLEY_INLINE CodeShape span_code() { return {kContextTokens, kContextPrecision}; }

// The tables, from the latest used, in four bits each.
class RecentTables {
 public:
  HARTLEY_INLINE uint32_t place_of(uint32_t table) const {
    uint32_t place = 0;
    while ((list_ >> 4 * place & 15) != table) ++place;
    return place;
  }
  // Moves the table at that place to the front, and returns it.
  HARTLEY_INLINE uint32_t take(uint32_t place) {
    const uint32_t table = list_ >> 4 * place & 15;
    const uint32_t before = (1U << 4 * place) - 1;
    list_ = (list_ & ~(before << 4 | 15)) | (list_ & before) << 4 | table;
    return table;
  }

 private:
  uint32_t list_ = 0x76543210;
};

// Spans are numbered as slots are, with a row for each span of a tile's stripes.
struct Spans {
  Stripes stripes;
  const uint32_t* residuals;
  Tokens tokens;

  HARTLEY_INLINE uint32_t in_stripe() const { return ceil_div(stripes.steps, kSpanSteps); }
  HARTLEY_INLINE uint32_t count() const { return stripes.tiles() * in_stripe() * kLanes; }
  HARTLEY_INLINE Index of(Index stripe, uint32_t step) const {
    return (stripe / kLanes * in_stripe() + step / kSpanSteps) * kLanes + stripe % kLanes;
  }
  template <typename F>
  HARTLEY_INLINE void each_token(Index span, F f) const {
    const auto row = static_cast<uint32_t>(span / kLanes);
    const uint32_t tile = row / in_stripe();
    const uint32_t first = row % in_stripe() * kSpanSteps;
    const uint32_t end =
        least(first + kSpanSteps, stripes.length_of(tile * kLanes + span % kLanes));
    for (uint32_t step = first; step < end; ++step)
      f(tokens.split(zigzag(residuals[stripes.slot(tile, step, span % kLanes)])).symbol);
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
    uint32_t* const own = counts + chosen[span] * kContextTokens;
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
      const auto* const own =
          static_cast<const uint16_t*>(__builtin_assume_aligned(costs + token * kContexts, 16));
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

// Returns a bit for each table that is a whole code. One that is not has no codes.
template <typename Team>
HARTLEY_TEAM uint32_t assign_all_codes(Team& team, const Space& space) {
  uint32_t whole = 0;
  HARTLEY_ROLLED
  for (uint32_t table = 0; table < kContexts; ++table) {
    const uint32_t at = table * kContextTokens;
    whole |= uint32_t{assign_codes(team, space.weights + at, span_code(), space.codes + at)}
             << table;
  }
  return whole;
}

// A table is a count of bytes, and in each of those the lengths of two tokens.
template <typename Team>
HARTLEY_STAGE void write_length_pairs(Team& team, const uint8_t* lengths, Writer& out) {
  write_once(team, out, [=](Writer& own) {
    HARTLEY_ROLLED
    for (const uint8_t* table = lengths; table < lengths + kMostSymbols; table += kContextTokens) {
      uint32_t end = kContextTokens;
      HARTLEY_ROLLED
      while (end > 0 && table[end - 1] == 0) --end;
      own.byte(ceil_div(end, 2U));
      HARTLEY_ROLLED
      for (uint32_t t = 0; t < end; t += 2) own.byte(table[t] | table[t + 1] << 4);
    }
  });
}

template <typename Team>
HARTLEY_STAGE bool read_length_pairs(Team& team, Reader& in, Tokens tokens, uint8_t* lengths) {
  team.each(0, kMostSymbols, [=](Index t) { lengths[t] = 0; });
  return read_once(team, in, [=, most = tokens.count() / 2](Reader& own) {
    HARTLEY_ROLLED
    for (uint8_t* table = lengths; table < lengths + kMostSymbols; table += kContextTokens) {
      HARTLEY_ROLLED
      for (uint32_t t = 0, end = 2 * own.number(most); t < end && own.ok; t += 2) {
        const uint32_t pair = own.byte();
        table[t] = pair & 15;
        table[t + 1] = pair >> 4;
      }
    }
  });
}

template <typename Team>
HARTLEY_STAGE void encode_huffman_spans(Team& team, const Space& space, Stripes stripes,
                                        Tokens tokens, Writer& out) {
  constexpr uint32_t kRounds = 6;
  constexpr uint32_t kValuesPerTable = 4000;
  const Spans spans{stripes, space.striped, tokens};
  uint32_t* const chosen = space.room;
  rank_spans(team, spans, least(2 + stripes.values / kValuesPerTable, kContexts), chosen);
  HARTLEY_ROLLED
  for (uint32_t round = 0; round <= kRounds; ++round) {
    if (round > 0)
      choose_tables(team, space, spans, round == kRounds ? space.weights : nullptr, chosen);
    count_spans(team, spans, chosen, space.counts);
    HARTLEY_ROLLED
    for (uint32_t at = 0; at < kMostSymbols && round + 1 >= kRounds; at += kContextTokens)
      choose_lengths(team, space, space.counts + at, tokens.count(), span_code(),
                     space.weights + at);
  }
  assign_all_codes(team, space);
  write_length_pairs(team, space.weights, out);
  write_blocks(team, space, stripes, out, [=, codes = space.codes](Index stripe, uint8_t* to) {
    HuffmanEncoder<kContextPrecision> encoder(codes, to);
    RecentTables recent;
    uint32_t table = 0;
    each_residual(stripes, stripe, [&](uint32_t step, Index slot) {
      if (step % kSpanSteps == 0) {
        const uint32_t place = recent.place_of(chosen[spans.of(stripe, step)]);
        const uint32_t ends = place + 1 < kContexts ? 1 : 0;
        encoder.put_bits(((1U << place) - 1) << ends, place + ends);
        table = recent.take(place);
      }
      put_residual(encoder, tokens, spans.residuals[slot], table * kContextTokens);
    });
    return encoder.finish();
  });
}

template <typename Team>
HARTLEY_STAGE bool decode_huffman_spans(Team& team, const Space& space, Reader& in, Stripes stripes,
                                        Tokens tokens) {
  if (!read_length_pairs(team, in, tokens, space.weights)) return false;
  const uint32_t whole = assign_all_codes(team, space);
  HARTLEY_ROLLED
  for (uint32_t table = 0; table < kContexts; ++table) {
    if ((whole >> table & 1) != 0)
      fill_slots(team, space.codes + table * kContextTokens, span_code(),
                 space.slots + (table << kContextPrecision));
  }
  return read_blocks(team, space, in, stripes, [=, &space](Index stripe, BlockReader block) {
    HuffmanDecoder<kContextPrecision> decoder(space, block);
    RecentTables recent;
    bool is_sound = true;
    each_residual(stripes, stripe, [&](uint32_t step, Index slot) {
      if (step % kSpanSteps == 0) {
        uint32_t place = 0;
        decoder.fill();
        while (place + 1 < kContexts && decoder.bits(1) != 0) ++place;
        const uint32_t table = recent.take(place);
        is_sound = is_sound && (whole >> table & 1) != 0;
        decoder.use(space, table);
      }
      if (is_sound) space.striped[slot] = take_residual(decoder, tokens);
    });
    return is_sound && decoder.is_spent();
  });
}

}  // namespace hartley::codec::inline HARTLEY_DEVICE
