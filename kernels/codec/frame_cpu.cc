#include "kernels/codec/frame_cpu.h"

#include <algorithm>

#include "kernels/codec/byte_stages.h"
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

EncodedGroup encode_values(const GroupShape& shape, const Chain& chain, const uint8_t* values,
                           uint8_t* to, Scratch& scratch) {
  const Recipe recipe = recipe_for(chain, shape, chain.loss.bounds.data());
  if (!chain.bytes.any() || shape.times)
    return codec::encode_on_cpu(shape, recipe, values, to, scratch);
  auto* const text = scratch.get<uint8_t>(Scratch::kWindow, shape.most_plain_bytes());
  const Bytes group =
      encode_text({text, codec::encode_on_cpu(shape, recipe, values, text, scratch).bytes},
                  chain.bytes, scratch);
  if (group.size() > shape.raw_bytes()) return codec::encode_on_cpu(shape, {}, values, to, scratch);
  std::ranges::copy(group, to);
  return {static_cast<uint32_t>(group.size())};
}

// What a group went through. With stages for bytes, `steps` are those within its text.
struct GroupTrace {
  codec::Trace steps;
  codec::Trace pieces;
  ByteHead head;
};

Status decode_values(const StoredGroup& group, uint8_t* values, Scratch& scratch,
                     GroupTrace* trace = nullptr) {
  HARTLEY_TRY(group.verify());
  const GroupShape& shape = group.shape;
  if (is_zstd(group.bytes)) return status_of(decode_with_zstd(shape, group.bytes, values), shape);
  ByteView stored = group.bytes;
  Bytes text;
  if (ByteHead head; has_byte_stages(stored)) {
    HARTLEY_TRY(status_of(decode_text(shape, stored, trace != nullptr ? trace->head : head, text,
                                      scratch, trace != nullptr ? &trace->pieces : nullptr),
                          shape));
    stored = text;
  }
  return status_of(codec::decode_on_cpu(shape, stored, values, scratch,
                                        trace != nullptr ? &trace->steps : nullptr),
                   shape);
}

void add_name(std::string& names, Stage stage) {
  names += fmt::format("{}{}", names.empty() ? "" : "+", name_of(stage));
}

// Each starts with `maps`, and with the value maps that come before it.
std::vector<ChainBytes> chains_in(std::span<codec::Step> steps, std::string maps, size_t end) {
  std::vector<ChainBytes> chains;
  std::optional<Stage> shaping;  // Of the next plane.
  size_t start = 0;
  for (size_t i = 0; i < steps.size(); ++i) {
    const std::optional<Stage> stage = steps[i].stage;
    if (stage > Stage::kRaw && stage < Stage::kDelta) {
      add_name(maps, *stage);
      continue;
    }
    if (stage >= Stage::kSpatial && stage <= Stage::kWavelet97) {
      shaping = stage;
      continue;
    }
    if (!stage || stage == Stage::kRaw || stage == Stage::kZstd) chains.push_back({maps});
    ChainBytes& chain = chains.back();
    if (shaping) add_name(chain.stages, *shaping);
    shaping.reset();
    if (!stage) continue;
    // The two sequences of runs have the same coder.
    if (stage < Stage::kRans || i == 0 || steps[i - 1].stage != stage) {
      add_name(chain.stages, *stage);
      chain.values = std::move(steps[i].residuals);
    }
    const size_t stop = i + 1 < steps.size() ? steps[i + 1].position : end;
    chain.bytes += stop - std::exchange(start, stop);
  }
  return chains;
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
                   return encode_values(shape, input.chain,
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

Result<std::vector<ChainBytes>> list_chains(const StoredGroup& group, Scratch& scratch,
                                            bool with_values) {
  GroupTrace trace{{with_values}, {with_values}};
  HARTLEY_TRY(decode_values(group, scratch.get<uint8_t>(Scratch::kChannel, group.shape.raw_bytes()),
                            scratch, &trace));
  if (trace.steps.steps.empty()) trace.steps.steps.push_back({Stage::kZstd});
  const ByteHead& head = trace.head;
  std::vector<ChainBytes> chains =
      chains_in(trace.steps.steps, "", head.length > 0 ? head.length : group.bytes.size());
  if (head.length == 0) return chains;

  // The pieces are of all the text's planes, and are named for the longest, without its coder.
  std::string names = std::ranges::max_element(chains, {}, &ChainBytes::bytes)->stages;
  names.resize(names.find('+') == std::string::npos ? 0 : names.rfind('+'));
  if (head.stages.bwt) add_name(names, Stage::kBwt);
  if (head.stages.mtf) add_name(names, Stage::kMtf);
  if (head.stages.rle) add_name(names, Stage::kRle);
  chains = chains_in(trace.pieces.steps, names, group.bytes.size());
  for (ChainBytes& chain : chains) {
    for (int32_t& value : chain.values)
      value = static_cast<int32_t>(symbol_of(static_cast<uint8_t>(value)));
  }
  return chains;
}

}  // namespace hartley
