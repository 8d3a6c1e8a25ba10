// Finding rows by their times.
#include "daemon/rpc/readers.h"
#include "daemon/rpc/row_cursor.h"

namespace hartley {

Status check_position(const Position& position, const Stream& stream) {
  if (!position.time || stream.description().clock.kind != Clock::Kind::kNone) return {};
  return error(Code::kUsage, "stream '{}' has no clock, so it has no times; give an offset",
               stream.name());
}

Result<bool> seek_time(const Call& call, const Stream& stream, int64_t time, RowOffset& from) {
  RowCursor cursor(call.services(), stream, {0});
  for (const RowOffset end = stream.standing().accepted; from < end;) {
    HARTLEY_TRY(call.check());
    HARTLEY_ASSIGN(RowCursor::Piece piece, cursor.at(from, end, {time, TimeRange::all().greatest}));
    cursor.decode(piece, from);
    for (; from < piece.rows.end(); from = from + 1) {
      if (piece.rows.time_of(stream.description().clock, from) >= time) return true;
    }
    from = piece.end;
  }
  return false;
}

Status narrow_to_times(const Call& call, const Stream& stream, TimeRange wanted, RowOffset& first,
                       RowOffset& end) {
  RowCursor cursor(call.services(), stream, {0});
  const RowOffset stop = std::min(end, stream.standing().accepted);
  RowOffset at = std::exchange(first, end = stop);
  const auto take = [&](RowOffset from, RowOffset to) {
    first = std::min(first, from);
    end = std::min(to, stop);
  };
  while (at < stop) {
    HARTLEY_TRY(call.check());
    // Asking for no time leaves the frame unread, and the index settles most of them.
    HARTLEY_ASSIGN(RowCursor::Piece piece, cursor.at(at, stop, TimeRange()));
    const TimeRange times = piece.entry.times;
    if (!times.empty() && wanted.contains(times.least) && wanted.contains(times.greatest)) {
      take(at, piece.end);
    } else if (!times.empty() && wanted.overlaps(times)) {
      HARTLEY_ASSIGN(piece, cursor.at(at, stop, wanted));
      cursor.decode(piece, at);
    }
    for (; at < std::min(piece.rows.end(), stop); at = at + 1) {
      if (wanted.contains(piece.rows.time_of(stream.description().clock, at))) take(at, at + 1);
    }
    at = piece.end;
  }
  return {};
}

}  // namespace hartley
