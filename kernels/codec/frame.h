// A frame is an independently decodable, checksummed block of rows. docs/format.md has the layout.
#pragma once

#include <array>
#include <functional>
#include <optional>

#include "kernels/codec/codec.h"
#include "kernels/codec/group_host.h"
#include "kernels/core/bytes.h"
#include "kernels/core/clock.h"

namespace hartley {

constexpr std::array<uint8_t, 4> kFrameMarker = {0xF8, 'H', 'T', 'F'};
constexpr uint8_t kFrameVersion = 1;
// The marker, the version, and the lengths of the frame and of its header.
constexpr size_t kFramePrefixBytes = 13;
// What streams and files put in a frame, timestamps included.
constexpr size_t kFrameBytes = size_t{1} << 20;
// Decoders refuse a frame that is, or decodes to, more than this.
constexpr size_t kMostFrameBytes = size_t{64} << 20;

// The most rows in a frame.
uint32_t rows_per_frame(const Description& description);
// Where a full frame from `first` ends: with an image, or failing that a line, if there are such.
RowOffset end_of_frame(const Description& description, const Chain& chain, RowOffset first);

struct FrameHeader {
  SampleType type = SampleType::kU8;
  uint32_t channels = 1;
  RowOffset first;
  uint32_t rows = 0;
  bool timestamped = false;
  TimeRange times;  // Empty with no clock.
  Marks marks;
  std::optional<Bookmark> bookmark;
  Loss loss;
  uint32_t band_rows = 0;  // 0 for the usual.

  RowOffset end() const { return first + rows; }
  size_t sample_bytes() const { return size_t{rows} * channels * width_of(type); }
  size_t time_bytes() const { return timestamped ? size_t{rows} * sizeof(int64_t) : 0; }
  size_t raw_bytes() const { return sample_bytes() + time_bytes(); }
};

// The rows that an encoder is given, in host memory.
struct FrameInput {
  FrameHeader header;
  Chain chain;
  SpanList samples;
  SpanList times;

  // Sets the chain, and what the header says of it. `image` is the stream's.
  void use(const Chain& given, ImageShape image = {});
  const SpanList& rows_of(const GroupShape& shape) const { return shape.times ? times : samples; }
};

// Describes rows that start at `first`. `marks` are those of these rows, as slice() gives them.
FrameInput frame_input(const Description& description, const Chain& chain, RowOffset first,
                       SpanList samples, SpanList times, Marks marks);
FrameInput frame_input(const Description& description, const Chain& chain, const RowBlock& block);

// What a team is given for one of a frame's groups. `bounds` are the chain's, where it can read
// them.
Recipe recipe_for(const Chain& chain, const GroupShape& shape, const double* bounds);

// Replaces `groups` with those that encoders cut a frame into.
void plan_groups(const FrameHeader& header, std::vector<GroupShape>& groups);
// Appends a header that lacks only what HeaderBytes puts in.
void append_header(const FrameHeader& header, std::span<const GroupShape> groups, Bytes& out);
// The most that an encoder makes of it.
size_t most_frame_bytes(const FrameHeader& header);

// Writes a frame whose groups code(shape, to) writes one at a time, and calls try_on_host() for
// those that repeat. `to` has room for most_frame_bytes(). Returns the frame's length.
size_t write_frame(const FrameInput& input, uint8_t* to,
                   const std::function<EncodedGroup(const GroupShape&, uint8_t*)>& code);
// The frame again, with try_on_host() for the groups that `repeats` flags.
Bytes with_host_stages(const FrameInput& input, ByteView frame, std::span<const bool> repeats);

struct StoredGroup {
  GroupShape shape;
  ByteView bytes;
  uint32_t checksum = 0;

  // Checks the group against its checksum.
  Status verify() const;
  // Whether decoding these channels takes it. None stands for all.
  bool serves(std::span<const uint32_t> channels) const;
};

// A frame whose header has been checked. It points into the bytes that were parsed.
struct FrameView {
  FrameHeader header;
  std::vector<StoredGroup> groups;

  Status verify_checksums() const;
  // A block of the right size with the frame's marks, for a decoder to fill.
  RowBlock empty_block() const;
};

// The frame's length, from its first kFramePrefixBytes.
Result<size_t> frame_length(ByteView prefix);
// Checks the header against its checksum, if `start` holds all of it. frame_length() has passed.
Status verify_header(ByteView start);
Result<FrameView> parse_frame(ByteView frame);
// For a frame that may lie where the host cannot read it. `start` is a copy of its header, or of
// all of a frame that is shorter than its header says.
Status parse_frame(ByteView start, ByteView frame, FrameView& view);

// Where a decoder writes the rows that hold this group.
uint8_t* rows_of(RowBlock& block, const GroupShape& shape);

}  // namespace hartley
