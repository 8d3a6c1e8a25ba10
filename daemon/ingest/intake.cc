#include "daemon/ingest/intake.h"

#include <algorithm>
#include <functional>

#include "kernels/core/clock.h"
#include "kernels/core/error.h"

namespace hartley {
namespace {

constexpr size_t kLongestBookmark = 1024;
constexpr size_t kMostChunkMarks = 65536;
constexpr size_t kMostEarlyRuns = 65536;
// Shorter runs would waste the bus, and those of the pool are gathered.
constexpr size_t kLeastBorrowedBytes = size_t{64} << 10;

// Without the anchor that is in force at `first` from before it.
Marks marks_within(const Marks& marks, RowOffset first, RowOffset end) {
  Marks part = slice(marks, first, end);
  std::erase_if(part.anchors, [&](const Anchor& anchor) { return anchor.offset < first; });
  return part;
}

template <typename List, typename Offset>
Status check_marks(std::string_view what, const List& marks, Offset offset_of,
                   const RowSpans& rows) {
  RowOffset least = rows.first;
  for (const auto& mark : marks) {
    const RowOffset offset = std::invoke(offset_of, mark);
    if (offset < least || offset >= rows.end()) {
      return error(Code::kInvalid,
                   "the {} at row {} is out of order or outside its chunk, rows {} to {}; send it "
                   "with the row that it marks",
                   what, offset, rows.first, rows.end());
    }
    least = offset + 1;
  }
  return {};
}

}  // namespace

Result<RowSpans> rows_of(const Chunk& chunk, const Description& description) {
  HARTLEY_TRY(chunk.fault);
  const size_t row_bytes = description.row_bytes();
  RowSpans rows{chunk.first, chunk.samples.size() / row_bytes, chunk.samples, chunk.times};
  if (chunk.samples.size() % row_bytes != 0) {
    return error(
        Code::kInvalid,
        "the chunk at row {} ends in a torn row: it has {} bytes, and a row of {} x {} has {}",
        chunk.first, chunk.samples.size(), name_of(description.type), description.channels.size(),
        row_bytes);
  }
  if (const size_t wanted = description.timestamped() ? rows.rows * sizeof(int64_t) : 0;
      chunk.times.size() != wanted) {
    return error(Code::kInvalid,
                 "the chunk at row {} has {} bytes of times, where {} rows with {} take {}",
                 chunk.first, chunk.times.size(), rows.rows, describe(description.clock), wanted);
  }
  if (chunk.first.value >= RowOffset::max().value - rows.rows) {
    return error(Code::kGap, "there is a gap: the offset {} is out of range", chunk.first);
  }
  if (!chunk.marks.anchors.empty() && description.clock.kind != Clock::Kind::kRate) {
    return error(Code::kInvalid, "the chunk at row {} has an anchor, but the stream has no rate",
                 chunk.first);
  }
  if (chunk.marks.size() > kMostChunkMarks || chunk.bookmark.size() > kLongestBookmark) {
    return error(
        Code::kLimit,
        "the chunk at row {} has {} marks and a bookmark of {} bytes; the limits are {} and {}",
        chunk.first, chunk.marks.size(), chunk.bookmark.size(), kMostChunkMarks, kLongestBookmark);
  }
  if (rows.rows == 0 && !chunk.bookmark.empty()) {
    return error(Code::kInvalid, "the chunk at row {} has a bookmark but no rows to keep it with",
                 chunk.first);
  }
  HARTLEY_TRY(check_marks("anchor", chunk.marks.anchors, &Anchor::offset, rows));
  HARTLEY_TRY(check_marks("break", chunk.marks.breaks, std::identity(), rows));
  return rows;
}

RowOffset first_difference(const RowSpans& rows, const RowSpans& kept, const Tolerance& tolerance) {
  const RowSpans given = rows.slice(kept.first, kept.end());
  uint64_t row =
      tolerance.mismatch(given.samples, kept.samples) / (kept.samples.size() / kept.rows);
  if (kept.times.size() > 0)
    row = std::min(row, given.times.mismatch(kept.times) / sizeof(int64_t));
  return kept.first + row;
}

Status check_resend(const RowSpans& rows, const Marks& marks, const RowSpans& kept,
                    const Marks& kept_marks, const Tolerance& tolerance) {
  RowOffset differs = first_difference(rows, kept, tolerance);
  const Marks sent = marks_within(marks, kept.first, kept.end());
  for (const Anchor& anchor : sent.anchors) {
    const auto found =
        std::ranges::lower_bound(kept_marks.anchors, anchor.offset, {}, &Anchor::offset);
    if (found == kept_marks.anchors.end() || *found != anchor)
      differs = std::min(differs, anchor.offset);
  }
  for (const RowOffset offset : sent.breaks) {
    if (!std::ranges::binary_search(kept_marks.breaks, offset)) differs = std::min(differs, offset);
  }
  if (differs == kept.end()) return {};
  return error(Code::kConflict,
               "the resend of row {} differs from the row that the stream has; rows cannot be "
               "changed, so open the stream again and go on from its end",
               differs);
}

Result<RowOffset> Intake::place(Ring& ring, const RowSpans& rows, const Marks& marks,
                                RowOffset from, RowOffset limit) {
  while (from < rows.end()) {
    const auto run = early_.upper_bound(from);
    const RowOffset held_to = run != early_.end() && run->second <= from ? run->first : ring.end();
    if (from < held_to) {
      const RowOffset stop = std::min(held_to, rows.end());
      HARTLEY_TRY(check_resend(rows, marks, ring.view(from, stop), ring.marks()));
      from = stop;
      continue;
    }
    if (from >= limit || (from > ring.end() && early_.size() >= kMostEarlyRuns)) break;
    const RowOffset stop =
        ring.reserve(std::min({rows.end(), limit, run == early_.end() ? limit : run->second}));
    if (stop <= from) break;
    const RowSpans part = rows.slice(from, stop);
    const bool borrows = !part.leases.empty() && part.samples.size() >= kLeastBorrowedBytes &&
                         from == ring.end() && early_.empty();
    borrows ? ring.borrow(part) : ring.write(part);
    if (marks.size() > 0) ring.add_marks(marks_within(marks, from, stop));
    note_written(ring, std::exchange(from, stop), stop);
  }
  return from;
}

void Intake::note_written(Ring& ring, RowOffset first, RowOffset end) {
  if (const auto before = early_.extract(first)) first = before.mapped();
  if (const auto after = early_.upper_bound(end); after != early_.end() && after->second == end) {
    end = early_.extract(after).key();
  }
  if (first == ring.end()) {
    ring.extend_to(end);
  } else {
    early_[end] = first;
  }
}

std::optional<RowOffset> Intake::first_early_row() const {
  return early_.empty() ? std::nullopt : std::optional(early_.begin()->second);
}

void Intake::drop_early_rows(Ring& ring) {
  early_.clear();
  ring.drop_marks_past_end();
}

std::optional<Bookmark> Bookmarks::at(RowOffset end) const {
  auto next = by_end_.upper_bound(end);
  if (next == by_end_.begin()) return std::nullopt;
  --next;
  return Bookmark{next->first, next->second};
}

void Bookmarks::thin(RowOffset after, RowOffset end) {
  const auto from = by_end_.upper_bound(after);
  if (from != by_end_.end() && from->first <= end)
    by_end_.erase(from, std::prev(by_end_.upper_bound(end)));
}

}  // namespace hartley
