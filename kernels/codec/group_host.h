// What the host does for a group whichever device codes it: trying stages for values that repeat,
// and naming its faults.
#pragma once

#include "kernels/codec/group.h"
#include "kernels/core/span_list.h"

namespace hartley {

// A copy of the group's values, from a frame's rows.
Bytes values_of(const GroupShape& shape, const SpanList& rows);

// Replaces the stored group with what zstd or, for `max`, a block sort makes of it, if that is
// shorter. Returns its length.
uint32_t try_on_host(const GroupShape& shape, const SpanList& rows, Effort effort,
                     std::span<uint8_t> stored);
inline bool is_zstd(ByteView stored) {
  return !stored.empty() && stored[0] == static_cast<uint8_t>(Stage::kZstd);
}
DecodedGroup decode_with_zstd(const GroupShape& shape, ByteView stored, uint8_t* values);

Status failed_checksum(const GroupShape& shape);
Status status_of(const DecodedGroup& outcome, const GroupShape& shape);

}  // namespace hartley
