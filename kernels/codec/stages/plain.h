// `plain` stands in for an entropy coder where stages for bytes will follow. It writes the lowest
// byte of every magnitude, then the next, for as many as any has.
#pragma once

#include "kernels/codec/group_bytes.h"
#include "kernels/codec/space.h"

namespace hartley::codec::inline HARTLEY_DEVICE {

// Calls f(place in the sequence, slot) for each residual.
template <typename Team, typename F>
HARTLEY_TEAM void each_striped(Team& team, Stripes stripes, F f) {
  team.each_of(
      stripes.count(),
      [=](Index stripe) { return stripes.length_of(static_cast<uint32_t>(stripe)); },
      [=](Index stripe, Index step) {
        f(stripe * stripes.steps + step, stripes.slot(stripe / kLanes, step, stripe % kLanes));
      });
}

template <typename Team>
HARTLEY_STAGE uint32_t plain_width(Team& team, const Space& space, Stripes stripes) {
  each_striped(team, stripes, [from = space.striped, to = space.room](Index i, Index slot) {
    to[i] = zigzag(from[slot]);
  });
  const uint32_t used =
      any_bits(team, stripes.values, [magnitudes = space.room](Index i) { return magnitudes[i]; });
  return leading_bit(used | 2) / 8 + 1;
}

// The magnitudes are where plain_width() left them.
template <typename Team>
HARTLEY_STAGE void encode_plain(Team& team, const Space& space, uint32_t count, uint32_t width,
                                Writer& out) {
  team.each_in(out.fits(count * width) ? width : 0, count,
               [=, magnitudes = space.room, to = out.data + out.size](Index byte, Index i) {
                 to[byte * count + i] = static_cast<uint8_t>(magnitudes[i] >> 8 * byte);
               });
  out.size += count * width;
}

template <typename Team>
HARTLEY_STAGE bool decode_plain(Team& team, const Space& space, Reader& in, Stripes stripes,
                                uint32_t width) {
  const uint8_t* const bytes = in.raw(stripes.values * width);
  if (!in.ok) return false;
  team.each(0, stripes.slots(), [to = space.striped](Index slot) { to[slot] = 0; });
  each_striped(team, stripes, [=, to = space.striped](Index i, Index slot) {
    uint32_t magnitude = 0;
    HARTLEY_ROLLED
    for (uint32_t byte = width; byte-- > 0;)
      magnitude = magnitude << 8 | bytes[byte * stripes.values + i];
    to[slot] = unzigzag(magnitude);
  });
  return true;
}

}  // namespace hartley::codec::inline HARTLEY_DEVICE
