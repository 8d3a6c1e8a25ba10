// A group is some adjacent channels of a frame, or its timestamps: the unit that has its own
// stages and checksum. Its values are its channels one after another, cut into tiles.
#pragma once

#include <span>
#include <vector>

#include "kernels/codec/codec.h"
#include "kernels/codec/rans.h"
#include "kernels/core/span_list.h"

namespace hartley {

// Where a group's values lie among interleaved rows.
struct GroupShape {
  SampleType type = SampleType::kU8;
  bool times = false;  // The group is the frame's timestamps.
  uint32_t rows = 0;
  uint32_t row_channels = 1;  // Channels in a whole row.
  uint32_t first_channel = 0;
  uint32_t channels = 1;

  HARTLEY_HD uint32_t width() const { return width_of(type); }
  HARTLEY_HD uint32_t values() const { return rows * channels; }
  HARTLEY_HD size_t raw_bytes() const { return size_t{values()} * width(); }
  // The place of value `index` among the rows' samples.
  HARTLEY_HD uint32_t sample_of(uint32_t index) const {
    if (channels == 1) return index * row_channels + first_channel;
    return index % rows * row_channels + first_channel + index / rows;
  }
};

// A group as the entropy coder leaves it and as a decoder takes it.
struct CodedGroup {
  Chain chain;
  uint32_t tile_bits = rans::kTileBits;
  uint32_t mantissa = 0;
  rans::Table table{};
  std::vector<ByteView> tiles;  // States, then words.
  ByteView raw;                 // For an empty chain, after parse_group(): the values.
};

// Copies the group's values out of `rows`, channel after channel.
void gather_group(const GroupShape& shape, const SpanList& rows, uint8_t* out);
// Puts the values of a raw group in their places among `rows`.
void scatter_group(const GroupShape& shape, ByteView values, uint8_t* rows);

// Appends the group in its stored form: `coded`, or the values in `rows` if that is no larger.
void write_group(const GroupShape& shape, const CodedGroup& coded, const SpanList& rows,
                 Bytes& out);

// Checks everything but the contents of the tiles.
Result<CodedGroup> parse_group(const GroupShape& shape, ByteView stored);

}  // namespace hartley
