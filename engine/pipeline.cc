#include "engine/pipeline.h"

#include <algorithm>

#include "kernels/core/error.h"

namespace hartley {
namespace {

// A measure's share of one job. Long work runs in slices of these sizes, or of one window.
constexpr uint64_t kSliceWork = uint64_t{32} << 20;
constexpr uint64_t kSliceResults = uint64_t{1} << 17;
constexpr uint64_t kSliceBytes = uint64_t{2} << 20;
// A slice takes its first window afresh, so one that slides a long window is longer, up to this.
constexpr uint64_t kMostSliceResults = uint64_t{1} << 19;
// More than these share the results of a slice.
constexpr size_t kFewMeasures = 5;
// So that one window's results fit in a message.
constexpr uint64_t kMostWindowValues = uint64_t{1} << 18;
// Measures that take more than this for a sample would hold up a frame.
constexpr uint64_t kMostLightWork = 16;
// Fewer settled rows would not save what a frame of their own costs.
constexpr uint64_t kLeastLossyBytes = 512;

uint64_t windows_before(const MeasureCursor& cursor, RowOffset end) {
  const RowOffset first_end = cursor.next + cursor.spec.window;
  end = std::min(end, cursor.stop);
  return end < first_end ? 0 : (end - first_end) / cursor.spec.hop + 1;
}

uint32_t windows_in_slice(const MeasureSpec& spec, const Layout& layout, uint64_t available,
                          size_t measures = 1) {
  const uint64_t each =
      uint64_t{layout.channels} * spec.measure->width() * ceil_div(measures, kFewMeasures);
  const uint64_t results = std::clamp<uint64_t>(uint64_t{spec.window} * layout.channels / 2,
                                                kSliceResults, kMostSliceResults);
  const uint64_t rows = std::max<uint64_t>(kSliceBytes / layout.row_bytes(), spec.window / 2);
  Windows windows{spec.window, spec.hop,
                  static_cast<uint32_t>(std::min(
                      {available, std::max<uint64_t>(results / each, 1), rows / spec.hop + 1}))};
  // Sliding a long window costs several passes over it before it moves at all.
  const uint64_t most_work = std::max(kSliceWork / layout.channels, uint64_t{64} * spec.window);
  while (windows.count > 1 && spec.measure->cpu_work(windows) > most_work) windows.count /= 2;
  return windows.count;
}

// Whether their work is little beside that of a frame, for each sample and for any one window.
bool are_light(std::span<const MeasureCursor> measures, const Layout& layout) {
  uint64_t per_sample = 0;
  for (const MeasureCursor& cursor : measures) {
    const MeasureSpec& spec = cursor.spec;
    const Windows slice{spec.window, spec.hop, windows_in_slice(spec, layout, kSliceResults)};
    per_sample += spec.measure->cpu_work(slice) / (slice.count * slice.hop);
    if (spec.measure->cpu_work({spec.window, spec.hop, 1}) * layout.channels > kSliceWork / 16)
      return false;
  }
  return per_sample <= kMostLightWork;
}

}  // namespace

Pipeline::Pipeline(Pool& pool, Description description, RowOffset first, RowOffset framed)
    : description_(std::move(description)),
      layout_(Layout::of(description_)),
      ring_(std::make_shared<Ring>(pool, description_, first)),
      framed_(framed) {}

size_t Pipeline::floor_bytes(const Description& description, uint64_t window) {
  // The rows may start anywhere in a block, and times are reserved a block ahead.
  const auto column = [&](size_t row_bytes) {
    return round_up(window * row_bytes, Pool::kBlockBytes) + Pool::kBlockBytes;
  };
  return column(description.row_bytes()) +
         (description.timestamped() ? column(sizeof(int64_t)) + Pool::kBlockBytes : 0);
}

Status Pipeline::check_results(const Description& description, const MeasureSpec& spec) {
  const uint64_t values = uint64_t{spec.measure->width()} * description.channel_count();
  if (values <= kMostWindowValues) return {};
  return error(Code::kLimit,
               "{} bins on each of {} channels make {} values for a window; the limit is {}",
               spec.measure->width(), description.channel_count(), values, kMostWindowValues);
}

Status Pipeline::set_measures(std::vector<MeasureCursor> measures) {
  uint64_t longest = 1;
  for (MeasureCursor& cursor : measures) {
    const auto kept = std::ranges::find(measures_, cursor.id, &MeasureCursor::id);
    if (kept != measures_.end())
      cursor = {cursor.id, cursor.spec, kept->next, kept->seen, cursor.stop};
    HARTLEY_TRY(check_results(description_, cursor.spec));
    longest = std::max<uint64_t>(longest, cursor.spec.window);
  }
  HARTLEY_TRY(ring_->account().set_floor(floor_bytes(description_, longest) / Pool::kBlockBytes));
  measures_ = std::move(measures);
  longest_window_ = longest;
  is_costly_ = !are_light(measures_, *layout_);
  return {};
}

std::vector<MeasureCursor> Pipeline::measures() const {
  std::vector<MeasureCursor> cursors = measures_;
  for (MeasureCursor& cursor : cursors) stretch_end(cursor);
  return cursors;
}

RowOffset Pipeline::soon_reached(MeasureCursor cursor, RowOffset end) const {
  constexpr double kMostWork = 1e10;
  const auto own = std::ranges::find(measures_, cursor.id, &MeasureCursor::id);
  if (own != measures_.end()) cursor = *own;
  const uint64_t left = windows_before(cursor, end);
  if (left == 0) return end;
  const Windows slice{cursor.spec.window, cursor.spec.hop,
                      windows_in_slice(cursor.spec, *layout_, left)};
  const double slices = static_cast<double>(left) / slice.count * layout_->channels;
  return slices * static_cast<double>(cursor.spec.measure->cpu_work(slice)) <= kMostWork
             ? end
             : cursor.seen;
}

void Pipeline::set_chain(std::optional<Chain> chain) {
  if (chain != chain_) flush();
  chain_ = chain;
}

void Pipeline::flush(RowOffset end) {
  end = std::min(end, ring_->end());
  if (chain_ && end > flushed()) flushes_.emplace_back(end, *chain_);
}

RowOffset Pipeline::flushable() const {
  if (!settled_ || !chain_ || !chain_->loss.any()) return ring_->end();
  return std::min(ring_->end(), std::max({flushed(), exact_end_, unmeasured()}));
}

bool Pipeline::is_lossy() const {
  return (chain_ && chain_->loss.any()) ||
         std::ranges::any_of(flushes_, [](const auto& flush) { return flush.second.loss.any(); });
}

void Pipeline::settle(RowOffset settled, RowOffset hurried) {
  settled_ = std::max(settled_.value_or(RowOffset()), settled);
  hurried_ = hurried;
}

void Pipeline::rewind(RowOffset framed) {
  framed_ = framed;
  flushes_.clear();
}

Pipeline::NextFrame Pipeline::next_frame() const {
  if (flushes_.empty() && !chain_) return {};
  const Chain& chain = flushes_.empty() ? *chain_ : flushes_.front().second;
  const RowOffset flush = flushes_.empty() ? RowOffset::max() : flushes_.front().first;
  const bool is_spared = chain.loss.any() && framed_ < exact_end_;
  const RowOffset end = std::min({end_of_frame(description_, chain, framed_), flush,
                                  is_spared ? exact_end_ : RowOffset::max()});
  if (end > ring_->end()) return {};
  if (is_spared || !chain.loss.any() || !settled_ || end <= *settled_) return {end, is_spared};
  if (flushes_.empty() || flush > hurried_) return {.awaited = end};
  if (*settled_ > framed_ + kLeastLossyBytes / description_.row_bytes()) return {*settled_};
  return {end, true};
}

bool Pipeline::frame_coming() const {
  const NextFrame next = next_frame();
  return next.end > framed_ || !flushes_.empty() ||
         (next.awaited > framed_ && next.awaited <= unmeasured());
}

// Moves the cursor past breaks that leave no room for a window, and returns where the unbroken rows
// from there end.
RowOffset Pipeline::stretch_end(MeasureCursor& cursor) const {
  const std::vector<RowOffset>& breaks = ring_->marks().breaks;
  for (auto at = std::ranges::lower_bound(breaks, cursor.seen);
       at != breaks.end() && *at < ring_->end(); ++at) {
    if (*at >= cursor.next + cursor.spec.window) return *at;
    cursor.next = *at;
    cursor.seen = *at + 1;
  }
  return ring_->end();
}

bool Pipeline::windows_due() const {
  return std::ranges::any_of(measures_, [&](MeasureCursor cursor) {
    const RowOffset end = stretch_end(cursor);
    return windows_before(cursor, end) > 0;
  });
}

RowOffset Pipeline::measured() const {
  RowOffset first_missing = ring_->end() + 1;
  for (MeasureCursor cursor : measures_) {
    stretch_end(cursor);
    if (!cursor.is_finished())
      first_missing = std::min(first_missing, cursor.next + cursor.spec.window);
  }
  for (const Out& out : out_) {
    if (!out.results_waiting) continue;
    for (const WindowRun& run : out.job->runs) {
      first_missing = std::min(first_missing, run.results.first + run.results.window);
    }
  }
  return RowOffset(first_missing.value - 1);
}

RowOffset Pipeline::unmeasured() const {
  RowOffset first = ring_->end();
  for (MeasureCursor cursor : measures_) {
    stretch_end(cursor);
    if (!cursor.is_finished()) first = std::min(first, cursor.next);
  }
  for (const Out& out : out_) {
    if (!out.results_waiting) continue;
    for (const WindowRun& run : out.job->runs) first = std::min(first, run.results.first);
  }
  return first;
}

// All measures advance to one row, so that they share a job's rows and results come in order.
RowOffset Pipeline::horizon(RowOffset target) {
  for (MeasureCursor& cursor : measures_) {
    const RowOffset unbroken = stretch_end(cursor);
    if (cursor.is_finished()) continue;
    target = std::min(target, unbroken);
    const uint64_t available = windows_before(cursor, target);
    if (available == 0) continue;
    const uint32_t count = windows_in_slice(cursor.spec, *layout_, available, measures_.size());
    if (count < available)
      target = cursor.next + (count - 1) * cursor.spec.hop + cursor.spec.window;
  }
  return target;
}

void Pipeline::cut_windows(RowOffset horizon, Job& job) {
  for (MeasureCursor& cursor : measures_) {
    const auto count = static_cast<uint32_t>(windows_before(cursor, horizon));
    if (count == 0) continue;
    ResultBlock block{cursor.id,       cursor.next, cursor.spec.window,
                      cursor.spec.hop, count,       layout_->channels};
    block.width = cursor.spec.measure->width();
    if (description_.clock.kind != Clock::Kind::kNone) {
      block.times.resize(count);
      for (uint32_t k = 0; k < count; ++k) block.times[k] = ring_->time_of(block.start_of(k));
    }
    cursor.pass(block);
    job.runs.push_back({cursor.spec.measure, std::move(block)});
  }
}

size_t Pipeline::window_jobs_out() const {
  return std::ranges::count(out_, true, &Out::results_waiting);
}

JobPtr Pipeline::cut(Lone windows) {
  const NextFrame next = next_frame();
  const RowOffset frame_stop = next.end;
  const bool with_frame = frame_stop > framed_;
  if (!with_frame && !(windows != Lone::kNever && windows_due())) return nullptr;

  auto job = std::make_shared<Job>(Job{.owner = ring_, .layout = layout_});
  const RowOffset reach = horizon(with_frame ? frame_stop : ring_->end());
  // A frame does not wait for a measure that is behind it, nor for costly ones.
  if (!with_frame || (!is_costly_ && windows != Lone::kAlways && reach > framed_))
    cut_windows(reach, *job);
  job->is_costly = is_costly_ && !with_frame;

  RowOffset first = with_frame ? framed_ : RowOffset::max();
  RowOffset end = with_frame ? frame_stop : RowOffset();
  for (const WindowRun& run : job->runs) {
    first = std::min(first, run.results.first);
    end = std::max(end, run.results.end());
  }
  job->rows = ring_->view(first, end);
  if (with_frame) {
    RowSpans rows = job->rows.slice(framed_, frame_stop);
    const Chain chain = flushes_.empty() ? chain_.value_or(Chain()) : flushes_.front().second;
    job->frame = frame_input(description_, next.is_exact ? chain.lossless() : chain, framed_,
                             std::move(rows.samples), std::move(rows.times),
                             slice(ring_->marks(), framed_, frame_stop));
    framed_ = frame_stop;
    if (!flushes_.empty() && flushes_.front().first == framed_) flushes_.pop_front();
  }
  out_.push_back({job, false, with_frame, !job->runs.empty()});
  return job;
}

Pipeline::Output Pipeline::finish(const Job& job) {
  Output output;
  bool frames_held = false;
  bool results_held = false;
  for (Out& out : out_) {
    out.done = out.done || out.job.get() == &job;
    frames_held = frames_held || (out.frame_waiting && !out.done);
    results_held = results_held || (out.results_waiting && !out.done);
    if (!frames_held && std::exchange(out.frame_waiting, false)) output.frames.push_back(out.job);
    if (!results_held && std::exchange(out.results_waiting, false)) {
      output.results.push_back(out.job);
    }
  }
  std::erase_if(out_, [](const Out& out) { return !out.frame_waiting && !out.results_waiting; });
  return output;
}

void Pipeline::release(RowOffset keep, bool holds_early_rows) {
  keep = std::min({keep, ring_->end(), chain_ ? framed_ : RowOffset::max()});
  for (MeasureCursor& cursor : measures_) {
    stretch_end(cursor);
    if (!cursor.is_finished()) keep = std::min(keep, cursor.next);
  }
  for (const Out& out : out_) {
    if (!out.done) keep = std::min(keep, out.job->rows.first);
  }
  ring_->release(keep, holds_early_rows);
}

}  // namespace hartley
