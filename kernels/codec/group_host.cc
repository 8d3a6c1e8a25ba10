#include "kernels/codec/group_host.h"

#include <zstd.h>

#include <algorithm>

#include "kernels/codec/byte_stages.h"
#include "kernels/codec/codec.h"
#include "kernels/core/error.h"

namespace hartley {

Bytes values_of(const GroupShape& shape, const SpanList& rows) {
  const size_t row_bytes = size_t{shape.row_channels} * shape.width();
  const SpanList own = rows.slice(shape.first_row * row_bytes, shape.rows * row_bytes);
  Bytes values(shape.raw_bytes());
  for (uint32_t c = 0; c < shape.channels; ++c) {
    own.gather_channel(shape.width(), shape.row_channels, shape.first_channel + c,
                       &values[size_t{c} * shape.rows * shape.width()]);
  }
  return values;
}

uint32_t try_on_host(const GroupShape& shape, const SpanList& rows, Effort effort,
                     std::span<uint8_t> stored) {
  const auto consider = [&](ByteView other) {
    if (other.size() >= stored.size()) return;
    std::ranges::copy(other, stored.begin());
    stored = stored.first(other.size());
  };
  Bytes values = values_of(shape, rows);
  Bytes packed(1 + ZSTD_compressBound(values.size()), static_cast<uint8_t>(Stage::kZstd));
  const size_t size = ZSTD_compress(&packed[1], packed.size() - 1, values.data(), values.size(),
                                    effort == Effort::kMax ? 19 : 6);
  if (ZSTD_isError(size) == 0) consider(ByteView(packed).first(1 + size));
  if (Scratch scratch; effort == Effort::kMax) {
    values.insert(values.begin(), static_cast<uint8_t>(Stage::kRaw));
    consider(encode_text(values, {Stage::kRans, true, true, true}, scratch));
  }
  return stored.size();
}

DecodedGroup decode_with_zstd(const GroupShape& shape, ByteView stored, uint8_t* values) {
  return {ZSTD_findFrameCompressedSize(stored.data() + 1, stored.size() - 1) == stored.size() - 1 &&
          ZSTD_decompress(values, shape.raw_bytes(), stored.data() + 1, stored.size() - 1) ==
              shape.raw_bytes()};
}

Status failed_checksum(const GroupShape& shape) {
  if (shape.times) return error(Code::kDamaged, "the timestamps fail their checksum");
  return error(Code::kDamaged, "the group at channel {} fails its checksum", shape.first_channel);
}

Status status_of(const DecodedGroup& outcome, const GroupShape& shape) {
  if (outcome.is_sound) return {};
  if (name_of(static_cast<Stage>(outcome.refused)).empty()) return unknown_stage(outcome.refused);
  if (shape.times) return error(Code::kDamaged, "the timestamps do not decode");
  return error(Code::kDamaged, "the group at channel {} does not decode", shape.first_channel);
}

}  // namespace hartley
