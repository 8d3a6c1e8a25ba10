// A stream's waking, with the replay of stored rows, and its going to sleep.
#include <algorithm>

#include "daemon/ingest/stream.h"
#include "kernels/codec/frame_cpu.h"

namespace hartley {

RowOffset Stream::first_needed(const MeasureCursor& cursor) const {
  return extent_.last_break < cursor.seen ? cursor.next : cursor.resume_from();
}

Status Stream::wake() {
  // The last frame is always read, for its bookmark.
  RowOffset first(std::max<uint64_t>(extent_.end.value, 1) - 1);
  for (const MeasureCursor& cursor : cursors_) first = std::min(first, first_needed(cursor));
  awake_ = std::make_unique<Awake>();
  if (const auto bookmark = services_.store.usage(id_).bookmark) awake_->bookmarks.add(*bookmark);
  const Status started = start_pipeline(first);
  if (!started.ok()) {
    awake_.reset();
  } else if (first < accepted_) {
    awake_->replay = std::make_shared<Replay>(Replay{FrameWalk(services_.store, id_)});
  }
  return started;
}

Status Stream::start_pipeline(RowOffset first) {
  awake_->pipeline.reset();
  awake_->pipeline =
      std::make_unique<Pipeline>(services_.engine.pool(), description_, first, extent_.end);
  awake_->pipeline->set_chain(chain_);
  if (services_.store.is_durable()) awake_->pipeline->settle(extent_.end, RowOffset());
  spare_earlier_rows();
  return awake_->pipeline->set_measures(cursors_);
}

void Stream::replay() {
  Replay& replay = *awake_->replay;
  if (replay.reading || draining_) return;
  if (replay.hole) {
    if (awake_->pipeline->jobs_out() > 0 || awake_->pipeline->windows_due()) return;
    step_over(*replay.hole);
    if (const Status started = start_pipeline(replay.hole->end); !started.ok())
      return fail(started);
    replay.hole.reset();
  }
  Ring& ring = awake_->pipeline->ring();
  if (replay.rows.end() > ring.end()) {
    const RowOffset room = ring.reserve(std::min(replay.rows.end(), room_end()));
    if (room > ring.end()) {
      ring.write(RowSpans::of(replay.rows).slice(ring.end(), room));
      ring.add_marks(slice(replay.rows.marks, ring.end(), room));
      ring.extend_to(room);
      // The next pump frees what no window needs.
      pump_again_by(Instant());
    }
    if (room < replay.rows.end()) {
      // Rows from the journal leave the ring only in a frame.
      if (services_.engine.pool().is_short() && !frames_in_flight())
        awake_->pipeline->flush(awake_->pipeline->flushable());
      return pump_again_soon();
    }
  }
  if (ring.end() < extent_.end) return read_for_replay();
  if (tail_ && ring.end() < accepted_) {
    replay.rows = tail_->rows;
    if (tail_->bookmark) awake_->bookmarks.add(*tail_->bookmark);
    return pump_again_by(Instant());
  }
  if (std::exchange(tail_, nullptr)) begin_frame();
  if (is_retrying_) awake_->pipeline->flush();
  // The last frame has brought it too, unless that is damaged.
  if (extent_.last_anchor) ring.add_marks({{*extent_.last_anchor}});
  awake_->replay.reset();
  result_watchers_.poke(id_);
}

// Windows go on where they would have been, as far as the breaks are known.
void Stream::step_over(const Gap& hole) {
  awake_->has_stepped_over = true;
  const std::vector<MeasureCursor> reached = awake_->pipeline->measures();
  for (MeasureCursor& cursor : cursors_) {
    const auto own = std::ranges::find(reached, cursor.id, &MeasureCursor::id);
    if (own != reached.end()) cursor = *own;
    if (cursor.is_finished() || cursor.resume_from() >= hole.end) continue;
    const RowOffset first = cursor.next;
    if (extent_.last_break >= cursor.seen && extent_.last_break < hole.end)
      cursor.next = extent_.last_break;
    if (cursor.next < hole.end)
      cursor.next = cursor.next + round_up(hole.end - cursor.next, cursor.spec.hop);
    cursor.seen = std::max(cursor.seen, hole.end);
    // Rows expire only once their full windows have results, so those were lost afterwards.
    const bool is_lost =
        hole.cause.code() != Code::kNotFound || first + cursor.spec.window <= hole.end;
    services_.store.skip_windows(id_, cursor.id, {first, std::min(hole.end, cursor.stop), is_lost});
  }
}

void Stream::read_for_replay() {
  const std::shared_ptr<Replay> replay = awake_->replay;
  replay->reading = true;
  auto finish = event([this, replay](const Status& status, RowOffset end, RowBlock& rows,
                                     const FrameHeader& header) {
    replay->reading = false;
    replay->rows = std::move(rows);
    if (header.bookmark) awake_->bookmarks.add(*header.bookmark);
    if (header.loss.any()) awake_->lossy_end = header.end();
    if (status.ok()) return;
    if (status.code() != Code::kDamaged && status.code() != Code::kNotFound) return fail(status);
    if (status.code() == Code::kDamaged) {
      log::error("stream '{}': the rows before {} cannot be measured: {}", name(), end,
                 status.message());
    }
    replay->hole = {{}, std::min(end, extent_.end), status};
  });
  services_.readers.post(
      [replay, finish, from = awake_->pipeline->ring().end(), end = extent_.end]() mutable {
        FrameWalk::Step step{.end = end};
        RowBlock rows;
        FrameHeader header;
        const Status status = [&]() -> Status {
          HARTLEY_ASSIGN(step, replay->walk.at(from, end));
          if (step.gap) return step.gap->cause;
          Scratch scratch;
          HARTLEY_ASSIGN(rows, decode_frame(*step.frame, scratch));
          header = parse_frame(*step.frame)->header;
          if (step.end != end) header.bookmark.reset();
          return {};
        }();
        finish(status, step.end, rows, header);
      });
}

void Stream::sleep_if_idle() {
  // Without a store, the ring is the only place for the rows of a window that is not yet full.
  if (!awake_ || !links_.empty() || !services_.store.is_durable() || !failure_.ok()) return;
  if (awake_->replay || !is_stored() || awake_->pipeline->windows_due()) return;
  // Results tell a restart how far a measure has got, but not that breaks have moved it on.
  bool moved = false;
  for (const MeasureCursor& cursor : awake_->pipeline->measures()) {
    MeasureCursor& known = *std::ranges::find(cursors_, cursor.id, &MeasureCursor::id);
    moved = moved || cursor.seen != known.seen || awake_->has_stepped_over;
    known = cursor;
    record_.measures[cursor.id].next = cursor.next;
    record_.measures[cursor.id].seen = cursor.seen;
    record_.measures[cursor.id].stored = results_.stored_end(cursor.id);
  }
  std::erase_if(cursors_, [](const MeasureCursor& cursor) { return cursor.is_finished(); });
  if (moved) save_locked(nullptr);
  awake_.reset();
  behind_ = false;
}

}  // namespace hartley
