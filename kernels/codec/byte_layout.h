// A group whose stages end in `bwt`, `mtf` or `rle` over bytes. Those bytes, its *text*, are
// themselves a group. What the stages leave of it is cut into pieces, each a group of i8.
#pragma once

#include "kernels/codec/group.h"
#include "kernels/core/bytes.h"

namespace hartley {

// The inverse of `bwt` can start from every this many bytes, and so runs in parallel.
constexpr uint32_t kWalkBytes = 16384;

// `rle` over bytes writes a run of zeros as digits, the symbols 0 and 1, and another byte as itself
// plus 1. The two that this leaves no symbol for follow an escape, less kEscaped.
constexpr uint32_t kEscape = 255;
constexpr uint32_t kEscaped = 253;
constexpr uint32_t kMostRunDigits = 24;

// The coders take signed residuals, and a symbol is the magnitude of one.
HARTLEY_HD uint8_t residual_of(uint32_t symbol) {
  return static_cast<uint8_t>(symbol >> 1 ^ (0 - (symbol & 1)));
}
HARTLEY_HD uint32_t symbol_of(uint8_t residual) {
  return (residual << 1 ^ (0 - (residual >> 7))) & 0xFF;
}

struct ByteHead {
  static constexpr uint32_t kMostBytes = 4096;

  ByteStages stages;    // A decoder leaves the coder to each piece.
  uint32_t length = 0;  // Of the text.
  // With `bwt`: the rank of the whole text, and then where each walk but the last starts.
  std::vector<uint32_t> starts;
  uint32_t symbols = 0;
  std::vector<uint32_t> piece_bytes;

  uint32_t walks() const { return ceil_div(length, kWalkBytes); }
  uint32_t pieces() const;
  // Its first row is its first symbol, which lies on a vector.
  GroupShape piece(uint32_t index) const;
  Recipe piece_recipe() const;

  void write(Bytes& out) const;
  // `start` has the group's first kMostBytes, or all of it. Leaves `start` at the first piece.
  DecodedGroup parse(const GroupShape& shape, size_t group_bytes, ByteView& start);
};

inline bool has_byte_stages(ByteView stored) {
  return !stored.empty() && stored[0] == static_cast<uint8_t>(Stage::kBytes);
}

}  // namespace hartley
