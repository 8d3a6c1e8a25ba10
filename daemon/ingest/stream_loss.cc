// A stream with a lossy codec. Measures must see the rows as they arrived, after a restart too, so
// the journal keeps those rows until every window over them has a stored result. Only then are they
// settled, and may go into a lossy frame.
#include <algorithm>

#include "daemon/ingest/stream.h"
#include "kernels/codec/loss.h"

namespace hartley {
namespace {

// A flush waits this long for measures that are behind. Then its rows are stored exactly.
constexpr std::chrono::seconds kLongestSettling{10};
// They are in the stream's record, and in every description of it.
constexpr size_t kMostLossyRanges = 256;
constexpr size_t kMostBoundBytes = size_t{256} << 10;

bool are_too_many(std::span<const LossyRange> ranges) {
  size_t bytes = 0;
  for (const LossyRange& range : ranges) bytes += range.bound.size();
  return ranges.size() > kMostLossyRanges || bytes > kMostBoundBytes;
}

}  // namespace

Result<std::vector<LossyRange>> Stream::lossy_ranges_with(const Loss& loss) const {
  std::vector<LossyRange> ranges = record_.lossy;
  if (loss == chain_.loss) return ranges;
  std::erase_if(ranges, [&](const LossyRange& range) { return range.first >= accepted_; });
  if (!ranges.empty()) ranges.back().end = std::min(ranges.back().end, accepted_);
  if (!loss.any()) return ranges;
  ranges.push_back({accepted_, RowOffset::max(), loss.text()});
  // Results outlive their rows, so ranges that have expired are joined and not forgotten.
  const RowOffset oldest = services_.store.usage(id_).first;
  while (are_too_many(ranges) && ranges.size() > 1 && ranges[1].end <= oldest) {
    ranges[1].first = ranges[0].first;
    ranges.erase(ranges.begin());
  }
  if (!are_too_many(ranges)) return ranges;
  return error(Code::kLimit,
               "its rows have had too many error bounds: the limits are {} ranges and {} of text; "
               "keep the bound, choose a lossless codec, or use a new stream",
               kMostLossyRanges, format_size(kMostBoundBytes));
}

// Rows that came under an earlier codec are not given to the present one's loss.
void Stream::spare_earlier_rows() {
  if (!record_.lossy.empty()) awake_->pipeline->keep_exact(record_.lossy.back().first);
}

void Stream::settle(Instant now) {
  Pipeline& pipeline = *awake_->pipeline;
  // With no store, nothing is ever measured from a frame.
  if (!pipeline.is_lossy() || !services_.store.is_durable()) return;

  const RowOffset unmeasured = pipeline.unmeasured();
  RowOffset settled = std::min(unmeasured, results_.first_held());
  // A crash may take a break with it, and so bring back the windows that it cut off.
  const std::vector<RowOffset>& breaks = pipeline.ring().marks().breaks;
  if (const auto next = std::ranges::lower_bound(breaks, kept());
      !cursors_.empty() && next != breaks.end() && *next < accepted_) {
    settled = std::min(settled,
                       RowOffset(next->value - std::min(next->value, pipeline.longest_window())));
  }
  // The record must say which rows are lossy, and which measures no longer need them.
  if (saves_ > 0 || is_unsaved_) settled = RowOffset();

  RowOffset hurried = settled == unmeasured ? pipeline.measured() : RowOffset();
  // A drain starts no more windows.
  const bool has_drained = draining_ && settled == unmeasured &&
                           (pipeline.window_jobs_out() == 0 || pipeline.is_costly());
  if (has_drained || is_retrying_) hurried = RowOffset::max();
  Awake::Flush& flush = awake_->oldest_flush;
  if (flush.end <= pipeline.framed()) flush = {pipeline.flushed(), now + kLongestSettling};
  if (flush.end > pipeline.framed())
    now < flush.due ? pump_again_by(flush.due) : void(hurried = std::max(hurried, flush.end));
  pipeline.settle(settled, hurried);
}

// Only damage to the stored results has a measure go over lossy frames again.
void Stream::note_remeasured(const ResultBlock& block) {
  if (block.first >= awake_->lossy_end) return;
  MeasureRecord& measure = record_.measures[block.measure];
  if (measure.redone_first <= block.first && block.first < measure.redone_end) return;
  log::warn(
      "stream '{}': the results of {} from row {} are computed again from lossy frames, and marked "
      "as approximate",
      name(), measure.spec, block.first);
  measure.redone_first = std::min(measure.redone_first, block.first);
  measure.redone_end = std::max(measure.redone_end, extent_.end);
  save_locked(nullptr);
}

bool Stream::is_approximate(uint32_t id, RowOffset first, RowOffset last) const {
  const MeasureRecord& measure = record_.measures[id];
  const StreamMeasure& own = measures_->at(id);
  first = std::max(first, measure.is_backfill ? own.born : measure.redone_first);
  const RowOffset end = std::min(last + 1, measure.is_backfill ? own.end() : measure.redone_end);
  return first < end && find_lossy(record_.lossy, first, end + (own.window - 1)) != nullptr;
}

// It keeps only the first windows, as far as they are all exact or all approximate.
void Stream::mark_approximate(ResultBlock& block) const {
  if (block.windows == 0 || !is_approximate(block.measure, block.first, block.last_start())) return;
  const auto is_lossy = [&](uint32_t k) {
    return is_approximate(block.measure, block.start_of(k), block.start_of(k));
  };
  uint32_t alike = 1;
  block.approximate = is_lossy(0);
  while (alike < block.windows && is_lossy(alike) == block.approximate) ++alike;
  if (alike == block.windows) return;
  const ResultBlock whole = std::exchange(block, {});
  extend(block, whole, 0, alike);
}

bool Stream::has_approximate_results(uint32_t measure, RowOffset first, RowOffset last) const {
  const std::lock_guard lock(mutex_);
  return is_approximate(measure, first, last);
}

bool Stream::has_lossy_rows(RowOffset first, RowOffset end) const {
  const std::lock_guard lock(mutex_);
  return find_lossy(record_.lossy, first, std::min(end, extent_.end)) != nullptr;
}

}  // namespace hartley
