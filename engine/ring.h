#pragma once

#include "engine/pool.h"
#include "kernels/core/span_list.h"

namespace hartley {

// Keeps in place memory that its lender can still write. Whatever is computed from such memory is
// computed from one copy of it.
using Lease = std::shared_ptr<const void>;

// Whole rows that lie elsewhere: their samples and, on a timestamp clock, their times.
struct RowSpans {
  RowOffset first;
  uint64_t rows = 0;
  SpanList samples;
  SpanList times;
  std::vector<Lease> leases;  // Of the samples.

  static RowSpans of(const RowBlock& block);
  RowOffset end() const { return first + rows; }
  RowSpans slice(RowOffset from, RowOffset to) const;
};

// A stream's recent rows, in blocks of the pool. Not thread-safe, but rows that have been written
// stay where they are until they are released, so other threads may read them.
class Ring {
 public:
  Ring(Pool& pool, const Description& description, RowOffset first);
  ~Ring();
  Ring(const Ring&) = delete;
  Ring& operator=(const Ring&) = delete;

  Pool::Account& account() { return account_; }

  // Rows [begin, end) are all there. More may have been written beyond a hole.
  RowOffset begin() const { return begin_; }
  RowOffset end() const { return end_; }
  const Marks& marks() const { return marks_; }

  // Takes blocks for the rows up to `wanted`, and returns how far there is room.
  RowOffset reserve(RowOffset wanted);
  // The rows must have been reserved.
  void write(const RowSpans& rows);
  // The same for rows at the end whose samples are one span under a lease: those stay where they
  // are. No rows may have been written beyond them.
  void borrow(const RowSpans& rows);
  // Rows before this are not borrowed.
  RowOffset owned_end() const { return loans_.empty() ? end_ : loans_.front().first; }
  // Copies the borrowed rows to their blocks.
  void own_all();
  void add_marks(const Marks& marks);
  void extend_to(RowOffset end);
  // Forgets the marks of rows that have not arrived.
  void drop_marks_past_end();

  RowSpans view(RowOffset first, RowOffset end) const;
  RowBlock copy(RowOffset first, RowOffset end) const;
  int64_t time_of(RowOffset row) const;

  // Gives back the blocks that hold only rows before `keep`. A ring left empty gives back all
  // its blocks, unless it holds rows beyond a hole.
  void release(RowOffset keep, bool holds_early_rows);

 private:
  // The samples, or the times.
  struct Column {
    uint32_t row_bytes = 0;
    uint64_t first_block = 0;
    std::deque<uint8_t*> blocks;

    template <typename Visit>
    void each_span(RowOffset first, RowOffset end, Visit&& visit) const;
    void write(RowOffset first, RowOffset end, const SpanList& from) const;
  };

  struct Loan {
    RowOffset first;
    RowOffset end;
    const uint8_t* samples;
    Lease lease;
  };

  const Clock clock_;
  Pool::Account account_;
  Column samples_;
  Column times_;
  std::vector<Loan> loans_;  // In order. Their blocks are reserved, and untouched.
  RowOffset begin_;
  RowOffset end_;
  Marks marks_;
};

}  // namespace hartley
