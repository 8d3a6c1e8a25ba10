// The sections that frames and journal records share.
#pragma once

#include <optional>

#include "kernels/core/bytes.h"

namespace hartley {

// Of each kind. Encoders put no more rows than this in a frame that has marks.
constexpr size_t kMostFrameMarks = (size_t{1} << 20) + 1;

// Marks and a bookmark, relative to `first`.
void write_marks(ByteWriter& writer, RowOffset first, const Marks& marks,
                 const std::optional<Bookmark>& bookmark);
// Reads the section if it is one of those. An unknown section that may not be skipped fails.
Status parse_mark_section(uint64_t tag, ByteView body, RowOffset first, RowOffset end, Marks& marks,
                          std::optional<Bookmark>& bookmark, size_t most_marks = SIZE_MAX);

}  // namespace hartley
