// Interleaved rows to channels and back, on the CPU.
#pragma once

#include "kernels/core/span_list.h"

namespace hartley {

// Channels that lie one after another, with no gaps.
struct ChannelShape {
  uint32_t width;
  uint32_t channels;
  size_t rows;
};

// No sample may straddle two spans, though a row may.
void split_channels(const SpanList& rows, ChannelShape shape, uint8_t* channels);
void join_channels(const uint8_t* channels, ChannelShape shape, uint8_t* rows);

}  // namespace hartley
