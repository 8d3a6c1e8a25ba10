#include "engine/file_measure.h"

#include <algorithm>

#include "kernels/core/error.h"

namespace hartley {
namespace {

Result<RowBlock> read_whole(Source& source, uint64_t most_rows, const Measuring::Limits& limits) {
  const uint64_t row_bytes =
      source.description().row_bytes() + (source.description().timestamped() ? sizeof(int64_t) : 0);
  most_rows = std::min(most_rows, limits.whole_bytes / row_bytes);
  for (RowBlock whole;;) {
    HARTLEY_ASSIGN(const RowBlock block, source.next());
    if (block.rows == 0 && whole.rows == 0)
      return error(Code::kInvalid, "{} has no rows to measure", limits.input);
    if (block.rows == 0) return whole;
    if (whole.rows > 0 && block.first != whole.end()) {
      return error(Code::kGap,
                   "rows {} to {} are missing from {}, so it is not one window; give {}",
                   whole.end(), block.first, limits.input, limits.window_hint);
    }
    extend(whole, block);
    if (!whole.marks.breaks.empty() && whole.marks.breaks.back() > whole.first) {
      return error(Code::kUsage, "{} has a break at row {}, so it is not one window; give {}",
                   limits.input, whole.marks.breaks.back(), limits.window_hint);
    }
    if (whole.rows > most_rows) {
      return error(Code::kUsage,
                   "{} has more than {} rows, which is too many for one window; choose one with {}",
                   limits.input, most_rows, limits.window_hint);
    }
  }
}

}  // namespace

Result<Measuring> Measuring::plan(Source& source, Measures measures, const Limits& limits) {
  if (measures.specs.empty()) measures.specs = default_measures();
  Measuring own(source);
  // Once before any row is read, so that a wrong SPEC does not wait for a long input.
  WindowDefaults defaults{source.description().clock, measures.window, measures.hop, 1};
  HARTLEY_ASSIGN(own.specs_, parse_measures(measures.specs, defaults));
  std::optional<uint64_t> whole_rows;  // The most, if all of them are a window.
  for (size_t i = 0; i < own.specs_.size(); ++i) {
    HARTLEY_TRY(Pipeline::check_results(source.description(), own.specs_[i]));
    if (measures.window.empty() && !names_window(measures.specs[i]))
      whole_rows =
          std::min(whole_rows.value_or(kMaxWindow), own.specs_[i].measure->longest_window());
  }
  HARTLEY_ASSIGN(own.block_, whole_rows ? read_whole(source, *whole_rows, limits) : source.next());
  HARTLEY_TRY(check_first_row(own.block_.first));
  defaults.rows = own.block_.rows;
  HARTLEY_ASSIGN(own.specs_, parse_measures(measures.specs, defaults));
  return own;
}

uint64_t Measuring::work_per_row() const {
  constexpr uint32_t kSomeWindows = 65536;
  uint64_t work = 0;
  for (const MeasureSpec& spec : specs_) {
    const uint64_t hop = std::min<uint64_t>(spec.hop, kMaxWindow);
    work += spec.measure->cpu_work({spec.window, hop, kSomeWindows}) / (hop * kSomeWindows);
  }
  return work * source_->description().channel_count();
}

Result<uint64_t> Measuring::run(Engine& engine, const Handlers& handlers,
                                const std::optional<Ration>& ration) {
  uint64_t rows = 0;
  // Windows start afresh behind missing rows, as they do behind a break.
  while (block_.rows > 0) {
    Processor processor(engine, source_->description(), block_.first, std::nullopt,
                        {.results = handlers.results});
    HARTLEY_TRY(processor.set_measures(specs_));
    if (ration) HARTLEY_TRY(processor.set_ration(*ration));
    for (RowOffset end = block_.first; block_.rows > 0 && block_.first == end;) {
      rows += block_.rows;
      end = block_.end();
      HARTLEY_TRY(processor.add(block_));
      if (!handlers.goes_on(block_)) HARTLEY_TRY(processor.catch_up());
      HARTLEY_ASSIGN(block_, source_->next());
    }
    HARTLEY_TRY(processor.finish());
  }
  return rows;
}

}  // namespace hartley
