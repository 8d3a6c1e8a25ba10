#include "kernels/codec/frame.h"

#include <algorithm>
#include <bitset>

#include "kernels/codec/frame_layout.h"
#include "kernels/codec/marks.h"
#include "kernels/core/error.h"

namespace hartley {
namespace {

enum Tag : uint8_t {
  kDirectory = 1,
  kTimeRange = 2,
  kTimestamps = 3,
  kLoss = 6,
  kBands = 7,
};

constexpr uint32_t kJoinedValues = 32768;
constexpr size_t kChecksumBytes = HeaderBytes::kChecksumBytes;

Status malformed(std::string_view what) {
  return error(Code::kDamaged, "the frame's header has {}", what);
}

// The length of equal bands of whole units, each of at most `most` rows.
uint32_t even_bands(uint32_t rows, uint32_t most, uint32_t unit = 1) {
  const uint32_t units = ceil_div(rows, unit);
  return std::min(rows, ceil_div(units, ceil_div(units, most / unit)) * unit);
}

uint32_t band_rows(const FrameHeader& header) {
  return header.band_rows > 0 ? header.band_rows : even_bands(header.rows, kMostGroupValues);
}

ImageShape image_of(const Chain& chain, ImageShape of_stream) {
  if (chain.shaping.dims == 1) return {};
  return chain.shaping.image.pixels() > 0 ? chain.shaping.image : of_stream;
}

Status parse_loss(ByteView body, FrameHeader& header) {
  ByteReader reader(body);
  const auto kind = reader.fixed<uint8_t>();
  if (kind > 2)
    return error(Code::kUnsupported, "bound {} is unknown to this version; upgrade hartley", kind);
  Loss& loss = header.loss = {kind == 2, values_of<double>(reader.rest())};
  const size_t count = loss.bounds.size();
  if (kind == 0 || body.size() != 1 + count * sizeof(double) ||
      (count != 1 && count != header.channels) ||
      !std::ranges::all_of(loss.bounds, [&](double bound) { return loss.is_sound(bound); }))
    return malformed("wrong error bounds");
  return {};
}

Status parse_bands(ByteView body, FrameHeader& header) {
  ByteReader reader(body);
  const uint64_t rows = reader.varint();
  if (!reader.ok() || reader.more() || rows < kMostGroupValues / 4 || rows > kMostLongGroupValues)
    return malformed("a wrong length of bands");
  header.band_rows = rows;
  return {};
}

// Short channels are joined in groups, to share their tables and to predict one another. A few are
// likely to be unlike, as a table's columns are, and so are joined only when they are very short.
bool joins_channels(const FrameHeader& header) {
  constexpr uint32_t kFewChannels = 32;
  return header.channels <= kFewChannels ? header.rows < 512
                                         : header.rows * width_of(header.type) <= 16384;
}

// Not counting that of the timestamps.
uint32_t groups_per_band(const FrameHeader& header) {
  return joins_channels(header) ? ceil_div(header.channels, kJoinedValues / header.rows)
                                : header.channels;
}

// With no channels, it is the timestamps.
GroupShape group_of(const FrameHeader& header, uint32_t first_row, uint32_t first, uint32_t count) {
  const uint32_t rows = std::min(band_rows(header), header.rows - first_row);
  if (count == 0) return {SampleType::kI64, true, first_row, rows};
  return {header.type, false, first_row, rows, header.channels, first, count};
}

Status parse_directory(ByteView directory, ByteView groups, FrameView& view) {
  const FrameHeader& header = view.header;
  ByteReader entries(directory);
  ByteReader body(groups);
  for (uint32_t row = 0; row < header.rows; row += band_rows(header)) {
    bool times = header.timestamped;
    for (uint32_t channel = 0; channel < header.channels; times = false) {
      const auto count = entries.fixed<uint16_t>();
      const GroupShape shape = group_of(header, row, channel, count);
      if (!entries.ok() || times != shape.times || count > header.channels - channel ||
          uint64_t{shape.rows} * count > kMostLongGroupValues) {
        return malformed("groups that do not match its channels");
      }
      view.groups.push_back(
          {shape, body.raw(entries.fixed<uint32_t>()), entries.fixed<uint32_t>()});
      channel += count;
    }
  }
  if (!entries.ok() || entries.more() || !body.ok() || body.more())
    return malformed("groups that do not add up to the frame");
  return {};
}

Status parse_shape(ByteReader& reader, FrameHeader& header) {
  const uint64_t type = reader.varint();
  const uint64_t channels = reader.varint();
  header.first = RowOffset(reader.varint());
  const uint64_t rows = reader.varint();
  if (!is_sample_type(type)) {
    return error(Code::kUnsupported, "sample type {} is unknown to this version", type);
  }
  if (channels == 0 || channels > kMaxChannels || rows == 0 || rows > kMostFrameBytes ||
      header.first.value > RowOffset::max().value - rows) {
    return malformed("a shape out of range");
  }
  header.type = static_cast<SampleType>(type);
  header.channels = static_cast<uint32_t>(channels);
  header.rows = static_cast<uint32_t>(rows);
  return {};
}

}  // namespace

uint32_t rows_per_frame(const Description& description) {
  return kFrameBytes / (description.row_bytes() + (description.timestamped() ? 8 : 0));
}

RowOffset end_of_frame(const Description& description, const Chain& chain, RowOffset first) {
  const uint32_t most = rows_per_frame(description);
  const uint32_t unit = unit_within(image_of(chain, description.image), most);
  return RowOffset((first.value + most) / unit * unit);
}

void FrameInput::use(const Chain& given, ImageShape image) {
  chain = given;
  chain.shaping.image = image_of(given, image);
  header.loss = chain.loss;
  header.band_rows = 0;
  if (header.rows <= kMostGroupValues) return;
  // A block sort gains from all the context that it can get.
  const uint32_t rows = chain.bytes.bwt && chain.coder == Stage::kRaw && !header.timestamped
                            ? even_bands(header.rows, kMostLongGroupValues / width_of(header.type))
                            : even_bands(header.rows, kMostGroupValues,
                                         unit_within(chain.shaping.image, kMostGroupValues));
  if (rows != band_rows(header) && rows >= kMostGroupValues / 4) header.band_rows = rows;
}

Recipe recipe_for(const Chain& chain, const GroupShape& shape, const double* bounds) {
  if (shape.times) {
    // Times are exact, and no image.
    const bool is_plain = chain.shaping.stage == Stage::kRaw && !chain.bytes.any();
    return {chain.chooses() || is_plain ? Stages(chain) : Stages{Effort::kFast, Stage::kRans}};
  }
  const uint32_t pitch = chain.loss.bounds.size() > 1 ? 1 : 0;
  return {chain, chain.shaping,
          chain.loss.any() ? bounds + size_t{pitch} * shape.first_channel : nullptr, pitch,
          chain.loss.is_relative};
}

FrameInput frame_input(const Description& description, const Chain& chain, RowOffset first,
                       SpanList samples, SpanList times, Marks marks) {
  FrameHeader header{.type = description.type,
                     .channels = description.channel_count(),
                     .first = first,
                     .rows = static_cast<uint32_t>(samples.size() / description.row_bytes()),
                     .timestamped = description.timestamped(),
                     .marks = std::move(marks)};
  if (description.clock.kind == Clock::Kind::kRate) {
    header.times = time_range(description.clock.rate, header.marks.anchors, first, header.end());
  }
  for (const ByteView span : times.spans()) {
    for (size_t at = 0; at < span.size(); at += sizeof(int64_t)) {
      header.times.add(load<int64_t>(span.data() + at));
    }
  }
  FrameInput input{std::move(header), {}, std::move(samples), std::move(times)};
  input.use(chain, description.image);
  return input;
}

FrameInput frame_input(const Description& description, const Chain& chain, const RowBlock& block) {
  return frame_input(description, chain, block.first, SpanList(block.samples),
                     SpanList(bytes_of(block.times)), slice(block.marks, block.first, block.end()));
}

void plan_groups(const FrameHeader& header, std::vector<GroupShape>& groups) {
  groups.clear();
  // As many groups as that makes, but of equal size.
  const uint32_t each = ceil_div(header.channels, groups_per_band(header));
  for (uint32_t row = 0; row < header.rows; row += band_rows(header)) {
    if (header.timestamped) groups.push_back(group_of(header, row, 0, 0));
    for (uint32_t channel = 0; channel < header.channels; channel += each) {
      groups.push_back(group_of(header, row, channel, std::min(each, header.channels - channel)));
    }
  }
}

void append_header(const FrameHeader& header, std::span<const GroupShape> groups, Bytes& out) {
  const size_t start = out.size();
  out.resize(start + kFramePrefixBytes);
  *std::ranges::copy(kFrameMarker, &out[start]).out = kFrameVersion;
  ByteWriter writer(out);
  writer.varint(static_cast<uint8_t>(header.type));
  writer.varint(header.channels);
  writer.varint(header.first.value);
  writer.varint(header.rows);
  if (!header.times.empty()) {
    writer.section(kTimeRange, [&](ByteWriter& body) {
      body.fixed(header.times.least);
      body.fixed(header.times.greatest);
    });
  }
  if (header.timestamped) writer.section(kTimestamps, [](ByteWriter&) {});
  if (header.loss.any()) {
    writer.section(kLoss, [&](ByteWriter& body) {
      body.fixed<uint8_t>(header.loss.is_relative ? 2 : 1);
      body.raw(bytes_of(header.loss.bounds));
    });
  }
  if (header.band_rows > 0)
    writer.section(kBands, [&](ByteWriter& body) { body.varint(header.band_rows); });
  write_marks(writer, header.first, header.marks, header.bookmark);
  writer.varint(kDirectory);
  writer.varint(groups.size() * HeaderBytes::kEntryBytes);
  out.resize(out.size() + groups.size() * HeaderBytes::kEntryBytes + kChecksumBytes);
  const HeaderBytes bytes{&out[start], static_cast<uint32_t>(out.size() - start),
                          static_cast<uint32_t>(groups.size())};
  store(bytes.size, bytes.data + HeaderBytes::kHeaderLengthAt);
  for (uint32_t i = 0; i < bytes.groups; ++i)
    store(static_cast<uint16_t>(groups[i].times ? 0 : groups[i].channels), bytes.entry(i));
}

size_t most_frame_bytes(const FrameHeader& header) {
  constexpr size_t kMostFixedBytes = 128;
  constexpr size_t kMostMarkBytes = 18;
  // It holds for any chain. Bands of whole images are at least half as long as the usual ones.
  const size_t groups =
      size_t{ceil_div(header.rows, kMostGroupValues / 2)} * (groups_per_band(header) + 1);
  return kMostFixedBytes + header.channels * sizeof(double) + header.marks.size() * kMostMarkBytes +
         (header.bookmark ? header.bookmark->value.size() : 0) +
         groups * (HeaderBytes::kEntryBytes + 1) + header.raw_bytes();
}

size_t write_frame(const FrameInput& input, uint8_t* to,
                   const std::function<EncodedGroup(const GroupShape&, uint8_t*)>& code) {
  std::vector<GroupShape> groups;
  plan_groups(input.header, groups);
  Bytes blank;
  append_header(input.header, groups, blank);
  std::ranges::copy(blank, to);
  const HeaderBytes header{to, static_cast<uint32_t>(blank.size()),
                           static_cast<uint32_t>(groups.size())};
  uint32_t length = header.size;
  for (uint32_t i = 0; i < header.groups; ++i) {
    uint8_t* const stored = to + length;
    auto [bytes, repeats] = code(groups[i], stored);
    if (repeats)
      bytes = try_on_host(groups[i], input.rows_of(groups[i]), input.chain.effort, {stored, bytes});
    header.put_group(i, bytes, crc32c({stored, bytes}));
    length += bytes;
  }
  header.put_length(length);
  header.put_checksum(crc32c({to, header.checked()}));
  return length;
}

Bytes with_host_stages(const FrameInput& input, ByteView frame, std::span<const bool> repeats) {
  if (std::ranges::find(repeats, true) == repeats.end()) return {frame.begin(), frame.end()};
  const Result<FrameView> view = parse_frame(frame);
  HARTLEY_CHECK(view.ok() && view->groups.size() == repeats.size());
  Bytes shorter(frame.size());
  size_t next = 0;
  shorter.resize(write_frame(input, shorter.data(), [&](const GroupShape&, uint8_t* to) {
    const ByteView stored = view->groups[next].bytes;
    std::ranges::copy(stored, to);
    return EncodedGroup{static_cast<uint32_t>(stored.size()), repeats[next++]};
  }));
  return shorter;
}

Result<size_t> frame_length(ByteView prefix) {
  if (prefix.size() < kFramePrefixBytes) return error(Code::kDamaged, "the frame is cut short");
  if (!std::ranges::equal(prefix.first(kFrameMarker.size()), kFrameMarker)) {
    return error(Code::kDamaged, "the frame's marker is missing");
  }
  const size_t length = load<uint32_t>(&prefix[HeaderBytes::kLengthAt]);
  const size_t header_bytes = load<uint32_t>(&prefix[HeaderBytes::kHeaderLengthAt]);
  if (header_bytes < kFramePrefixBytes + kChecksumBytes || header_bytes > length ||
      length > kMostFrameBytes) {
    return malformed("a length out of range");
  }
  return length;
}

Status verify_header(ByteView start) {
  const size_t checked = load<uint32_t>(&start[HeaderBytes::kHeaderLengthAt]) - kChecksumBytes;
  if (start.size() < checked + kChecksumBytes ||
      crc32c(start.first(checked)) == load<uint32_t>(&start[checked]))
    return {};
  return error(Code::kDamaged, "the frame's header fails its checksum");
}

Result<FrameView> parse_frame(ByteView frame) {
  FrameView view;
  HARTLEY_TRY(parse_frame(frame, frame, view));
  return view;
}

Status parse_frame(ByteView start, ByteView frame, FrameView& view) {
  HARTLEY_ASSIGN(const size_t length, frame_length(start));
  HARTLEY_TRY(verify_header(start));
  if (frame.size() != length) {
    return error(Code::kDamaged, "the frame has {} bytes where its header says {}", frame.size(),
                 length);
  }
  const size_t checked = load<uint32_t>(&start[HeaderBytes::kHeaderLengthAt]) - kChecksumBytes;
  if (const uint8_t version = start[kFrameMarker.size()]; version != kFrameVersion) {
    return error(Code::kUnsupported, "frame version {} is unknown to this version; upgrade hartley",
                 version);
  }

  view.groups.clear();
  FrameHeader& header = view.header = {};
  ByteReader reader(start.subspan(kFramePrefixBytes, checked - kFramePrefixBytes));
  HARTLEY_TRY(parse_shape(reader, header));
  ByteView directory;
  for (std::bitset<kFirstOptionalTag + 1> seen; reader.more();) {
    const uint64_t tag = reader.varint();
    const ByteView body = reader.sized();
    if (tag < seen.size() && seen[tag]) return malformed("a section twice");
    if (tag < seen.size()) seen.set(tag);
    if (tag == kDirectory) {
      directory = body;
    } else if (tag == kTimestamps) {
      if (!body.empty()) return malformed("a wrong section for timestamps");
      header.timestamped = true;
    } else if (tag == kTimeRange) {
      if (body.size() != 16) return malformed("a wrong time range");
      header.times = {load<int64_t>(body.data()), load<int64_t>(body.data() + 8)};
    } else if (tag == kLoss) {
      HARTLEY_TRY(parse_loss(body, header));
    } else if (tag == kBands) {
      HARTLEY_TRY(parse_bands(body, header));
    } else {
      HARTLEY_TRY(parse_mark_section(tag, body, header.first, header.end(), header.marks,
                                     header.bookmark, kMostFrameMarks));
    }
  }
  if (!reader.ok()) return malformed("a section that is cut short");
  if (header.raw_bytes() > kMostFrameBytes) {
    return error(Code::kLimit, "the frame claims {} of rows; the limit is {}",
                 format_size(header.raw_bytes()), format_size(kMostFrameBytes));
  }
  return parse_directory(directory, frame.subspan(checked + kChecksumBytes), view);
}

Status StoredGroup::verify() const {
  return crc32c(bytes) == checksum ? Status() : failed_checksum(shape);
}

bool StoredGroup::serves(std::span<const uint32_t> channels) const {
  return shape.times || channels.empty() || std::ranges::any_of(channels, [&](uint32_t channel) {
           return channel - shape.first_channel < shape.channels;
         });
}

Status FrameView::verify_checksums() const {
  for (const StoredGroup& group : groups) HARTLEY_TRY(group.verify());
  return {};
}

RowBlock FrameView::empty_block() const {
  return {header.first, header.rows, Bytes(header.sample_bytes()),
          std::vector<int64_t>(header.timestamped ? header.rows : 0), header.marks};
}

uint8_t* rows_of(RowBlock& block, const GroupShape& shape) {
  return shape.times ? reinterpret_cast<uint8_t*>(block.times.data()) : block.samples.data();
}

}  // namespace hartley
