// The `rans` stage: static-table range asymmetric numeral systems over 32 stripes.
//
// A residual splits into a token, which is entropy-coded, and raw low bits, which pass through the
// same state in pieces. docs/format.md has the layout.
#pragma once

#include "kernels/core/sample.h"

namespace hartley::rans {

constexpr uint32_t kStripes = 32;
constexpr uint32_t kTokens = 256;
constexpr uint32_t kScaleBits = 12;  // Frequencies sum to 2^kScaleBits.
constexpr uint32_t kScale = 1U << kScaleBits;
// States stay in [2^15, 2^31), so that vector units may treat them as signed.
constexpr uint32_t kStateBits = 31;
constexpr uint32_t kLeastState = 1U << 15;
constexpr uint32_t kPieceBits = 15;
constexpr uint32_t kStateBytes = kStripes * sizeof(uint32_t);

// The encoders' tile. The format allows others.
constexpr uint32_t kTileBits = 14;
constexpr uint32_t kTile = 1U << kTileBits;
constexpr uint32_t kLeastTileBits = 10;
constexpr uint32_t kMostTileBits = 16;

// The most pieces that the raw bits of a `width`-byte residual take.
HARTLEY_HD constexpr uint32_t most_pieces(uint32_t width) {
  return ceil_div(width * 8 - 1, kPieceBits);
}

// A bound on the 16-bit words in a tile: each coding step writes at most one.
HARTLEY_HD constexpr uint32_t most_words(uint32_t values, uint32_t width) {
  return values * (1 + most_pieces(width));
}

// The tokens that `width`-byte residuals can have when `mantissa` bits follow the leading one.
HARTLEY_HD constexpr uint32_t token_count(uint32_t width, uint32_t mantissa) {
  return (width * 8 - mantissa + 1) << mantissa;
}

// Finer tokens fit the data better but cost a larger table, which only a large group repays.
HARTLEY_HD constexpr uint32_t choose_mantissa(uint32_t width, uint32_t values) {
  if (values < 4096 || width == 8) return 2;
  return width == 1 ? 7 : width == 2 ? 4 : 3;
}

HARTLEY_HD uint32_t raw_bits_of_residual(uint64_t residual, uint32_t mantissa) {
#ifdef __CUDA_ARCH__
  const int length = 64 - __clzll(static_cast<long long>(residual));
#else
  const auto length = static_cast<int>(std::bit_width(residual));
#endif
  const int bits = length - 1 - static_cast<int>(mantissa);
  return bits > 0 ? bits : 0;
}

HARTLEY_HD uint32_t token_of(uint64_t residual, uint32_t raw_bits, uint32_t mantissa) {
  return (raw_bits << mantissa) + static_cast<uint32_t>(residual >> raw_bits);
}

HARTLEY_HD uint32_t raw_bits_of_token(uint32_t token, uint32_t mantissa) {
  const uint32_t band = token >> mantissa;
  return band > 0 ? band - 1 : 0;
}

// Token t owns the slots [start[t], start[t + 1]).
struct Table {
  uint16_t start[kTokens + 1];

  HARTLEY_HD uint32_t frequency(uint32_t token) const { return start[token + 1] - start[token]; }
};

// Every token in use gets one slot, and the rest are shared in proportion. Rounding the running
// total, not each share, makes them sum to kScale and lets tokens be scaled in parallel.
HARTLEY_HD uint16_t scaled_start(uint32_t count_before, uint32_t used_before, uint32_t count,
                                 uint32_t used) {
  return static_cast<uint16_t>(used_before + uint64_t{count_before} * (kScale - used) / count);
}

// What a decoder looks up for a slot: the token, its frequency less one, and the slot's rank.
HARTLEY_HD uint32_t slot_entry(uint32_t token, uint32_t frequency, uint32_t rank) {
  return token | (frequency - 1) << 8 | rank << (8 + kScaleBits);
}

}  // namespace hartley::rans
