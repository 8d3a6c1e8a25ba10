#include "kernels/codec/frame_cpu.h"

#include <algorithm>

#include "kernels/codec/rans_cpu.h"
#include "kernels/core/error.h"

namespace hartley {
namespace {

bool is_wanted(const GroupShape& shape, std::span<const uint32_t> channels) {
  return shape.times || channels.empty() || std::ranges::any_of(channels, [&](uint32_t channel) {
           return channel - shape.first_channel < shape.channels;
         });
}

}  // namespace

Bytes encode_frame(const FrameInput& input, Scratch& scratch) {
  return write_frame(input, [&](const GroupShape& shape) {
    auto* values = scratch.get<uint8_t>(Scratch::kChannel, shape.raw_bytes());
    gather_group(shape, input.rows_of(shape), values);
    return rans::encode_group(shape, input.chain, values, scratch);
  });
}

Result<RowBlock> decode_frame(ByteView frame, Scratch& scratch,
                              std::span<const uint32_t> channels) {
  HARTLEY_ASSIGN(const FrameView view, parse_frame(frame));
  RowBlock block = view.empty_block();
  for (const StoredGroup& group : view.groups) {
    const GroupShape& shape = group.shape;
    if (!is_wanted(shape, channels)) continue;
    HARTLEY_ASSIGN(const CodedGroup coded, group.open());
    uint8_t* rows = rows_of(block, shape);
    if (!coded.chain.rans) {
      scatter_group(shape, coded.raw, rows);
      continue;
    }
    const bool in_place = shape.row_channels == 1;
    auto* values = in_place ? rows : scratch.get<uint8_t>(Scratch::kChannel, shape.raw_bytes());
    if (!rans::decode_group(shape, coded, values, scratch)) return undecodable_tile();
    if (!in_place) scatter_group(shape, {values, shape.raw_bytes()}, rows);
  }
  return block;
}

}  // namespace hartley
