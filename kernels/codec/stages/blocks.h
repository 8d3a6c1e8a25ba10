// For coders whose stripes are independent blocks of bytes. Each stripe is coded once to learn its
// length; a prefix sum gives the offsets; and then all are written at once.
#pragma once

#include "kernels/codec/stages/tables.h"

namespace hartley::codec::inline HARTLEY_DEVICE {

// Counts a block's bytes, and writes them unless it has nowhere to.
struct BlockWriter {
  uint8_t* data;
  uint32_t size = 0;

  HARTLEY_INLINE void put(uint32_t byte) {
    if (data != nullptr) data[size] = static_cast<uint8_t>(byte);
    ++size;
  }
};

// Zeros follow the end.
struct BlockReader {
  const uint8_t* data;
  uint32_t size;
  uint32_t taken = 0;

  HARTLEY_INLINE uint32_t take() { return taken++ < size ? data[taken - 1] : 0; }
};

// Calls f(step, slot) for each residual of the stripe.
template <typename F>
HARTLEY_INLINE void each_residual(Stripes stripes, Index stripe, F f) {
  Index slot = stripes.slot(stripe / kLanes, 0, stripe % kLanes);
  for (uint32_t step = 0, end = stripes.length_of(static_cast<uint32_t>(stripe)); step < end;
       ++step, slot += kLanes)
    f(step, slot);
}

// An Encoder has put(token, raw value, raw bits), and finish(), which gives the block's length.
template <typename Encoder>
HARTLEY_INLINE void put_residual(Encoder& encoder, Tokens tokens, uint32_t residual,
                                 uint32_t first_symbol = 0) {
  const uint32_t magnitude = zigzag(residual);
  const auto [token, bits] = tokens.split(magnitude);
  encoder.put(first_symbol + token, magnitude & ((1U << bits) - 1), bits);
}

// A Decoder has token(), bits(count), and is_spent(), which says whether the block was used up.
template <typename Decoder>
HARTLEY_INLINE uint32_t take_residual(Decoder& decoder, Tokens tokens) {
  const uint32_t token = decoder.token();
  const uint32_t bits = least(tokens.raw_bits(token), kMostRawBits);
  return unzigzag(tokens.kept_bits(token) << bits | decoder.bits(bits));
}

// Writes the blocks' lengths, and leaves where each ends in the space. Returns where the first
// goes, or null if they do not fit.
template <typename Team, typename Length>
HARTLEY_STAGE uint8_t* place_blocks(Team& team, const Space& space, Stripes stripes, Writer& out,
                                    Length length) {
  uint32_t* const ends = space.stripe_ends;
  team.each(0, stripes.count(), [=](Index stripe) { ends[stripe] = length(stripe); });
  const uint32_t total = team.template scan<1>(
      stripes.count(), [=](Index stripe) { return ends[stripe]; },
      [=](Index stripe, uint32_t end) { ends[stripe] = end; });
  write_lengths(team, ends, stripes.count(), out);
  uint8_t* const first = out.fits(total) ? out.data + out.size : nullptr;
  out.size += total;
  return first;
}

HARTLEY_INLINE uint32_t start_of_block(const uint32_t* ends, Index stripe) {
  return stripe > 0 ? ends[stripe - 1] : 0;
}

// decode(stripe, block) returns whether the block was sound.
template <typename Team, typename Decode>
HARTLEY_STAGE bool read_blocks(Team& team, const Space& space, Reader& in, Stripes stripes,
                               Decode decode) {
  const uint8_t* bytes = read_parts(team, in, stripes.count(), space.stripe_ends);
  if (!in.ok) return false;
  team.each(0, stripes.slots(), [residuals = space.striped](Index slot) { residuals[slot] = 0; });
  return 0 == any_bits(team, stripes.count(), [=, starts = space.stripe_ends](Index stripe) {
           return uint32_t{
               !decode(stripe, {bytes + starts[stripe], starts[stripe + 1] - starts[stripe]})};
         });
}

template <typename Encoder, typename Team>
HARTLEY_STAGE void encode_blocks(Team& team, const Space& space, Stripes stripes, Tokens tokens,
                                 Writer& out) {
  const auto code = [=, residuals = space.striped, codes = space.codes](Index stripe, uint8_t* to) {
    typename Encoder::Memory memory;
    Encoder encoder(codes, to, memory);
    each_residual(stripes, stripe,
                  [&](uint32_t, Index slot) { put_residual(encoder, tokens, residuals[slot]); });
    return encoder.finish();
  };
  uint8_t* const to =
      place_blocks(team, space, stripes, out, [=](Index stripe) { return code(stripe, nullptr); });
  if (to == nullptr) return;
  team.each(0, stripes.count(), [=, ends = space.stripe_ends](Index stripe) {
    code(stripe, to + start_of_block(ends, stripe));
  });
}

template <typename Decoder, typename Team>
HARTLEY_TEAM bool decode_blocks(Team& team, const Space& space, Reader& in, Stripes stripes,
                                Tokens tokens) {
  return read_blocks(team, space, in, stripes,
                     [=, &space, residuals = space.striped](Index stripe, BlockReader block) {
                       typename Decoder::Memory memory;
                       Decoder decoder(space, block, memory);
                       each_residual(stripes, stripe, [&](uint32_t, Index slot) {
                         residuals[slot] = take_residual(decoder, tokens);
                       });
                       return decoder.is_spent();
                     });
}

}  // namespace hartley::codec::inline HARTLEY_DEVICE
