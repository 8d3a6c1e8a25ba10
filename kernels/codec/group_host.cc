#include "kernels/codec/group_host.h"

#include <zstd.h>

#include "kernels/core/error.h"

namespace hartley {

void gather_group(const GroupShape& shape, const SpanList& rows, uint8_t* values) {
  const size_t row_bytes = size_t{shape.row_channels} * shape.width();
  const SpanList own = rows.slice(shape.first_row * row_bytes, shape.rows * row_bytes);
  for (uint32_t c = 0; c < shape.channels; ++c) {
    own.gather_channel(shape.width(), shape.row_channels, shape.first_channel + c,
                       values + size_t{c} * shape.rows * shape.width());
  }
}

void scatter_group(const GroupShape& shape, const uint8_t* values, uint8_t* rows) {
  with_width(shape.width(), [&]<typename Word>(Word) {
    const size_t stride = shape.row_channels * sizeof(Word);
    const uint32_t count = shape.rows;
    const uint8_t* from = values;
    for (uint32_t c = 0; c < shape.channels; ++c) {
      uint8_t* to = rows + shape.sample_of(c, 0) * sizeof(Word);
#pragma GCC unroll 4
      for (uint32_t row = 0; row < count; ++row, from += sizeof(Word), to += stride)
        store(load<Word>(from), to);
    }
  });
}

Bytes encode_with_zstd(const GroupShape& shape, const SpanList& rows, Effort effort,
                       size_t to_beat) {
  Bytes values(shape.raw_bytes());
  gather_group(shape, rows, values.data());
  Bytes stored(1 + ZSTD_compressBound(values.size()));
  stored[0] = static_cast<uint8_t>(Stage::kZstd);
  const size_t size = ZSTD_compress(&stored[1], stored.size() - 1, values.data(), values.size(),
                                    effort == Effort::kMax ? 19 : 6);
  stored.resize(ZSTD_isError(size) == 0 && 1 + size < to_beat ? 1 + size : 0);
  return stored;
}

DecodedGroup decode_with_zstd(const GroupShape& shape, ByteView stored, uint8_t* values) {
  return {ZSTD_decompress(values, shape.raw_bytes(), stored.data() + 1, stored.size() - 1) ==
          shape.raw_bytes()};
}

Status status_of(const DecodedGroup& outcome, const GroupShape& shape) {
  if (outcome.is_sound) return {};
  if (name_of(static_cast<Stage>(outcome.refused)).empty()) return unknown_stage(outcome.refused);
  if (shape.times) return error(Code::kDamaged, "the timestamps do not decode");
  return error(Code::kDamaged, "the group at channel {} does not decode", shape.first_channel);
}

}  // namespace hartley
