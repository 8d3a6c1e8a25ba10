// `rans`: range asymmetric numeral systems with static tables, and a state for each stripe. A
// tile's stripes share one run of 16-bit words, and raw bits pass through the states too.
#pragma once

#include "kernels/codec/stages/tables.h"

namespace hartley::codec::inline HARTLEY_DEVICE {

// States stay in [2^15, 2^31), so that vector units may treat them as signed.
constexpr uint32_t kStateBits = 31;
constexpr uint32_t kLeastState = 1U << 15;
constexpr uint32_t kPieceBits = 15;

// What a team's encode_rans() takes. It writes each tile backwards from its room's end, and its
// length to `lengths`.
struct RansEncoding {
  Stripes stripes;
  const uint32_t* residuals;
  const uint16_t* symbols;
  const uint32_t* codes;
  uint16_t* room;
  uint32_t* lengths;

  // A value spills at most three words.
  HARTLEY_INLINE uint16_t* end_of(Index tile) const {
    return room + (tile + 1) * (3 * stripes.steps + 2) * kLanes;
  }
};

// What a team's decode_rans() takes. That returns whether every tile was sound.
struct RansDecoding {
  Stripes stripes;
  Tokens tokens;
  const uint32_t* slots;
  const uint8_t* bytes;
  const uint32_t* starts;
  uint32_t* residuals;
};

template <typename Team>
HARTLEY_STAGE void encode_rans(Team& team, const Space& space, const uint32_t* residuals,
                               Stripes stripes, Tokens tokens, Writer& out) {
  for (uint32_t at = 0; at < tokens.contexts() * kTokens; at += kTokens) {
    weigh(team, team.counts() + at, space.weights + at);
    scale_weights(team, space.weights + at, space.codes + at);
  }
  write_weights(team, space.weights, tokens, out);
  uint32_t* const ends = space.sizes;
  const RansEncoding job{
      stripes, residuals, space.symbols, space.codes, reinterpret_cast<uint16_t*>(space.history),
      ends};
  team.encode_rans(job);
  const uint32_t total = team.scan(
      stripes.tiles(), [=](Index tile) { return ends[tile]; },
      [=](Index tile, uint32_t end) { ends[tile] = end; });
  write_lengths(team, ends, stripes.tiles(), out);
  for (uint32_t tile = 0; tile < stripes.tiles() && out.fits(total); ++tile) {
    const uint32_t start = tile > 0 ? ends[tile - 1] : 0;
    const uint32_t length = ends[tile] - start;
    team.copy(reinterpret_cast<const uint8_t*>(job.end_of(tile)) - length, length,
              out.data + out.size + start);
  }
  out.size += total;
}

template <typename Team>
HARTLEY_STAGE bool decode_rans(Team& team, const Space& space, Reader& in, Stripes stripes,
                               Tokens tokens, uint32_t* residuals) {
  for (uint32_t at = 0; at < tokens.contexts() * kTokens; at += kTokens) {
    scale_weights(team, space.weights + at, space.codes + at);
  }
  fill_slots(team, space.codes, tokens.contexts(), space.slots);
  const uint32_t* const starts = space.sizes;
  const uint8_t* bytes = read_parts(team, in, stripes.tiles(), space.sizes);
  const auto is_short = [=](Index tile) {
    const uint32_t length = starts[tile + 1] - starts[tile];
    return length % 2 | uint32_t{length < 4 * stripes.lanes_of(static_cast<uint32_t>(tile))};
  };
  return in.ok && any_bits(team, stripes.tiles(), is_short) == 0 &&
         team.decode_rans(RansDecoding{stripes, tokens, space.slots, bytes, starts, residuals});
}

}  // namespace hartley::codec::inline HARTLEY_DEVICE
