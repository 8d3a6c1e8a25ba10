#include "daemon/store/frame_walk.h"

#include "kernels/core/error.h"

namespace hartley {

Result<FrameWalk::Step> FrameWalk::at(RowOffset from, RowOffset framed, TimeRange wanted) {
  constexpr size_t kPage = 128;
  while (!entries_.empty() && entries_.front().end <= from) entries_.pop_front();
  if (entries_.empty()) {
    HARTLEY_ASSIGN(const auto page, store_.list_frames(id_, from, kPage));
    entries_.assign(page.begin(), page.end());
  }
  if (entries_.empty() || entries_.front().first > from) {
    const RowOffset end = entries_.empty() ? framed : entries_.front().first;
    return Step{
        .end = end,
        .gap = Gap{from, end,
                   store_.is_durable() ? error(Code::kDamaged, "the store has lost them to damage")
                                       : error(Code::kNotFound, "they have expired")}};
  }
  Step step{.end = entries_.front().end, .entry = entries_.front()};
  if (wanted != TimeRange::all() && !wanted.overlaps(step.entry.times)) return step;
  Result<SharedBytes> frame = store_.read_frame(id_, step.entry);
  if (frame.ok()) {
    step.frame = *std::move(frame);
  } else {
    step.gap = {from, step.end, frame.status()};
  }
  return step;
}

}  // namespace hartley
