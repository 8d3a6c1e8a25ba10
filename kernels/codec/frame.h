// A frame is an independently decodable, checksummed block of rows. docs/format.md has the layout.
#pragma once

#include <array>
#include <functional>
#include <optional>

#include "kernels/codec/group_host.h"
#include "kernels/core/bytes.h"
#include "kernels/core/clock.h"

namespace hartley {

constexpr std::array<uint8_t, 4> kFrameMarker = {0xF8, 'H', 'T', 'F'};
constexpr uint8_t kFrameVersion = 1;
// The marker, the version, and the lengths of the frame and of its header.
constexpr size_t kFramePrefixBytes = 13;
// What encoders put in a frame, timestamps included.
constexpr size_t kFrameBytes = size_t{1} << 20;
// Decoders refuse a frame that is, or decodes to, more than this.
constexpr size_t kMostFrameBytes = size_t{64} << 20;

// The rows in a full frame.
uint32_t rows_per_frame(const Description& description);

struct FrameHeader {
  SampleType type = SampleType::kU8;
  uint32_t channels = 1;
  RowOffset first;
  uint32_t rows = 0;
  bool timestamped = false;
  TimeRange times;  // Empty with no clock.
  Marks marks;
  std::optional<Bookmark> bookmark;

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

  const SpanList& rows_of(const GroupShape& shape) const { return shape.times ? times : samples; }
};

// Describes rows that start at `first`. `marks` are those of these rows, as slice() gives them.
FrameInput frame_input(const Description& description, Chain chain, RowOffset first,
                       SpanList samples, SpanList times, Marks marks);
FrameInput frame_input(const Description& description, Chain chain, const RowBlock& block);

// The groups that encoders cut a frame into.
std::vector<GroupShape> plan_groups(const FrameHeader& header);

struct CodedGroup {
  const uint8_t* bytes;
  EncodedGroup outcome;
};

// Writes a frame whose groups `code` gives one at a time, in the order of plan_groups(). Both
// devices end here, so their bytes can differ only where their groups do.
Bytes write_frame(const FrameInput& input,
                  const std::function<CodedGroup(const GroupShape&)>& code);

struct StoredGroup {
  GroupShape shape;
  ByteView bytes;
  uint32_t checksum = 0;

  // Checks the group against its checksum.
  Status verify() const;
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
Result<FrameView> parse_frame(ByteView frame);

// Where a decoder writes the rows that hold this group.
uint8_t* rows_of(RowBlock& block, const GroupShape& shape);

// Marks and a bookmark as sections, relative to `first`. Journal records use them too.
void write_marks(ByteWriter& writer, RowOffset first, const Marks& marks,
                 const std::optional<Bookmark>& bookmark);
// Reads the section if it is one of those. An unknown section that may not be skipped fails.
Status parse_mark_section(uint64_t tag, ByteView body, RowOffset first, RowOffset end, Marks& marks,
                          std::optional<Bookmark>& bookmark);

}  // namespace hartley
