// `huffman` with several tables. Each span of a stripe names the table that codes it, by that
// table's place among those used most lately.
#pragma once

#include "kernels/codec/stages/span_tables.h"

namespace hartley::codec::inline HARTLEY_DEVICE {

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

// Spans are written side by side. Each writes the bytes that end in it, and so starts with the last
// bits of the one before.
struct alignas(8) SpanMark {
  uint32_t bits;  // Its residuals', and then all that come before it in its stripe.
  uint8_t tail;   // Its own last bits, and then those of the span before.
  uint8_t table;
  uint8_t place;  // Of the table among the recent.
};

// A place is that many ones, and a zero unless it is the last.
HARTLEY_INLINE uint32_t bits_of_place(uint32_t place) { return least(place + 1, kContexts - 1); }

// Returns the length of the stripe's block.
HARTLEY_INLINE uint32_t join_spans(Spans spans, Index stripe, SpanMark* marks) {
  RecentTables recent;
  SpanMark before{};
  SpanMark* mark = marks + spans.first_of(stripe);
  for (uint32_t left = ceil_div(spans.stripes.length_of(stripe), kSpanSteps); left > 0;
       --left, mark += kLanes) {
    const SpanMark own = *mark;
    const uint32_t place = recent.place_of(own.table);
    recent.take(place);
    *mark = {before.bits, before.tail, own.table, static_cast<uint8_t>(place)};
    before = {before.bits + bits_of_place(place) + own.bits, own.tail};
  }
  return ceil_div(before.bits, 8);
}

template <typename Team>
HARTLEY_STAGE void write_spans(Team& team, const Space& space, Spans spans, const uint32_t* chosen,
                               Writer& out) {
  using Encoder = HuffmanEncoder<kContextPrecision>;
  // The packed tokens are of no more use.
  auto* const marks = reinterpret_cast<SpanMark*>(spans.packed);
  const auto put_span = [=](Encoder& encoder, Spans::Place place, uint32_t table) {
    spans.each_residual(place, [&](uint32_t, uint32_t residual) {
      put_residual(encoder, spans.tokens, residual, table * kContextTokens);
    });
  };
  team.each(0, spans.count(), [=, codes = space.codes](Index span) {
    Encoder encoder(as_near(codes), nullptr);
    put_span(encoder, spans.place_of(span), chosen[span]);
    marks[span] = {encoder.bits(), encoder.tail(), static_cast<uint8_t>(chosen[span])};
  });
  uint8_t* const to = place_blocks(team, space, spans.stripes, out,
                                   [=](Index stripe) { return join_spans(spans, stripe, marks); });
  if (to == nullptr) return;
  team.each(0, spans.count(), [=, codes = space.codes, ends = space.stripe_ends](Index span) {
    const Spans::Place place = spans.place_of(span);
    if (place.length == 0) return;
    const SpanMark mark = marks[span];
    Encoder encoder(as_near(codes), to + start_of_block(ends, place.stripe) + mark.bits / 8);
    encoder.put_bits(mark.tail, mark.bits % 8);
    const uint32_t bits = bits_of_place(mark.place);
    encoder.put_bits(((1U << mark.place) - 1) << (bits - mark.place), bits);
    put_span(encoder, place, mark.table);
    if (place.first + place.length == spans.stripes.length_of(place.stripe)) encoder.finish();
  });
}

template <typename Team>
HARTLEY_STAGE void encode_huffman_spans(Team& team, const Space& space, Stripes stripes,
                                        Tokens tokens, Writer& out) {
  const Spans spans{stripes, space.striped, tokens, reinterpret_cast<Spans::Packed*>(space.room)};
  auto* const chosen = reinterpret_cast<uint32_t*>(spans.packed + spans.count());
  fit_tables(team, space, spans, chosen);
  write_length_pairs(team, space.weights, out);
  write_spans(team, space, spans, chosen, out);
}

template <typename Team>
HARTLEY_STAGE bool decode_huffman_spans(Team& team, const Space& space, Reader& in, Stripes stripes,
                                        Tokens tokens) {
  if (!read_length_pairs(team, in, tokens, space.weights)) return false;
  const uint32_t whole = assign_codes(team, space, span_code());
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
