#include "native/recording.h"

#include "kernels/core/error.h"

namespace hartley::python {

void Recording::add(const RowBlock& block) {
  if (block.rows == 0) return;
  const bool follows = rows.rows > 0 && block.first == end;
  if (rows.rows == 0) first = block.first;
  const auto own = [&](RowOffset offset) { return rows.end() + (offset - block.first); };
  if (!follows && rows.rows > 0) rows.marks.breaks.push_back(rows.end());
  if (!follows && description.clock.kind == Clock::Kind::kRate) {
    const Anchor anchor{rows.end(), block.time_of(description.clock, block.first)};
    if (anchor != Anchor()) rows.marks.anchors.push_back(anchor);
  }
  for (const Anchor& anchor : block.marks.anchors) {
    if (anchor.offset > block.first || (follows && anchor.offset == block.first))
      rows.marks.anchors.push_back({own(anchor.offset), anchor.time});
  }
  for (const RowOffset offset : block.marks.breaks) {
    if (offset > block.first || (follows && offset == block.first))
      rows.marks.breaks.push_back(own(offset));
  }
  rows.samples.insert(rows.samples.end(), block.samples.begin(), block.samples.end());
  rows.times.insert(rows.times.end(), block.times.begin(), block.times.end());
  rows.rows += block.rows;
  end = block.end();
}

Result<std::vector<Recording>> load_file(const std::string& path, const SourceOptions& options,
                                         bool takes_all, const Call& call) {
  HARTLEY_ASSIGN(const std::unique_ptr<Input> input, Input::open(path));
  Sources sources(1);
  if (takes_all) {
    HARTLEY_ASSIGN(sources, open_sources(*input, options));
  } else {
    HARTLEY_ASSIGN(sources[0], open_source(*input, options));
  }
  std::vector<Recording> recordings;
  for (const std::unique_ptr<Source>& source : sources) {
    Recording& recording = recordings.emplace_back(Recording{source->description()});
    // A header may promise more than its file has.
    const uint64_t row_bytes = recording.description.row_bytes();
    recording.rows.samples.reserve(
        std::min(source->expected_rows().value_or(0), 4 * input->size().value_or(0) / row_bytes) *
        row_bytes);
    while (true) {
      HARTLEY_TRY(call.poll());
      HARTLEY_ASSIGN(const RowBlock block, source->next());
      if (block.rows == 0) break;
      recording.add(block);
    }
  }
  return recordings;
}

}  // namespace hartley::python
