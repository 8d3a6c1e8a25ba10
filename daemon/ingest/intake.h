// Puts a writer's chunks in their places, whatever their order, and tells resends from conflicts.
#pragma once

#include <optional>

#include "engine/ring.h"
#include "kernels/codec/loss.h"

namespace hartley {

// Its bytes belong to the message that brought them, or to a writer's shared buffer.
struct Chunk {
  RowOffset first;
  SpanList samples;
  SpanList times;
  Marks marks;
  bool flush = false;
  std::string bookmark;
  Lease lease;   // Of shared samples.
  Status fault;  // Why its bytes cannot be found.
};

// Checks the chunk against the stream, and gives its rows.
Result<RowSpans> rows_of(const Chunk& chunk, const Description& description);

// The first row of `kept` that is not what the stream would have of `rows`, which cover it; or else
// its end.
RowOffset first_difference(const RowSpans& rows, const RowSpans& kept, const Tolerance& tolerance);

// Fails unless `kept`, which covers some of the chunk's rows, matches them and has their marks.
Status check_resend(const RowSpans& rows, const Marks& marks, const RowSpans& kept,
                    const Marks& kept_marks, const Tolerance& tolerance = {});

// Rows that have arrived beyond a hole wait in the ring, past its end. Not thread-safe.
class Intake {
 public:
  // Takes the rows from `from`, which is in the ring or past it, as far as `limit` and the pool
  // allow. Returns how far it got. The ring borrows long runs under a lease.
  Result<RowOffset> place(Ring& ring, const RowSpans& rows, const Marks& marks, RowOffset from,
                          RowOffset limit);

  std::optional<RowOffset> first_early_row() const;
  void drop_early_rows(Ring& ring);

 private:
  void note_written(Ring& ring, RowOffset first, RowOffset end);

  std::map<RowOffset, RowOffset> early_;  // The first row of each run, by its end.
};

// The bookmarks that a frame or a journal record may yet have to carry. Not thread-safe.
class Bookmarks {
 public:
  void add(Bookmark bookmark) { by_end_[bookmark.end] = std::move(bookmark.value); }
  size_t size() const { return by_end_.size(); }
  // The last whose chunk ends at or before `end`.
  std::optional<Bookmark> at(RowOffset end) const;
  // Forgets those past `after` that at() needs for no offset from `end` on.
  void thin(RowOffset after, RowOffset end);
  void drop_past(RowOffset end) { by_end_.erase(by_end_.upper_bound(end), by_end_.end()); }

 private:
  std::map<RowOffset, std::string> by_end_;
};

}  // namespace hartley
