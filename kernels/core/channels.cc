#include "kernels/core/channels.h"

#include <algorithm>

#include "kernels/core/sample.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/core/channels.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace hartley::HWY_NAMESPACE {
namespace {

template <bool kSplits, typename Word>
HWY_INLINE void move(const uint8_t* from, uint8_t* to, size_t in_rows, size_t in_channels) {
  store(load<Word>(from + (kSplits ? in_rows : in_channels) * sizeof(Word)),
        to + (kSplits ? in_channels : in_rows) * sizeof(Word));
}

// The compiler vectorises it, since it knows the channels.
template <bool kSplits, typename Word, size_t kChannels>
HWY_NOINLINE void move_few(const uint8_t* HWY_RESTRICT from, uint8_t* HWY_RESTRICT to, size_t pitch,
                           size_t rows) {
#ifndef __clang__
#pragma GCC ivdep
#endif
  for (size_t row = 0; row < rows; ++row) {
    for (size_t c = 0; c < kChannels; ++c)
      move<kSplits, Word>(from, to, row * kChannels + c, c * pitch + row);
  }
}

// A cache line of each channel at a time.
template <bool kSplits, typename Word>
HWY_NOINLINE void move_many(const uint8_t* from, uint8_t* to, ChannelShape shape, size_t rows) {
  constexpr size_t kBlock = 64 / sizeof(Word);
  const size_t channels = shape.channels;
  size_t row = 0;
  for (; row + kBlock <= rows; row += kBlock) {
    for (size_t c = 0; c < channels; ++c) {
#pragma GCC unroll 8
      for (size_t k = 0; k < kBlock; ++k)
        move<kSplits, Word>(from, to, (row + k) * channels + c, c * shape.rows + row + k);
    }
  }
  for (; row < rows; ++row) {
    for (size_t c = 0; c < channels; ++c)
      move<kSplits, Word>(from, to, row * channels + c, c * shape.rows + row);
  }
}

// Moves the first `rows` of the shape's.
template <bool kSplits>
void move_rows(const uint8_t* from, uint8_t* to, ChannelShape shape, size_t rows) {
  with_width(shape.width, [&]<typename Word>(Word) {
    if (shape.channels == 2) return move_few<kSplits, Word, 2>(from, to, shape.rows, rows);
    if (shape.channels == 3) return move_few<kSplits, Word, 3>(from, to, shape.rows, rows);
    if (shape.channels == 4) return move_few<kSplits, Word, 4>(from, to, shape.rows, rows);
    move_many<kSplits, Word>(from, to, shape, rows);
  });
}

void split_rows(const uint8_t* from, uint8_t* to, ChannelShape shape, size_t rows) {
  move_rows<true>(from, to, shape, rows);
}
void join_rows(const uint8_t* from, uint8_t* to, ChannelShape shape) {
  move_rows<false>(from, to, shape, shape.rows);
}

}  // namespace
}  // namespace hartley::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace hartley {

HWY_EXPORT(split_rows);
HWY_EXPORT(join_rows);

void split_channels(const SpanList& rows, ChannelShape shape, uint8_t* channels) {
  const size_t row_bytes = size_t{shape.channels} * shape.width;
  size_t done = 0;  // Samples.
  for (ByteView span : rows.spans()) {
    while (!span.empty()) {
      const size_t channel = done % shape.channels;
      uint8_t* const to = channels + (channel * shape.rows + done / shape.channels) * shape.width;
      const size_t whole = channel == 0 ? span.size() / row_bytes : 0;
      if (whole > 0) {
        HWY_DYNAMIC_DISPATCH(split_rows)(span.data(), to, shape, whole);
      } else {
        std::memcpy(to, span.data(), shape.width);
      }
      const size_t samples = std::max<size_t>(whole * shape.channels, 1);
      span = span.subspan(samples * shape.width);
      done += samples;
    }
  }
}

void join_channels(const uint8_t* channels, ChannelShape shape, uint8_t* rows) {
  HWY_DYNAMIC_DISPATCH(join_rows)(channels, rows, shape);
}

}  // namespace hartley
#endif
