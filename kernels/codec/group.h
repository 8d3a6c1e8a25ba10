// A group is some rows of some adjacent channels of a frame, or of its timestamps: the unit that
// has its own stages and checksum. Its values are its channels one after another.
#pragma once

#include "kernels/codec/stage.h"

namespace hartley {

constexpr uint32_t kMostGroupValues = 1U << 18;
// Of one that holds its values as they are, or as bytes that are sorted or packed.
constexpr uint32_t kMostLongGroupValues = 1U << 20;

// Where a group's values lie among a frame's interleaved rows.
struct GroupShape {
  SampleType type = SampleType::kU8;
  bool times = false;  // The group is of the frame's timestamps.
  uint32_t first_row = 0;
  uint32_t rows = 0;
  uint32_t row_channels = 1;  // Channels in a whole row.
  uint32_t first_channel = 0;
  uint32_t channels = 1;

  HARTLEY_HD uint32_t width() const { return width_of(type); }
  HARTLEY_HD uint32_t values() const { return rows * channels; }
  HARTLEY_HD uint32_t raw_bytes() const { return values() * width(); }
  // The most that it takes in a frame: a stage's id and its values.
  HARTLEY_HD uint32_t most_bytes() const { return 1 + raw_bytes(); }
  // The most that it takes on its way to the stages for bytes.
  HARTLEY_HD uint32_t most_plain_bytes() const {
    return values() > kMostGroupValues ? most_bytes() : raw_bytes() + 4 * values() + 1024;
  }
};

struct EncodedGroup {
  uint32_t bytes = 0;
  bool repeats = false;  // Its values repeat enough for zstd and `bwt` to be worth a try.
};

struct DecodedGroup {
  bool is_sound = true;
  uint8_t refused = 0;  // The stage that stood where it cannot, if that was the fault.
};

}  // namespace hartley
