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

// An Encoder has put(token, raw value, raw bits), and finish(), which gives the block's length.
template <typename Encoder, typename Team>
HARTLEY_STAGE void encode_blocks(Team& team, const Space& space, Stripes stripes, Tokens tokens,
                                 Writer& out) {
  const auto code = [=, residuals = space.striped, codes = space.codes](Index stripe, uint8_t* to) {
    Encoder encoder(codes, to);
    Index slot = stripes.slot(stripe / kLanes, 0, stripe % kLanes);
    for (uint32_t left = stripes.length_of(static_cast<uint32_t>(stripe)); left > 0;
         --left, slot += kLanes) {
      const uint32_t magnitude = zigzag(residuals[slot]);
      const auto [token, bits] = tokens.split(magnitude);
      encoder.put(token, magnitude & ((1U << bits) - 1), bits);
    }
    return encoder.finish();
  };
  uint32_t* const ends = space.stripe_ends;
  team.each(0, stripes.count(), [=](Index stripe) { ends[stripe] = code(stripe, nullptr); });
  const uint32_t total = team.template scan<1>(
      stripes.count(), [=](Index stripe) { return ends[stripe]; },
      [=](Index stripe, uint32_t end) { ends[stripe] = end; });
  write_lengths(team, ends, stripes.count(), out);
  if (out.fits(total)) {
    team.each(0, stripes.count(), [=, to = out.data + out.size](Index stripe) {
      code(stripe, to + (stripe > 0 ? ends[stripe - 1] : 0));
    });
  }
  out.size += total;
}

// A Decoder has token(), bits(count), and is_spent(), which says whether the block was used up.
template <typename Decoder, typename Team>
HARTLEY_STAGE bool decode_blocks(Team& team, const Space& space, Reader& in, Stripes stripes,
                                 Tokens tokens) {
  uint32_t* const residuals = space.striped;
  const uint8_t* bytes = read_parts(team, in, stripes.count(), space.stripe_ends);
  if (!in.ok) return false;
  team.each(0, stripes.slots(), [=](Index slot) { residuals[slot] = 0; });
  return 0 ==
         any_bits(team, stripes.count(), [=, &space, starts = space.stripe_ends](Index stripe) {
           Decoder decoder(space, {bytes + starts[stripe], starts[stripe + 1] - starts[stripe]});
           Index slot = stripes.slot(stripe / kLanes, 0, stripe % kLanes);
           for (uint32_t left = stripes.length_of(static_cast<uint32_t>(stripe)); left > 0;
                --left, slot += kLanes) {
             const uint32_t token = decoder.token();
             const uint32_t bits = least(tokens.raw_bits(token), kMostRawBits);
             residuals[slot] = unzigzag(tokens.kept_bits(token) << bits | decoder.bits(bits));
           }
           return uint32_t{!decoder.is_spent()};
         });
}

}  // namespace hartley::codec::inline HARTLEY_DEVICE
