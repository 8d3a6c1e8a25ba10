// A stream's side of its writer: opening, taking chunks, the limit, gaps and acks.
#include <algorithm>

#include "daemon/ingest/receipts.h"
#include "daemon/ingest/stream.h"
#include "formats/time_text.h"

namespace hartley {
namespace {

// How far a writer may run ahead of its longest window. The least lets a frame fill while another
// is out.
constexpr uint64_t kLeastLeadBytes = 2 * kFrameBytes;
constexpr uint64_t kMostLeadBytes = 32 * kFrameBytes;
// A frame ends early once it has this many marks.
constexpr ptrdiff_t kMostFrameMarks = 4096;
constexpr size_t kMostHeldMarks = size_t{1} << 20;
constexpr size_t kMostHeldBookmarks = 16384;
// How long missing rows are waited for: longer if they may be on another call, or behind a chunk
// that waits for memory.
constexpr std::chrono::seconds kGapWait{1};
constexpr std::chrono::seconds kLongGapWait{10};

void wake_for_news(Link& link) {
  if (!std::exchange(link.woken, true)) link.wake();
}

ptrdiff_t marks_from(const Marks& marks, RowOffset first) {
  return (marks.anchors.end() -
          std::ranges::lower_bound(marks.anchors, first, {}, &Anchor::offset)) +
         (marks.breaks.end() - std::ranges::lower_bound(marks.breaks, first));
}

}  // namespace

Status Stream::attach(const std::shared_ptr<Link>& link, const std::string& token) {
  const std::lock_guard lock(mutex_);
  HARTLEY_TRY(ended_);
  HARTLEY_TRY(named(failure_));
  if (token.empty()) {
    close_links(
        error(Code::kSuperseded, "another writer has taken the stream; this one must stop"));
    record_.writer_token = fmt::format("{:016x}{:016x}", random_number(), random_number());
    save_locked(nullptr);
  } else if (token != record_.writer_token) {
    return named(error(
        Code::kSuperseded,
        "another writer has taken the stream since this token was given; this one must stop"));
  }
  link->awaits_kept = accepted_;
  if (links_.empty()) ++services_.streams_with_writers;
  links_.push_back(link);
  pump();
  return {};
}

bool Stream::append(const std::shared_ptr<Link>& link, const Chunk& chunk) {
  const std::lock_guard lock(mutex_);
  if (link->state == Link::State::kOpening || (link->state == Link::State::kOpen && draining_)) {
    link->wants_retry = true;
    return false;
  }
  if (link->state != Link::State::kOpen) return true;
  const RowOffset before = accepted_;
  const Result<bool> taken = take(link, chunk);
  note_accepted();
  if (!taken.ok()) close_link(*link, taken.status());
  if (accepted_ > before) retry_stalled();
  link->wants_retry = taken.ok() && !*taken;
  pump();
  return !link->wants_retry;
}

Result<bool> Stream::take(const std::shared_ptr<Link>& link, const Chunk& chunk) {
  HARTLEY_ASSIGN(RowSpans rows, rows_of(chunk, description_));
  // Costly measures lag, and would tie up the writer's buffer meanwhile.
  if (chunk.lease && !awake_->pipeline->is_costly()) rows.leases = {chunk.lease};
  Ring& ring = awake_->pipeline->ring();
  const bool crowded = ring.marks().size() + chunk.marks.size() > kMostHeldMarks ||
                       awake_->bookmarks.size() >= kMostHeldBookmarks;
  if (crowded && (frames_in_flight() || awake_->journaling || awake_->pipeline->frame_coming()))
    return false;
  if (ring.marks().size() + chunk.marks.size() > kMostHeldMarks) {
    return error(Code::kLimit,
                 "one window would span more than {} anchors and breaks; send fewer or shorten it",
                 kMostHeldMarks);
  }

  RowOffset at = link->stalled_at.value_or(rows.first);
  HARTLEY_ASSIGN(at, compare_with_store(link, rows, chunk.marks, at));
  if (at >= first_exact()) {
    HARTLEY_ASSIGN(at, awake_->intake.place(ring, rows, chunk.marks, at, awake_->limit));
  }
  link->stalled_at = at < rows.end() ? std::optional(at) : std::nullopt;
  if (link->stalled_at) return false;

  services_.metrics.chunks_in.Increment();
  if (chunk.lease)
    services_.metrics.shared_bytes_in.Increment(static_cast<double>(chunk.samples.size()));
  link->awaits_kept = std::max(link->awaits_kept, rows.end());
  if (!chunk.bookmark.empty() && rows.end() > kept() && services_.store.is_durable()) {
    awake_->bookmarks.add({rows.end(), chunk.bookmark});
  }
  if (chunk.flush) {
    link->awaits_framed = std::max(link->awaits_framed, rows.end());
    awake_->flush_at = std::max(awake_->flush_at.value_or(RowOffset()), rows.end());
  }
  return true;
}

// Compares the rows that the ring no longer has as they arrived, and returns how far it got.
Result<RowOffset> Stream::compare_with_store(const std::shared_ptr<Link>& link,
                                             const RowSpans& rows, const Marks& marks,
                                             RowOffset from) {
  const RowOffset end = std::min(rows.end(), first_exact());
  const RowBlock& kept = link->recalled;
  if (from < end && kept.first <= from && from < kept.end()) {
    const RowOffset stop = std::min(rows.end(), kept.end());
    HARTLEY_TRY(check_resend(rows, marks, RowSpans::of(kept).slice(from, stop), kept.marks,
                             {description_.type, kept.error_bounds}));
    from = stop;
  }
  if (from >= kept.end()) link->recalled = {};
  if (from >= end || std::exchange(link->recalling, true)) return from;

  auto finish = event([this, link, from](Result<RowBlock>& block) {
    link->recalling = false;
    if (block.ok()) {
      link->recalled = *std::move(block);
    } else {
      close_link(*link, error(Code::kConflict,
                              "the resend of row {} cannot be compared with the stored rows: {}",
                              from, block.status().message()));
    }
  });
  services_.readers.post(
      [walk = FrameWalk(services_.store, id_), finish, from, framed = extent_.end]() mutable {
        Result<RowBlock> block = [&]() -> Result<RowBlock> {
          HARTLEY_ASSIGN(const FrameWalk::Step step, walk.at(from, framed));
          if (step.gap) return step.gap->cause;
          Scratch scratch;
          return decode_with_bounds(*step.frame, scratch);
        }();
        finish(block);
      });
  return from;
}

void Stream::note_accepted() {
  Pipeline& pipeline = *awake_->pipeline;
  const Ring& ring = pipeline.ring();
  if (ring.end() > accepted_) {
    if (pipeline.flushed() == accepted_) begin_frame();
    services_.metrics.rows_in.Increment(static_cast<double>(ring.end() - accepted_));
    services_.metrics.bytes_in.Increment(
        static_cast<double>((ring.end() - accepted_) * row_cost()));
    accepted_ = ring.end();
    last_row_ = wall_time();
    awake_->last_accepted = Instant::clock::now();
    awake_->gap_since.reset();
    row_watchers_.poke(id_);
    if (services_.engine.pool().is_short()) services_.relieve();
  }
  if (awake_->flush_at && *awake_->flush_at <= accepted_) {
    if (*std::exchange(awake_->flush_at, std::nullopt) > pipeline.framed()) pipeline.flush();
  } else if (marks_from(ring.marks(), pipeline.flushed()) >= kMostFrameMarks) {
    pipeline.flush();
  }
}

RowOffset Stream::room_end() const {
  const Pipeline& pipeline = *awake_->pipeline;
  const Config& config = services_.config;
  const uint64_t window = pipeline.longest_window();
  if (services_.engine.pool().is_short()) {
    return pipeline.ring().begin() + std::max(window, Pool::kBlockBytes / row_cost());
  }
  const uint64_t spare = config.share_bytes() - std::min(config.share_bytes(), window * row_cost());
  const uint64_t fair = config.pool_bytes / 2 / std::max<size_t>(services_.streams_with_writers, 1);
  return pipeline.ring().begin() + window +
         std::clamp(std::min(spare, fair), kLeastLeadBytes, kMostLeadBytes) / row_cost();
}

void Stream::raise_limit(Instant now) {
  if (awake_->replay) return;
  awake_->limit = std::max({awake_->limit, room_end(), accepted_});
  const uint64_t in_flight =
      services_.config.grpc_buffers / 2 / std::max<size_t>(services_.streams_with_writers, 1);
  awake_->offered = std::clamp(accepted_ + std::max(in_flight, kFrameBytes) / row_cost(),
                               awake_->offered, awake_->limit);
  const bool blocked =
      awake_->limit == accepted_ || std::ranges::any_of(links_, [&](const auto& link) {
        return link->stalled_at >= accepted_ && link->stalled_at < awake_->limit;
      });
  if (awake_->blocked_since)
    services_.metrics.backpressure_seconds.Increment(seconds_between(*awake_->blocked_since, now));
  awake_->blocked_since = blocked ? std::optional(now) : std::nullopt;
  // Its own work will make room. Failing that, only other streams can.
  if (blocked && !frames_in_flight() && awake_->pipeline->jobs_out() == 0 &&
      !awake_->pipeline->frame_coming())
    pump_again_soon();
}

void Stream::check_for_gap(Instant now) {
  RowOffset resumes = awake_->intake.first_early_row().value_or(RowOffset::max());
  bool can_fill = false;
  bool filling = false;
  for (const std::shared_ptr<Link>& link : links_) {
    const RowOffset reached = link->stalled_at.value_or(link->awaits_kept);
    if (reached > accepted_) resumes = std::min(resumes, reached);
    can_fill = can_fill || link->state != Link::State::kClosing;
    filling = filling || (link->stalled_at && link->stalled_at <= accepted_);
  }
  if (resumes == RowOffset::max() || filling) return awake_->gap_since.reset();
  if (!awake_->gap_since) awake_->gap_since = now;
  const bool may_be_held_up = links_.size() > 1 || services_.engine.pool().is_short();
  const Instant due = *awake_->gap_since + (may_be_held_up ? kLongGapWait : kGapWait);
  if (now < due && can_fill) return pump_again_by(due);
  close_links(error(
      Code::kGap,
      "there is a gap: rows {} to {} never arrived; open the stream again and go on from row {}",
      accepted_, resumes, accepted_));
}

void Stream::drop_early_rows() {
  if (!awake_) return;
  awake_->intake.drop_early_rows(awake_->pipeline->ring());
  awake_->bookmarks.drop_past(accepted_);
  awake_->flush_at.reset();
  awake_->gap_since.reset();
}

Acks Stream::acks(const Link& link) const {
  // Rows that another link brought first may still come on this one, from its buffer.
  const RowOffset released =
      std::min(link.awaits_kept, awake_ ? awake_->pipeline->ring().owned_end() : accepted_);
  return {accepted_, durable_, awake_ ? awake_->offered : accepted_, extent_.end, released};
}

// A writer that has room and waits for no frame hears of frames with its next ack, or the last one.
bool Stream::is_worth_telling(const Acks& told, const Link& link) const {
  const Acks now = acks(link);
  if (told.accepted != now.accepted || told.durable != now.durable || told.released != now.released)
    return true;
  const bool has_room = told.limit > now.accepted + (now.limit - now.accepted) / 2;
  return told != now &&
         (!has_room || told.framed < link.awaits_framed || !awake_ || !frames_in_flight());
}

void Stream::serve_links() {
  if (draining_ && is_framed()) close_links(*draining_);
  for (size_t i = links_.size(); i-- > 0;) {
    Link& link = *links_[i];
    // An open waits for earlier calls' buffers too, since its writer may reuse them.
    const bool safe = kept() >= link.awaits_kept && extent_.end >= link.awaits_framed &&
                      acks(link).released == link.awaits_kept;
    if (link.state == Link::State::kOpening) {
      if (!safe || saves_ > 0 || !awake_ || awake_->replay) continue;
      link.state = Link::State::kOpen;
      link.told = acks(link);
      link.opened = std::make_unique<Opened>(Opened{info_locked(), record_.writer_token, kept(),
                                                    awake_->offered, awake_->bookmarks.at(kept()),
                                                    !services_.store.is_durable()});
      if (auto& mark = link.opened->bookmark; mark && Receipts::are_in(*mark)) mark.reset();
      // Called even if a wake is pending, since a chunk or a close may be waiting for this.
      link.woken = true;
      link.wake();
    } else if (link.state == Link::State::kClosing && safe) {
      close_link(link, {});
    } else if (link.told && is_worth_telling(*link.told, link)) {
      wake_for_news(link);
    }
  }
}

void Stream::retry_stalled() {
  for (const std::shared_ptr<Link>& link : links_) {
    const bool at_limit = awake_ && link->stalled_at >= awake_->limit;
    if (!at_limit && std::exchange(link->wants_retry, false)) link->wake();
  }
}

void Stream::close_link(Link& link, const Status& reason) {
  if (std::exchange(link.state, Link::State::kClosed) == Link::State::kClosed) return;
  link.error = named(reason);
  link.last = acks(link);
  link.recalled = {};
  std::exchange(link.wake, nullptr)();
  std::erase_if(links_, [&](const std::shared_ptr<Link>& held) { return held.get() == &link; });
  if (!links_.empty()) return;
  --services_.streams_with_writers;
  drop_early_rows();
}

void Stream::close_links(const Status& reason) {
  while (!links_.empty()) close_link(*links_.back(), reason);
}

bool Stream::close(Link& link) {
  const std::lock_guard lock(mutex_);
  if (link.state == Link::State::kOpening) return false;
  if (link.state == Link::State::kOpen) link.state = Link::State::kClosing;
  pump();
  return true;
}

News Stream::poll(Link& link) {
  const std::lock_guard lock(mutex_);
  link.woken = false;
  const bool closed = link.state == Link::State::kClosed;
  News news{std::move(link.opened)};
  const Acks now = closed ? link.last : acks(link);
  if (link.told && std::exchange(link.told, now) != now) news.acks = now;
  if (closed) news.closed = link.error;
  return news;
}

void Stream::detach(Link& link) {
  const std::lock_guard lock(mutex_);
  close_link(link, {});
  pump();
}

}  // namespace hartley
