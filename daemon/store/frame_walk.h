#pragma once

#include <deque>

#include "daemon/store/store.h"
#include "hartley/stream.h"

namespace hartley {

// Goes through one stream's stored frames in order, and names the holes between them. It blocks.
class FrameWalk {
 public:
  // A frame that has been checked against its checksums, or else rows that cannot be read, or else,
  // with neither, rows whose times are not wanted.
  struct Step {
    RowOffset end;
    SharedBytes frame;
    FrameEntry entry;
    std::optional<Gap> gap;
  };

  // With `channels`, frames are whole only as far as those go.
  FrameWalk(Store& store, StreamId id, std::vector<uint32_t> channels = {})
      : store_(store), id_(id), channels_(std::move(channels)) {}

  // The step that holds row `from`, which lies before `framed`, the end of the stream's frames.
  Result<Step> at(RowOffset from, RowOffset framed, TimeRange wanted = TimeRange::all());

 private:
  RowOffset skip(RowOffset from, RowOffset framed, TimeRange wanted);
  std::optional<Step> absent_at(RowOffset from, TimeRange wanted) const;

  Store& store_;
  const StreamId id_;
  std::vector<uint32_t> channels_;
  RowOffset next_skip_;  // The store is asked for a longer step about once for each listing.
  std::deque<FrameEntry> entries_;
};

}  // namespace hartley
