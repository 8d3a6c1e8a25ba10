#include "engine/ring.h"

#include <algorithm>

#include "kernels/core/bytes.h"
#include "kernels/core/clock.h"
#include "kernels/core/error.h"
#include "kernels/core/far_copy.h"

namespace hartley {
namespace {

constexpr size_t kBlock = Pool::kBlockBytes;
// Rows that come in longer runs than this are read next by a lane, on another core or the GPU.
constexpr size_t kLeastFarBytes = size_t{128} << 10;

}  // namespace

RowSpans RowSpans::of(const RowBlock& block) {
  return {block.first, block.rows, SpanList(block.samples), SpanList(bytes_of(block.times))};
}

RowSpans RowSpans::slice(RowOffset from, RowOffset to) const {
  const auto part = [&](const SpanList& column) {
    const size_t row_bytes = column.size() / rows;
    return column.slice((from - first) * row_bytes, (to - from) * row_bytes);
  };
  return {from, to - from, part(samples), part(times), leases};
}

template <typename Visit>
void Ring::Column::each_span(RowOffset first, RowOffset end, Visit&& visit) const {
  const uint64_t stop = end.value * row_bytes;
  for (uint64_t at = first.value * row_bytes; at < stop;) {
    const size_t size = std::min(kBlock - at % kBlock, stop - at);
    visit(blocks.at(at / kBlock - first_block) + at % kBlock, size);
    at += size;
  }
}

Ring::Ring(Pool& pool, const Description& description, RowOffset first)
    : clock_(description.clock), account_(pool), begin_(first), end_(first) {
  samples_.row_bytes = description.row_bytes();
  times_.row_bytes = description.timestamped() ? sizeof(int64_t) : 0;
  release(first, false);
}

Ring::~Ring() {
  for (Column* column : {&samples_, &times_}) account_.give(column->blocks.size(), column->blocks);
}

RowOffset Ring::reserve(RowOffset wanted) {
  const auto reserve_column = [&](Column& column, RowOffset to) {
    const uint64_t have = column.first_block + column.blocks.size();
    const uint64_t need = ceil_div(to.value * column.row_bytes, kBlock);
    if (need > have) account_.take(need - have, column.blocks);
    const uint64_t room = (column.first_block + column.blocks.size()) * kBlock / column.row_bytes;
    return std::clamp(RowOffset(room), end_, to);
  };
  if (wanted <= end_) return wanted;
  if (times_.row_bytes == 0) return reserve_column(samples_, wanted);
  // A block at a time, so that neither column takes the blocks that the other one needs.
  const uint64_t step = std::max<uint64_t>(1, kBlock / std::max(samples_.row_bytes, 8U));
  for (RowOffset reached = end_;;) {
    const RowOffset next = std::min(wanted, reached + step);
    reached = reserve_column(times_, reserve_column(samples_, next));
    if (reached < next || reached == wanted) return reached;
  }
}

void Ring::Column::write(RowOffset first, RowOffset end, const SpanList& from) const {
  // Neighbouring blocks are joined first, because one long copy is faster than many short ones.
  SpanList to;
  each_span(first, end, [&](uint8_t* at, size_t size) { to.append({at, size}); });
  size_t done = 0;
  for (const ByteView span : to.spans()) {
    const SpanList part = from.slice(done, span.size());
    auto* const at = const_cast<uint8_t*>(span.data());
    from.size() < kLeastFarBytes ? part.copy_to(at) : far_copy(part, at);
    done += span.size();
  }
}

void Ring::write(const RowSpans& rows) {
  samples_.write(rows.first, rows.end(), rows.samples);
  times_.write(rows.first, rows.end(), rows.times);
}

void Ring::borrow(const RowSpans& rows) {
  HARTLEY_CHECK(rows.first == end_ && rows.samples.spans().size() == 1 && rows.leases.size() == 1);
  loans_.push_back({rows.first, rows.end(), rows.samples.spans()[0].data(), rows.leases[0]});
  times_.write(rows.first, rows.end(), rows.times);
}

void Ring::own_all() {
  for (const Loan& loan : std::exchange(loans_, {})) {
    samples_.write(loan.first, loan.end,
                   SpanList({loan.samples, (loan.end - loan.first) * samples_.row_bytes}));
  }
}

void Ring::add_marks(const Marks& marks) { merge(marks_, marks); }

void Ring::extend_to(RowOffset end) {
  HARTLEY_CHECK(end >= end_);
  end_ = end;
}

void Ring::drop_marks_past_end() {
  std::erase_if(marks_.anchors, [&](const Anchor& anchor) { return anchor.offset >= end_; });
  std::erase_if(marks_.breaks, [&](RowOffset offset) { return offset >= end_; });
}

RowSpans Ring::view(RowOffset first, RowOffset end) const {
  HARTLEY_CHECK(begin_ <= first && first <= end);
  RowSpans rows{first, end - first};
  const auto add = [&](const uint8_t* at, size_t size) { rows.samples.append({at, size}); };
  RowOffset reached = first;
  for (auto loan = std::ranges::upper_bound(loans_, first, {}, &Loan::end);
       loan != loans_.end() && loan->first < end; ++loan) {
    const RowOffset from = std::max(reached, loan->first);
    samples_.each_span(reached, from, add);
    reached = std::min(end, loan->end);
    add(loan->samples + (from - loan->first) * samples_.row_bytes,
        (reached - from) * samples_.row_bytes);
    if (rows.leases.empty() || rows.leases.back() != loan->lease)
      rows.leases.push_back(loan->lease);
  }
  samples_.each_span(reached, end, add);
  times_.each_span(first, end, [&](uint8_t* at, size_t size) { rows.times.append({at, size}); });
  return rows;
}

RowBlock Ring::copy(RowOffset first, RowOffset end) const {
  const RowSpans rows = view(first, end);
  RowBlock block{.first = first, .rows = rows.rows, .marks = slice(marks_, first, end)};
  rows.samples.append_to(block.samples);
  block.times.resize(rows.times.size() / sizeof(int64_t));
  rows.times.copy_to(reinterpret_cast<uint8_t*>(block.times.data()));
  return block;
}

int64_t Ring::time_of(RowOffset row) const {
  if (clock_.kind == Clock::Kind::kRate) return time_at(clock_.rate, marks_.anchors, row);
  int64_t time = 0;
  times_.each_span(row, row + 1, [&](uint8_t* at, size_t) { time = load<int64_t>(at); });
  return time;
}

void Ring::release(RowOffset keep, bool holds_early_rows) {
  HARTLEY_CHECK(keep <= end_);
  begin_ = std::max(begin_, keep);
  loans_.erase(loans_.begin(), std::ranges::upper_bound(loans_, begin_, {}, &Loan::end));
  if (!loans_.empty() && loans_.front().first < begin_) {
    Loan& loan = loans_.front();
    loan.samples += (begin_ - std::exchange(loan.first, begin_)) * samples_.row_bytes;
  }
  const bool empty = begin_ == end_ && !holds_early_rows;
  for (Column* column : {&samples_, &times_}) {
    const uint64_t first_block = begin_.value * column->row_bytes / kBlock;
    const size_t held = column->blocks.size();
    account_.give(empty ? held : std::min(held, first_block - column->first_block), column->blocks);
    column->first_block = first_block;
  }
  auto in_force = std::ranges::upper_bound(marks_.anchors, begin_, {}, &Anchor::offset);
  // An anchor at the end has no row yet and may still be dropped, so the one before it stays.
  if (in_force != marks_.anchors.begin() && in_force[-1].offset == end_) --in_force;
  if (in_force != marks_.anchors.begin())
    marks_.anchors.erase(marks_.anchors.begin(), in_force - 1);
  marks_.breaks.erase(marks_.breaks.begin(), std::ranges::lower_bound(marks_.breaks, begin_));
}

}  // namespace hartley
