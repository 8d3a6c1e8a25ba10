// A stream's rows on their way through the engine to the store, and what readers see of them.
#include "daemon/ingest/stream.h"

#include <algorithm>
#include <random>

namespace hartley {
namespace {

// The wait before another try at memory that other streams hold.
constexpr std::chrono::milliseconds kRetry{2};
// Thousands of streams may be waiting for a journal that has stalled.
constexpr std::chrono::milliseconds kJournalRetry{25};
// More rows than this skip the journal if a frame is about to make them durable.
constexpr uint64_t kMostDoubledBytes = uint64_t{64} << 10;
// Every row of a lossy stream goes through the journal, this many frames' worth to a sync. Only one
// record is ever on its way, so that a failure leaves no hole before rows that were written.
constexpr uint64_t kMostJournaledFrames = 4;
// Results are stored with their frames, or sooner once there are this many.
constexpr size_t kMostHeldResultBytes = size_t{256} << 10;
// More writers than this would flood the store if their frames all ended at once.
constexpr size_t kManyWriters = 256;
// A stream that fills frames sooner than this keeps them whole, however full the pool is.
constexpr std::chrono::seconds kLeastSlowFrameAge{1};

}  // namespace

void Stream::pump() {
  if (!ended_.ok()) return;
  wanted_alarm_ = Instant::max();
  if (!is_working()) retry_if_due(Instant::clock::now());
  if (!awake_ && is_working() && !draining_ && (behind_ || !links_.empty())) {
    const Status woken = wake();
    const bool is_news = std::exchange(wake_failure_, behind_ ? woken : Status()).ok();
    if (!woken.ok()) close_links(woken);
    if (!wake_failure_.ok()) pump_again_by(Instant::clock::now() + std::chrono::seconds(1));
    if (!wake_failure_.ok() && is_news) {
      log::error("stream '{}' cannot be measured for now: {}", name(), woken.message());
      result_watchers_.poke(id_);
    }
  }
  if (awake_ && is_working()) {
    const Instant now = Instant::clock::now();
    awake_->pipeline->release(extent_.end, awake_->intake.first_early_row().has_value());
    if (awake_->replay) replay();
    if (inbox_) serve_inbox(now);
    end_frame_if_old(now);
    settle(now);
    cut_jobs(now);
    journal(now);
    save_results();
    raise_limit(now);
    check_for_gap(now);
  }
  if (awake_) end_loans();
  if (is_retrying_) note_recovery();
  serve_links();
  sleep_if_idle();
  release_rows();
  call_followers();
  set_alarm();
}

void Stream::call_followers() {
  const RowOffset before = std::exchange(judgeable_, std::min(kept(), results_end_));
  if (std::exchange(has_news_, false) || judgeable_ > before)
    services_.judging.add(id_, weak_from_this());
  if (!backfills_.empty()) services_.backfilling.add(id_, weak_from_this());
}

void Stream::pump_again_soon() {
  services_.relieve();
  pump_again_by(Instant::clock::now() + kRetry);
}

void Stream::set_alarm() {
  // An alarm that comes early costs one pump, which is less than setting it at every change.
  if (wanted_alarm_ >= alarm_) return;
  alarm_ = wanted_alarm_;
  timer_.set(alarm_, [weak = weak_from_this()] {
    if (const auto self = weak.lock()) self->event([&] { self->alarm_ = Instant::max(); })();
  });
}

void Stream::begin_frame() {
  thread_local std::minstd_rand random(random_number());
  awake_->unframed_since = Instant::clock::now();
  awake_->patience = std::uniform_real_distribution()(random);
}

// Many slow streams cannot all fill a frame. Were they to wait until the pool is short, all their
// frames would end at once, and every writer would stall. So each ends its own at a random point
// around its share of half the pool.
void Stream::end_frame_if_old(Instant now) {
  Pipeline& pipeline = *awake_->pipeline;
  if (pipeline.flushed() >= accepted_ || awake_->replay) return;
  const size_t writers = services_.streams_with_writers;
  const uint64_t pool = services_.config.pool_bytes;
  Instant due = awake_->unframed_since + frame_age_;
  if (writers > kManyWriters) {
    due -= std::chrono::duration_cast<Duration>(frame_age_ * (1 - awake_->patience) / 2);
    const auto held =
        static_cast<double>((pipeline.flushable() - pipeline.flushed()) * row_cost() * writers);
    if (services_.engine.pool().used_bytes() > pool / 4 &&
        held > (0.5 + awake_->patience) * static_cast<double>(pool) / 2)
      due = std::min(due, awake_->unframed_since + kLeastSlowFrameAge);
  }
  if (now >= due) pipeline.flush(pipeline.flushable());
  if (pipeline.flushed() >= accepted_) return;
  now >= due ? begin_frame() : pump_again_by(due);
  if (!pipeline.is_lossy()) return;
  // The rows of a window that is not yet full wait for it, as long as rows keep coming.
  const Instant idle = awake_->last_accepted + frame_age_;
  now >= idle ? pipeline.flush() : pump_again_by(idle);
}

// Borrowed rows that no work under way will free are copied, since only more rows would free them,
// and the writer may need the room for those.
void Stream::end_loans() {
  Pipeline& pipeline = *awake_->pipeline;
  if (pipeline.ring().owned_end() == pipeline.ring().end() || pipeline.jobs_out() > 0) return;
  if (!is_working() || !(frames_in_flight() || pipeline.frame_due())) pipeline.ring().own_all();
}

// A subscriber's windows do not wait for a frame to be encoded, unless that would take the rows of
// a fast stream over the bus twice.
bool Stream::wants_prompt_results() const {
  return result_watchers_.any() && !awake_->replay && !awake_->pipeline->is_costly() &&
         !(awake_->is_fast && services_.engine.gpu_state() == GpuState::kReady);
}

void Stream::cut_jobs(Instant now) {
  Pipeline& pipeline = *awake_->pipeline;
  Engine& engine = services_.engine;
  while (pipeline.frame_due() || (!draining_ && pipeline.windows_due())) {
    if (services_.output.is_spent()) return pump_again_soon();
    const bool is_prompt = wants_prompt_results();
    const size_t out = is_prompt ? pipeline.window_jobs_out() : pipeline.jobs_out();
    const Instant deadline = awake_->last_frame_cut + services_.config.batch_deadline;
    if (pipeline.frame_due()) {
      awake_->is_fast = now < deadline;
      awake_->last_frame_cut = awake_->unframed_since = now;
    } else if (pipeline.measured() < std::min(pipeline.framed(), pipeline.ring().end()) ||
               awake_->limit <= accepted_ ||
               (pipeline.is_lossy() && pipeline.unmeasured() < pipeline.awaited())) {
      // The measures are behind, so they get all the lanes, or their share of them if they are
      // costly.
      if (out >= (pipeline.is_costly() ? engine.costly_share() : engine.lanes())) return;
    } else if (out > 0) {
      // Windows gather while a job is out, so their batches grow with the load.
      return;
    } else if (awake_->is_fast && !is_prompt && now < deadline) {
      // A fast stream's windows wait a moment for its next frame, to cross the bus with it.
      return pump_again_by(deadline);
    }
    const JobPtr job = pipeline.cut(is_prompt ? Pipeline::Lone::kAlways : Pipeline::Lone::kAllowed);
    job->is_urgent = is_prompt && !job->frame;
    if (engine.run_if_slight(*job)) {
      take_output(*job);
      settle(now);
      continue;
    }
    if (job->frame) job->frame->header.bookmark = awake_->bookmarks.at(job->frame->header.end());
    if (job->frame && services_.store.is_durable())
      job->summary = plan_summary(description_.clock, *job->frame);
    job->on_done =
        event([this, &done = *job, held = services_.output.hold(job->output_bytes())]() mutable {
          held.reset();
          take_output(done);
        });
    engine.submit(job);
  }
}

void Stream::take_output(const Job& job) {
  const Pipeline::Output output = awake_->pipeline->finish(job);
  // A retry cuts the frames afresh.
  for (const JobPtr& done : output.frames) {
    if (is_working()) store_frame(*done);
  }
  for (const JobPtr& done : output.results) {
    for (WindowRun& run : done->runs) {
      const auto cursor = std::ranges::find(cursors_, run.results.measure, &MeasureCursor::id);
      if (cursor != cursors_.end()) cursor->pass(run.results);
      note_remeasured(run.results);
      results_end_ = std::max(results_end_, run.results.end());
      has_news_ = true;
      results_.add(std::move(run.results));
    }
  }
  if (!output.results.empty()) result_watchers_.poke(id_);
}

void Stream::store_frame(Job& job) {
  const auto frame = std::make_shared<const Bytes>(std::move(job.encoded));
  ++frames_storing_;
  services_.store.append_frame(
      id_, frame, std::move(job.summary),
      event([this, header = job.frame.value().header, size = frame->size(),
             start = Instant::clock::now(),
             held = services_.output.hold(frame->capacity())](const Status& status) mutable {
        held.reset();
        --frames_storing_;
        if (!status.ok()) return fail(status);
        services_.metrics.store_seconds.Observe(seconds_since(start));
        services_.metrics.frame_bytes.Increment(static_cast<double>(size));
        extent_.add(header, size);
        if (services_.store.is_durable()) durable_ = std::max(durable_, extent_.end);
        awake_->bookmarks.thin(RowOffset(), extent_.end);
      }));
}

void Stream::journal(Instant now) {
  const Pipeline& pipeline = *awake_->pipeline;
  if (kept() == accepted_ || awake_->journaling) return;
  // A frame that is waiting for memory cannot be counted on while this stream's results hold some.
  const bool frame_coming = pipeline.frame_due() && results_.bytes() == 0;
  const RowOffset covered = frame_coming ? accepted_ : std::max(pipeline.framed(), durable_);
  if ((covered - durable_) * row_cost() > kMostDoubledBytes) return;
  const uint64_t most =
      rows_per_frame(description_) * (pipeline.is_lossy() ? kMostJournaledFrames : 1);
  const bool is_behind = pipeline.is_lossy() && accepted_ - durable_ >= most;
  if (const Instant due = awake_->last_journaled + services_.config.commit_interval;
      now < due && !is_behind) {
    return pump_again_by(due);
  }
  if (services_.journal.is_spent()) return pump_again_by(now + kJournalRetry);

  const RowOffset end = std::min(accepted_, durable_ + most);
  const uint64_t bytes = (end - durable_) * row_cost();
  awake_->journaling = true;
  awake_->last_journaled = now;
  // A lossy frame may yet end with the durable rows, and then needs their bookmark.
  if (!pipeline.frame_due())
    awake_->bookmarks.thin(pipeline.framed(), pipeline.is_lossy() ? durable_ : end);
  services_.store.append_rows(
      id_, {pipeline.ring().copy(durable_, end), awake_->bookmarks.at(end)},
      event([this, end, now, bytes, held = services_.journal.hold(bytes)](const Status& status) {
        awake_->journaling = false;
        if (!status.ok()) return fail(status);
        services_.metrics.journal_seconds.Observe(seconds_since(now));
        services_.metrics.journal_bytes.Increment(static_cast<double>(bytes));
        durable_ = std::max(durable_, end);
      }));
}

void Stream::save_results() {
  // A measure's results must not reach the store before the record that names it.
  if (results_.bytes() == 0 || results_.is_saving() || saves_ > 0) return;
  const bool all = std::exchange(awake_->save_all_results, false) ||
                   results_.bytes() >= kMostHeldResultBytes ||
                   results_.first_held() < awake_->pipeline->awaited();
  std::vector<SharedResults> blocks = results_.begin_save(all ? kept() : extent_.end);
  if (blocks.empty()) return;
  services_.store.append_results(id_, std::move(blocks), event([this](const Status& status) {
                                   results_.end_save(status.ok());
                                   if (!status.ok()) fail(status);
                                 }));
}

bool Stream::is_stored() const {
  return saves_ == 0 && (!awake_ || (is_framed() && !awake_->journaling &&
                                     awake_->pipeline->jobs_out() == 0 && results_.bytes() == 0));
}

// Results that a crash takes are computed again from rows, which must outlast the risk of that.
void Stream::release_rows() {
  Needed needed{results_.first_held(), !awake_ && !behind_};
  if (awake_) {
    needed.first = std::min(needed.first, awake_->pipeline->ring().begin());
  } else {
    for (const MeasureCursor& cursor : cursors_)
      needed.first = std::min(needed.first, first_needed(cursor));
  }
  if (std::exchange(needed_, needed) != needed) services_.store.keep_rows(id_, needed);
}

void Stream::relieve() {
  event([this] {
    if (!awake_) return;
    Pipeline& pipeline = *awake_->pipeline;
    awake_->save_all_results = services_.output.is_spent();
    const bool crowds =
        services_.engine.pool().is_short() && pipeline.ring().account().above_floor();
    if ((crowds || awake_->blocked_since) && !frames_in_flight() && !pipeline.frame_coming())
      pipeline.flush(pipeline.flushable());
  })();
}

void Stream::drain(const Status& reason) {
  event([&] {
    draining_ = reason;
    retry_at_ = {};
    if (awake_) awake_->pipeline->flush();
  })();
}

std::optional<Status> Stream::drained() const {
  const std::lock_guard lock(mutex_);
  const bool may_go_on = is_working() ? !is_stored() : retry_at_ != Instant::max();
  if (ended_.ok() && may_go_on) return std::nullopt;
  return named(failure_);
}

bool Stream::has_framed_all() const {
  const std::lock_guard lock(mutex_);
  return extent_.end == accepted_;
}

void Stream::dismiss_writers(const Status& reason) {
  event([&] { close_links(reason); })();
}

void Stream::end(const Status& reason) {
  const std::lock_guard lock(mutex_);
  close_links(reason);
  ended_ = named(reason);
  awake_.reset();
  for (const Watchers* watchers : {&row_watchers_, &result_watchers_, &event_watchers_})
    watchers->poke(id_);
  services_.judging.add(id_, weak_from_this());
}

Stream::Standing Stream::standing_locked() const {
  RowOffset measured = accepted_;
  if (awake_) measured = awake_->pipeline->measured();
  if (!awake_ && behind_) {
    for (const MeasureCursor& cursor : cursors_) measured = std::min(measured, cursor.seen);
  }
  const Status& failure = failure_.ok() ? wake_failure_ : failure_;
  return {accepted_,   durable_,
          extent_.end, std::min(measured, backfilled()),
          ended_,      failure.ok() ? failure : named(failure),
          measures_,   kept(),
          last_row_,   revision_};
}

Stream::Standing Stream::standing() const {
  const std::lock_guard lock(mutex_);
  return standing_locked();
}

void Stream::watch_rows(const std::shared_ptr<Watcher>& watcher) {
  const std::lock_guard lock(mutex_);
  row_watchers_.add(watcher);
}

void Stream::watch_results(const std::shared_ptr<Watcher>& watcher) {
  const std::lock_guard lock(mutex_);
  result_watchers_.add(watcher);
}

void Stream::watch_events(const std::shared_ptr<Watcher>& watcher) {
  const std::lock_guard lock(mutex_);
  event_watchers_.add(watcher);
}

void Stream::announce_events() {
  const std::lock_guard lock(mutex_);
  event_watchers_.poke(id_);
}

RowBlock Stream::unframed_rows(RowOffset first, RowOffset end) const {
  const std::lock_guard lock(mutex_);
  end = std::min(end, first + rows_per_frame(description_));
  if (tail_ && first >= extent_.end) return slice(tail_->rows, first, end);
  if (!awake_ || first < extent_.end) return {};
  return awake_->pipeline->ring().copy(first, end);
}

Result<Stream::Results> Stream::results(uint32_t measure, RowOffset from, uint32_t most) const {
  Results found;
  std::unique_lock lock(mutex_);
  const StreamMeasure& own = measures_->at(measure);
  const RowOffset end = own.is_backfill ? own.end() : RowOffset::max();
  if (from >= end) return found;
  if (from < results_.stored_end(measure)) {
    lock.unlock();
    HARTLEY_ASSIGN(const FoundResults stored, services_.store.read_results(id_, measure, from));
    found.gap = stored.gap;
    if (const SharedResults& block = stored.block) {
      const uint32_t skip = window_from(*block, from);
      if (block->last_start() >= end) most = std::min(most, window_from(*block, end) - skip);
      if (most > 0) extend(found.block, *block, skip, most);
    }
    lock.lock();
  }
  if (found.block.windows == 0 && !found.gap) results_.copy(measure, from, most, found.block);
  mark_approximate(found.block);
  // Looked at last, so that nothing can expire unseen in between.
  const std::optional<Absence> absent = services_.store.absence(id_, measure, from);
  const RowOffset first = found.gap                 ? found.gap->first
                          : found.block.windows > 0 ? found.block.first
                                                    : RowOffset::max();
  if (!absent || absent->first > first) return found;
  return Results{.gap = Gap{std::max(from, absent->first), absent->end, absent->cause()},
                 .gap_times = absent->times};
}

Stream::Gauges Stream::gauges(bool with_results) const {
  const std::lock_guard lock(mutex_);
  const Usage usage = services_.store.usage(id_);
  Gauges gauges{record_.description.labels,
                standing_locked(),
                extent_.stored_bytes - std::min(extent_.stored_bytes, usage.expired_bytes),
                usage.first,
                extent_.raw_bytes - std::min(extent_.raw_bytes, usage.expired_raw_bytes),
                backfill_rows()};
  gauges.is_slowed =
      awake_ && awake_->blocked_since &&
      awake_->pipeline->measured() < std::max(extent_.end, awake_->pipeline->awaited());
  gauges.lossy = record_.lossy;
  for (const MeasureCursor& cursor : cursors_) {
    const ResultBuffer::Latest* latest = results_.latest(cursor.id);
    if (with_results && latest != nullptr && !cursor.is_retired())
      gauges.latest.emplace_back(cursor.spec.label(), *latest);
  }
  return gauges;
}

}  // namespace hartley
