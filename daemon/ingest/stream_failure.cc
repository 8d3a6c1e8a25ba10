// A stream whose store has failed. Its accepted rows stay in the ring, and it writes them again
// until that works.
#include <algorithm>

#include "daemon/ingest/stream.h"

namespace hartley {
namespace {

constexpr Duration kFirstPause = std::chrono::milliseconds(50);
constexpr Duration kLongestPause = std::chrono::seconds(2);

}  // namespace

void Stream::fail(const Status& cause) {
  // What fails behind the first failure is only its echo.
  if (!is_working()) return;
  const bool is_news = !std::exchange(is_retrying_, false);
  retry_pause_ = is_news ? kFirstPause : std::min(2 * retry_pause_, kLongestPause);
  retry_at_ = draining_ && !is_news ? Instant::max() : Instant::clock::now() + retry_pause_;
  failure_ =
      error(cause.code(), "the store failed at row {}: {}; ingest resumes once that is put right",
            durable_, cause.message());
  if (!is_news) return;
  log::error("{}", named(failure_).message());
  if (links_.empty()) services_.metrics.count_error(cause.code());
  close_links(failure_);
  result_watchers_.poke(id_);
}

void Stream::retry_if_due(Instant now) {
  if (now < retry_at_) return pump_again_by(retry_at_);
  // Each of these pumps when it comes back.
  if (saves_ > 0 || frames_storing_ > 0 || results_.is_saving()) return;
  if (awake_ && (awake_->journaling || awake_->pipeline->jobs_out() > 0)) return;
  is_retrying_ = true;
  if (is_unsaved_) save_locked(nullptr);
  if (!awake_) return;
  awake_->pipeline->rewind(extent_.end);
  spare_earlier_rows();
  awake_->pipeline->flush();
}

void Stream::note_recovery() {
  if (saves_ > 0 || extent_.end < accepted_ || results_.is_saving()) return;
  if (awake_ && awake_->replay) return;
  is_retrying_ = false;
  failure_ = {};
  log::info("stream '{}': the store works again, with the rows up to {}", name(), accepted_);
}

}  // namespace hartley
