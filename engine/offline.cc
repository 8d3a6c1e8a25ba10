#include "engine/offline.h"

#include "kernels/core/error.h"

namespace hartley {
namespace {

// What a job holds outside the pool.
size_t heap_bytes(const Job& job) {
  return job.output_bytes() + (job.decode ? job.input_bytes() : 0);
}

}  // namespace

JobQueue::~JobQueue() {
  *abandoned_ = true;
  for (const auto& [job, done] : jobs_) done.wait();
}

void JobQueue::submit_held() {
  if (!held_) return;
  const auto done = std::make_shared<std::promise<void>>();
  held_->on_done = [done] { done->set_value(); };
  held_->abandoned = abandoned_;
  bytes_ += heap_bytes(*held_);
  jobs_.emplace_back(held_, done->get_future());
  engine_.submit(std::exchange(held_, nullptr));
}

void JobQueue::add(JobPtr job) {
  most_jobs_ = job->is_costly ? engine_.costly_share() : 4 * engine_.lanes();
  submit_held();
  held_ = std::move(job);
  if (!jobs_.empty()) submit_held();
}

JobPtr JobQueue::take() {
  if (held_) {
    engine_.run(*held_);
    return std::exchange(held_, nullptr);
  }
  jobs_.front().second.wait();
  JobPtr job = std::move(jobs_.front().first);
  jobs_.pop_front();
  bytes_ -= heap_bytes(*job);
  return job;
}

Result<JobPtr> JobQueue::take(const std::function<Status()>& poll) {
  submit_held();
  do {
    HARTLEY_TRY(poll());
  } while (jobs_.front().second.wait_for(std::chrono::milliseconds(20)) !=
           std::future_status::ready);
  return take();
}

Status check_first_row(RowOffset first) {
  // A ring counts bytes from row 0 in 64 bits, and a row has up to 2^15 of them.
  constexpr RowOffset kLast{uint64_t{1} << 48};
  if (first <= kLast) return {};
  return error(Code::kLimit, "the rows start at offset {}; the limit is {}", first, kLast);
}

size_t Processor::pool_bytes(const Description& description,
                             std::span<const MeasureSpec> measures) {
  uint64_t window = 1;
  for (const MeasureSpec& spec : measures) window = std::max<uint64_t>(window, spec.window);
  return Pipeline::floor_bytes(description, window) / 3 * 4 + (size_t{64} << 20);
}

Processor::Processor(Engine& engine, const Description& description, RowOffset first,
                     std::optional<Chain> chain, Sink sink)
    : pipeline_(engine.pool(), description, first, first),
      queue_(engine),
      makes_frames_(chain.has_value()),
      description_(description),
      sink_(std::move(sink)) {
  pipeline_.set_chain(chain);
}

Status Processor::set_measures(std::span<const MeasureSpec> measures) {
  std::vector<MeasureCursor> cursors;
  const RowOffset first = pipeline_.ring().end();
  for (const MeasureSpec& spec : measures) {
    cursors.push_back({static_cast<uint32_t>(cursors.size()), spec, first, first});
  }
  return pipeline_.set_measures(std::move(cursors));
}

uint64_t Processor::rationed_rows(const Ration& ration) const {
  return uint64_t{ration.frames} * rows_per_frame(description_) + pipeline_.longest_window() - 1;
}

Status Processor::set_ration(Ration ration) {
  const size_t bytes = Pipeline::floor_bytes(description_, rationed_rows(ration));
  if (!pipeline_.ring().account().set_floor(bytes / Pool::kBlockBytes).ok()) {
    return error(Code::kLimit,
                 "the streams that are open leave less than {} of the pool; raise memory.pool",
                 format_size(bytes));
  }
  ration_ = std::move(ration);
  return {};
}

RowOffset Processor::reserve(RowOffset wanted) {
  Ring& ring = pipeline_.ring();
  if (!ration_) return ring.reserve(wanted);
  return ring.reserve(std::min(wanted, ring.begin() + rationed_rows(*ration_)));
}

Status Processor::add(const RowBlock& block) {
  Ring& ring = pipeline_.ring();
  if (block.first != ring.end()) {
    return error(Code::kGap, "rows {} to {} are missing", ring.end(), block.first);
  }
  const RowSpans rows = RowSpans::of(block);
  ring.add_marks(block.marks);
  while (ring.end() < block.end()) {
    const RowOffset room = reserve(block.end());
    const bool stuck = room == ring.end();
    if (!stuck) {
      ring.write(rows.slice(ring.end(), room));
      ring.extend_to(room);
    }
    HARTLEY_TRY(cut_jobs(stuck || !makes_frames_));
    if (stuck && !queue_.empty()) {
      HARTLEY_TRY(take_one());
    } else if (stuck) {
      pipeline_.release(RowOffset::max());
      if (reserve(block.end()) > ring.end()) continue;
      HARTLEY_CHECK(ration_);
      HARTLEY_TRY(ration_->wait());
    }
  }
  return {};
}

Status Processor::cut_jobs(bool lone_windows) {
  while (JobPtr job =
             pipeline_.cut(lone_windows ? Pipeline::Lone::kAllowed : Pipeline::Lone::kNever)) {
    queue_.add(std::move(job));
    while (queue_.full()) HARTLEY_TRY(take_one());
  }
  return {};
}

Status Processor::take_one() {
  const JobPtr job = queue_.take();
  pipeline_.finish(*job);
  pipeline_.release(RowOffset::max());
  if (job->frame) HARTLEY_TRY(sink_.frame(job->encoded));
  return job->runs.empty() ? Status() : sink_.results(job->runs);
}

Status Processor::catch_up() {
  HARTLEY_TRY(cut_jobs(true));
  while (!queue_.empty()) HARTLEY_TRY(take_one());
  return {};
}

Status Processor::finish() {
  pipeline_.flush();
  return catch_up();
}

}  // namespace hartley
