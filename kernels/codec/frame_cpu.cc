#include "kernels/codec/frame_cpu.h"

#include <algorithm>

#include "kernels/codec/team_cpu.h"
#include "kernels/core/channels.h"
#include "kernels/core/error.h"

namespace hartley {
namespace {

// The channels of the band that the group is in.
ChannelShape band_of(const GroupShape& shape) {
  return {shape.width(), shape.row_channels, shape.rows};
}
size_t band_bytes(const GroupShape& shape) {
  return size_t{shape.rows} * shape.row_channels * shape.width();
}
size_t start_in_band(const GroupShape& shape) {
  return size_t{shape.first_channel} * shape.rows * shape.width();
}

// It is asked for a frame's groups in order, and takes a band apart at the first of them.
const uint8_t* values_in(const GroupShape& shape, const SpanList& rows, Scratch& scratch) {
  const size_t start = size_t{shape.first_row} * shape.row_channels * shape.width();
  const uint8_t* first = rows.spans()[0].data();
  if (shape.row_channels == 1 && rows.spans().size() == 1 &&
      reinterpret_cast<uintptr_t>(first) % shape.width() == 0)
    return first + start;
  auto* const channels = scratch.get<uint8_t>(Scratch::kChannel, band_bytes(shape));
  if (shape.row_channels == 1) {
    rows.slice(start, band_bytes(shape)).copy_to(channels);
  } else if (shape.first_channel == 0) {
    split_channels(rows.slice(start, band_bytes(shape)), band_of(shape), channels);
  }
  return channels + start_in_band(shape);
}

Status decode_values(const StoredGroup& group, uint8_t* values, Scratch& scratch,
                     std::vector<codec::Step>* steps = nullptr) {
  HARTLEY_TRY(group.verify());
  return status_of(is_zstd(group.bytes)
                       ? decode_with_zstd(group.shape, group.bytes, values)
                       : codec::decode_on_cpu(group.shape, group.bytes, values, scratch, steps),
                   group.shape);
}

// Interleaves some channels of a band that lies apart.
void join_chosen(const uint8_t* apart, const GroupShape& shape, std::span<const uint32_t> channels,
                 uint8_t* rows, Scratch& scratch) {
  const size_t each = size_t{shape.rows} * shape.width();
  auto* const chosen = scratch.get<uint8_t>(Scratch::kWindow, channels.size() * each);
  for (size_t i = 0; i < channels.size(); ++i)
    std::memcpy(chosen + i * each, apart + channels[i] * each, each);
  if (channels.size() == 1) return void(std::memcpy(rows, chosen, each));
  join_channels(chosen, {shape.width(), static_cast<uint32_t>(channels.size()), shape.rows}, rows);
}

}  // namespace

Bytes encode_frame(const FrameInput& input, Scratch& scratch) {
  auto* const frame = scratch.get<uint8_t>(Scratch::kTiles, most_frame_bytes(input.header));
  return {frame, frame + write_frame(input, frame, [&](const GroupShape& shape, uint8_t* to) {
                   return codec::encode_on_cpu(shape, input.chain,
                                               values_in(shape, input.rows_of(shape), scratch), to,
                                               scratch);
                 })};
}

Result<RowBlock> decode_frame(ByteView frame, Scratch& scratch,
                              std::span<const uint32_t> channels) {
  HARTLEY_ASSIGN(const FrameView view, parse_frame(frame));
  if (std::ranges::any_of(channels, [&](uint32_t c) { return c >= view.header.channels; }))
    return error(Code::kDamaged, "the frame has only {} channels", view.header.channels);
  FrameHeader kept = view.header;
  if (!channels.empty()) kept.channels = static_cast<uint32_t>(channels.size());
  RowBlock block = FrameView{kept}.empty_block();
  for (const StoredGroup& group : view.groups) {
    const GroupShape& shape = group.shape;
    const size_t row_channels = shape.times ? 1 : kept.channels;
    uint8_t* const rows = rows_of(block, shape) + shape.first_row * row_channels * shape.width();
    if (shape.row_channels == 1 && row_channels == 1) {
      HARTLEY_TRY(decode_values(group, rows, scratch));
      continue;
    }
    auto* const apart = scratch.get<uint8_t>(Scratch::kChannel, band_bytes(shape));
    if (group.serves(channels))
      HARTLEY_TRY(decode_values(group, apart + start_in_band(shape), scratch));
    if (shape.first_channel + shape.channels < shape.row_channels) continue;
    channels.empty() ? join_channels(apart, band_of(shape), rows)
                     : join_chosen(apart, shape, channels, rows, scratch);
  }
  return block;
}

Result<std::vector<ChainBytes>> list_chains(const StoredGroup& group, Scratch& scratch, bool) {
  std::vector<codec::Step> steps;
  HARTLEY_TRY(decode_values(group, scratch.get<uint8_t>(Scratch::kChannel, group.shape.raw_bytes()),
                            scratch, &steps));
  if (steps.empty()) steps.push_back({Stage::kZstd});
  const auto end = static_cast<uint32_t>(group.bytes.size());
  std::string maps;
  std::vector<ChainBytes> chains;
  uint32_t start = 0;
  for (size_t i = 0; i < steps.size(); ++i) {
    if (steps[i].stage > Stage::kRaw && steps[i].stage < Stage::kDelta) {
      maps += fmt::format("{}{}", maps.empty() ? "" : "+", name_of(*steps[i].stage));
      continue;
    }
    if (chains.empty() || !steps[i].stage) chains.push_back({maps});
    if (!steps[i].stage) continue;
    // The two sequences of runs have the same coder.
    if (steps[i].stage < Stage::kRans || i == 0 || steps[i - 1].stage != steps[i].stage) {
      chains.back().stages +=
          fmt::format("{}{}", chains.back().stages.empty() ? "" : "+", name_of(*steps[i].stage));
    }
    const uint32_t stop = i + 1 < steps.size() ? steps[i + 1].position : end;
    chains.back().bytes += stop - std::exchange(start, stop);
  }
  return chains;
}

}  // namespace hartley
