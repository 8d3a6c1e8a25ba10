// Encoding and decoding frames on the calling thread.
#pragma once

#include "kernels/codec/frame.h"
#include "kernels/core/scratch.h"

namespace hartley {

Bytes encode_frame(const FrameInput& input, Scratch& scratch);

// With `channels`, the rows have only those, in that order, and the other groups are not looked at.
Result<RowBlock> decode_frame(ByteView frame, Scratch& scratch,
                              std::span<const uint32_t> channels = {});

struct ChainBytes {
  std::string stages;  // Joined by "+".
  size_t bytes = 0;
  // What the coder was given, if that was asked for: with `rle` in a plane, the values of its runs.
  std::vector<int32_t> values;
};
// What each of the group's planes went through. It decodes the group to find out.
Result<std::vector<ChainBytes>> list_chains(const StoredGroup& group, Scratch& scratch,
                                            bool with_values = false);

}  // namespace hartley
