#pragma once

#include "daemon/store/data_folder.h"

namespace hartley {

struct SegmentEvidence {
  Extent extent;                     // That the index or the ledger knows of.
  std::optional<FrameEntry> placed;  // A frame whose place in its segment can be trusted.
  // Whether rows behind a frame that starts here had been acknowledged, and it has the only copy.
  std::function<bool(RowOffset)> was_durable;
};

// Finds the stream's frames behind those that are known, cuts a torn end, syncs what is left, and
// sets where the stream's segments end.
Result<std::vector<IndexedFrame>> recover_segments(DataFolder& folder, const StreamRecord& record,
                                                   const SegmentEvidence& evidence);

}  // namespace hartley
