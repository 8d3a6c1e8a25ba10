// `rans`: range asymmetric numeral systems with static tables, and a state for each stripe. A
// tile's stripes share one run of 16-bit words, and raw bits pass through the states too.
#pragma once

#include "kernels/codec/loops.h"
#include "kernels/codec/stages/tables.h"

namespace hartley::codec::inline HARTLEY_DEVICE {

template <typename Team>
HARTLEY_STAGE void encode_rans(Team& team, const Space& space, const Feed& feed, Tokens tokens,
                               uint32_t unseen, Writer& out) {
  HARTLEY_ROLLED
  for (uint32_t at = 0; at < tokens.contexts() * kContextTokens; at += kContextTokens)
    weigh(team, space.counts + at, tokens, unseen, space.weights + at);
  scale_tables(team, space, tokens);
  write_weights(team, space.weights, tokens, out);
  encode_tiles(space, feed, tokens);
  const Stripes stripes = feed.stripes;
  uint32_t* const ends = space.tile_ends;
  const uint32_t total = team.template scan<1>(
      stripes.tiles(), [=](Index tile) { return ends[tile]; },
      [=](Index tile, uint32_t end) { ends[tile] = end; });
  write_lengths(team, ends, stripes.tiles(), out);
  team.copy(out.fits(total) ? stripes.tiles() : 0, [&, to = out.data + out.size](Index tile) {
    const uint32_t start = tile > 0 ? ends[tile - 1] : 0;
    const uint32_t length = ends[tile] - start;
    return Copy{end_of_room(space, stripes, tile) - length / 2, to + start, length};
  });
  out.size += total;
}

template <typename Team>
HARTLEY_STAGE bool decode_rans(Team& team, const Space& space, Reader& in, const Sink& sink,
                               Tokens tokens) {
  scale_tables(team, space, tokens);
  const Stripes stripes = sink.stripes;
  const uint8_t* bytes = read_parts(team, in, stripes.tiles(), space.tile_ends);
  const auto is_short = [=, starts = space.tile_ends](Index tile) {
    const uint32_t length = starts[tile + 1] - starts[tile];
    return length % 2 | uint32_t{length < 4 * stripes.lanes_of(static_cast<uint32_t>(tile))};
  };
  return in.ok && any_bits(team, stripes.tiles(), is_short) == 0 &&
         decode_tiles(space, sink, tokens, bytes);
}

}  // namespace hartley::codec::inline HARTLEY_DEVICE
