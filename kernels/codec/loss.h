// Working with rows that were stored with loss: which they are, and how far off they may be.
#pragma once

#include "hartley/stream.h"
#include "kernels/codec/frame_cpu.h"
#include "kernels/core/span_list.h"

namespace hartley {

// Of each channel's finite samples. A double would not hold them all.
std::vector<long double> channel_ranges(SampleType type, size_t channels, ByteView rows);

// As in RowBlock. `decoded` has all the frame's rows, since a relative bound follows their range,
// and only the `chosen` channels if there are any.
std::vector<double> error_bounds_of(const FrameHeader& header, ByteView decoded,
                                    std::span<const uint32_t> chosen = {});

// decode_frame(), with the rows' error bounds.
Result<RowBlock> decode_with_bounds(ByteView frame, Scratch& scratch,
                                    std::span<const uint32_t> chosen = {});

// How far decoded samples may be from those that the encoder was given.
struct Tolerance {
  SampleType type = SampleType::kU8;
  std::span<const double> bounds;  // With none, every bit must match.

  // Where in `given` the first sample lies that cannot have become that of `decoded`, or else its
  // size. Both hold the same whole rows.
  size_t mismatch(const SpanList& given, const SpanList& decoded) const;
};

// The first of a stream's ranges that has any of the rows [first, end), or null.
const LossyRange* find_lossy(std::span<const LossyRange> ranges, RowOffset first, RowOffset end);

}  // namespace hartley
