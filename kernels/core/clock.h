// How rows map to time, and cutting marks and rows to a range.
#pragma once

#include <limits>
#include <span>

#include "hartley/types.h"
#include "kernels/core/text.h"

namespace hartley {

// Either term of a rate is at most this, which keeps the arithmetic inside 128 bits.
constexpr uint64_t kMaxRateTerm = 1'000'000'000'000;

// Both ends are included. The default is the empty range.
struct TimeRange {
  int64_t least = std::numeric_limits<int64_t>::max();
  int64_t greatest = std::numeric_limits<int64_t>::min();

  static constexpr TimeRange all() { return {TimeRange().greatest, TimeRange().least}; }
  bool empty() const { return least > greatest; }
  bool contains(int64_t time) const { return time >= least && time <= greatest; }
  bool overlaps(const TimeRange& other) const {
    return least <= other.greatest && other.least <= greatest;
  }
  void add(int64_t time) {
    least = std::min(least, time);
    greatest = std::max(greatest, time);
  }
  bool operator==(const TimeRange&) const = default;
};

Result<Rate> parse_rate(std::string_view text);  // 360, 0.5 or 1/300
std::string format_rate(Rate rate);
std::string describe(const Clock& clock);

// The rows in `span`, to the nearest.
uint64_t rows_in(Rate rate, Duration span);

// The time of `row`, rounded down to the ns. Before any anchor, row 0 is at time 0.
int64_t time_at(Rate rate, std::span<const Anchor> anchors, RowOffset row);
TimeRange time_range(Rate rate, std::span<const Anchor> anchors, RowOffset first, RowOffset end);

// The marks of rows [first, end), and the anchor in force at `first`.
Marks slice(const Marks& marks, RowOffset first, RowOffset end);
// Adds marks at any offsets. An anchor replaces one at the same offset.
void merge(Marks& marks, const Marks& more);

// Rows [first, end) of a block that holds them.
RowBlock slice(const RowBlock& block, RowOffset first, RowOffset end);
// Appends the rows that follow `block`.
void extend(RowBlock& block, const RowBlock& more);

}  // namespace hartley
