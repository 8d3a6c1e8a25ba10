#include "backlog.h"

#include <algorithm>

#include "kernels/core/bytes.h"
#include "kernels/core/clock.h"
#include "proto/convert.h"

namespace hartley {
namespace {

// What a chunk counts for besides its rows, and each mark.
constexpr size_t kChunkOverhead = 64;
constexpr size_t kMostChunkMarks = 4096;
// Smaller writes are joined to the one before.
constexpr size_t kSmallBytes = size_t{64} << 10;

}  // namespace

size_t Backlog::Chunk::bytes() const {
  return samples.size() + times.size() + fields.bookmark().size() +
         (1 + fields.anchors_size() + fields.breaks_size()) * kChunkOverhead;
}

size_t Backlog::Piece::bytes() const {
  return sizeof(Piece) + rows.samples.size() + bytes_of(rows.times).size() + bookmark.size();
}

void Backlog::add(RowBlock rows, std::string bookmark) {
  Piece piece{std::move(rows), std::move(bookmark)};
  Piece* const last = pieces_.empty() ? nullptr : pieces_.back().get();
  if (last != nullptr && piece.bytes() < kSmallBytes && last->bytes() < kChunkBytes &&
      last->bookmark.empty() && !last->is_sealed) {
    bytes_ -= last->bytes();
    extend(last->rows, piece.rows);
    last->bookmark = std::move(piece.bookmark);
  } else {
    pieces_.push_back(std::make_shared<Piece>(std::move(piece)));
  }
  bytes_ += pieces_.back()->bytes();
}

Backlog::Chunk Backlog::cut(RowOffset first, RowOffset limit) {
  const std::shared_ptr<Piece>& piece =
      *std::ranges::upper_bound(pieces_, first, {}, [](const auto& p) { return p->rows.end(); });
  piece->is_sealed = true;
  const RowBlock& rows = piece->rows;
  const size_t row_bytes = rows.samples.size() / rows.rows;
  const size_t time_bytes = rows.times.empty() ? 0 : sizeof(int64_t);
  RowOffset end = std::min({rows.end(), limit, first + kChunkBytes / (row_bytes + time_bytes)});
  Marks marks = slice(rows.marks, first, end);
  if (marks.size() > kMostChunkMarks) {
    end = std::min(end, first + kMostChunkMarks);
    marks = slice(marks, first, end);
  }
  std::erase_if(marks.anchors, [&](const Anchor& anchor) { return anchor.offset < first; });

  const auto part = [&](ByteView column, size_t each) {
    return column.subspan((first - rows.first) * each, (end - first) * each);
  };
  Chunk chunk{
      {}, end, part(rows.samples, row_bytes), part(bytes_of(rows.times), time_bytes), piece};
  chunk.fields.set_first_offset(first.value);
  put_marks(marks, chunk.fields);
  if (end == rows.end() && !piece->bookmark.empty()) chunk.fields.set_bookmark(piece->bookmark);
  return chunk;
}

void Backlog::drop_before(RowOffset end) {
  for (; !pieces_.empty() && pieces_.front()->rows.end() <= end; pieces_.pop_front())
    bytes_ -= pieces_.front()->bytes();
}

}  // namespace hartley
