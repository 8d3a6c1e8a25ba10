// What the host does for a group whichever device codes it: moving its values, and `zstd`.
#pragma once

#include "kernels/codec/group.h"
#include "kernels/core/span_list.h"

namespace hartley {

// Copies the group's values out of a frame's rows.
void gather_group(const GroupShape& shape, const SpanList& rows, uint8_t* values);
void scatter_group(const GroupShape& shape, const uint8_t* values, uint8_t* rows);

// The group as the zstd stage stores it; empty unless that takes fewer bytes than `to_beat`.
Bytes encode_with_zstd(const GroupShape& shape, const SpanList& rows, Effort effort,
                       size_t to_beat);
inline bool is_zstd(ByteView stored) {
  return !stored.empty() && stored[0] == static_cast<uint8_t>(Stage::kZstd);
}
DecodedGroup decode_with_zstd(const GroupShape& shape, ByteView stored, uint8_t* values);

Status status_of(const DecodedGroup& outcome, const GroupShape& shape);

}  // namespace hartley
