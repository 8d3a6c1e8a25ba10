// Working with rows that were stored with loss: which they are, and how far off they may be.
#pragma once

#include "hartley/stream.h"
#include "kernels/codec/codec.h"
#include "kernels/core/span_list.h"

namespace hartley {

// How far one frame's decoded samples may be from those that its encoder was given.
class Tolerance {
 public:
  // Every bit must match.
  Tolerance() = default;
  // `decoded` has all the frame's rows, since a relative bound follows their range.
  Tolerance(const Loss& loss, SampleType type, uint32_t channels, ByteView decoded);

  // Where in `given` the first sample lies that cannot have become that of `decoded`, or else its
  // size. Both hold the same whole rows, which are some of the frame's.
  size_t mismatch(const SpanList& given, const SpanList& decoded) const;

 private:
  SampleType type_ = SampleType::kU8;
  std::vector<long double>
      bounds_;  // By channel, in the samples' units. Empty if there is no loss.
};

// The reverse of Loss::text().
Result<Loss> parse_loss_text(std::string_view text);

// The first of a stream's ranges that has any of the rows [first, end), or null.
const LossyRange* find_lossy(std::span<const LossyRange> ranges, RowOffset first, RowOffset end);

// The loss of those rows, for these channels in this order. None stands for all.
Result<Loss> loss_within(std::span<const LossyRange> ranges, RowOffset first, RowOffset end,
                         std::span<const uint32_t> channels);

}  // namespace hartley
