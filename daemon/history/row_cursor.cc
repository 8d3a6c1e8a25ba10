#include "daemon/history/row_cursor.h"

#include "formats/description.h"
#include "kernels/codec/loss.h"

namespace hartley {
namespace {

// A GPU pays only for many frames at a time.
constexpr size_t kMostAheadForGpu = 32;
constexpr size_t kMostAhead = 8;
// A smaller frame is decoded sooner than a lane wakes.
constexpr uint64_t kLeastLaneBytes = uint64_t{64} << 10;

void take_rows(RowCursor::Piece& piece, RowOffset from, Result<RowBlock> rows) {
  piece.frame.reset();
  if (rows.ok()) {
    piece.rows = *std::move(rows);
  } else {
    piece.gap = {from, piece.end, rows.status()};
  }
}

}  // namespace

Result<RowCursor::Piece> RowCursor::at(RowOffset from, RowOffset end, TimeRange wanted) {
  Piece piece{{}, stream_.unframed_rows(from, end)};
  piece.end = piece.rows.end();
  if (piece.rows.rows > 0) {
    if (!channels_.empty()) select_channels(piece.rows, stream_.description(), channels_);
    return piece;
  }
  const Stream::Standing standing = stream_.standing();
  HARTLEY_TRY(standing.ended);
  HARTLEY_ASSIGN(static_cast<FrameWalk::Step&>(piece), walk_.at(from, standing.framed, wanted));
  // A stream that was deleted meanwhile has not been damaged.
  if (piece.gap) HARTLEY_TRY(stream_.standing().ended);
  return piece;
}

void RowCursor::decode(Piece& piece, RowOffset from) {
  if (piece.frame) take_rows(piece, from, decode_with_bounds(*piece.frame, scratch_, channels_));
}

Result<RowCursor::Piece> RowCursor::read_on(RowOffset from, RowOffset end, TimeRange wanted) {
  // What fails ahead is tried again in its turn.
  std::ignore = look_ahead(ahead_.empty() ? from : ahead_.back().piece.end, end, wanted);
  if (ahead_.empty()) {
    HARTLEY_ASSIGN(Piece piece, at(from, end, wanted));
    ahead_.push_back({std::move(piece)});
  }
  Ahead next = std::move(ahead_.front());
  ahead_.pop_front();
  if (next.job || next.piece.frame) ++frames_read_;
  if (next.job) {
    next.done.wait();
    Job& job = *next.job;
    if (job.status.ok()) {
      job.decoded.error_bounds =
          error_bounds_of(parse_frame(job.encoded)->header, job.decoded.samples, channels_);
    }
    take_rows(next.piece, from,
              job.status.ok() ? Result<RowBlock>(std::move(job.decoded)) : job.status);
  }
  decode(next.piece, from);
  return std::move(next.piece);
}

Status RowCursor::look_ahead(RowOffset from, RowOffset end, TimeRange wanted) {
  Engine& engine = services_.engine;
  const size_t most = engine.gpu_state() == GpuState::kReady
                          ? kMostAheadForGpu
                          : std::min(engine.lanes() + 1, kMostAhead);
  end = std::min(end, stream_.standing().framed);
  while (from < end && ahead_.size() < std::min(frames_read_, most) &&
         !services_.read_ahead.is_spent()) {
    HARTLEY_ASSIGN(Piece piece, at(from, end, wanted));
    from = piece.end;
    Ahead& next = ahead_.emplace_back(Ahead{std::move(piece)});
    const FrameEntry& entry = next.piece.entry;
    if (!next.piece.frame || entry.raw_bytes < kLeastLaneBytes) continue;
    next.held = services_.read_ahead.hold(entry.bytes + entry.raw_bytes);
    next.job = Job::decoding(*std::exchange(next.piece.frame, nullptr), entry.raw_bytes);
    next.job->channels = channels_;
    const auto done = std::make_shared<std::promise<void>>();
    next.done = done->get_future();
    next.job->on_done = [done] { done->set_value(); };
    engine.submit(next.job);
  }
  return {};
}

}  // namespace hartley
