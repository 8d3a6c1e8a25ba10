#include "daemon/rpc/readers.h"
#include "formats/description.h"
#include "kernels/codec/frame_cpu.h"
#include "proto/convert.h"

namespace hartley {
namespace {

// One stream's rows from the store, and past its end from the ring.
class RowCursor {
 public:
  RowCursor(Store& store, const Stream& stream) : stream_(stream), walk_(store, stream.id()) {}

  // The piece that holds row `from`. It has rows in place of a frame if they came from the ring.
  struct Piece : FrameWalk::Step {
    RowBlock rows;
  };

  Result<Piece> at(RowOffset from, RowOffset end, TimeRange wanted) {
    Piece piece{{}, stream_.unframed_rows(from, end)};
    piece.end = piece.rows.end();
    if (piece.rows.rows > 0) return piece;
    const Stream::Standing standing = stream_.standing();
    HARTLEY_TRY(standing.ended);
    HARTLEY_ASSIGN(static_cast<FrameWalk::Step&>(piece), walk_.at(from, standing.framed, wanted));
    // A stream that was deleted meanwhile has not been damaged.
    if (piece.gap) HARTLEY_TRY(stream_.standing().ended);
    return piece;
  }

  // Turns the frame into rows, or into a gap.
  void decode(Piece& piece, RowOffset from, std::span<const uint32_t> channels) {
    if (!piece.frame) return;
    Result<RowBlock> rows = decode_frame(*std::exchange(piece.frame, nullptr), scratch_, channels);
    if (rows.ok()) {
      piece.rows = *std::move(rows);
    } else {
      piece.gap = {from, piece.end, rows.status()};
    }
  }

 private:
  const Stream& stream_;
  FrameWalk walk_;
  Scratch scratch_;
};

class Read {
 public:
  Read(const Call& call, Stream& stream, const v1::ReadRequest& request,
       const Send<v1::ReadResponse>& send)
      : call_(call),
        services_(call.services()),
        stream_(stream),
        description_(stream.description()),
        request_(request),
        send_(send),
        channels_(request.channels().begin(), request.channels().end()),
        cursor_(services_.store, stream) {}

  Status run() {
    HARTLEY_TRY(choose_range());
    const auto watcher = std::make_shared<Watcher>();
    if (request_.follow()) stream_.watch_rows(watcher);
    const StreamInfo info = stream_.info();
    if (!request_.follow()) end_ = std::min(end_, info.accepted);
    v1::ReadResponse response;
    to_proto(info, *response.mutable_stream());
    HARTLEY_TRY(send_(response));

    while (at_ < end_) {
      const Stream::Standing standing = stream_.standing();
      HARTLEY_TRY(standing.ended);
      HARTLEY_TRY(call_.check());
      HARTLEY_TRY(call_.caller.may(Right::kRead, stream_.name()));
      if (at_ < standing.accepted) {
        HARTLEY_TRY(send_piece(standing));
      } else {
        watcher->wait(kReaderNap);
      }
    }
    return {};
  }

 private:
  Status choose_range() {
    const Position start = from_proto(request_.start());
    const Position end = from_proto(request_.end());
    HARTLEY_TRY(check_position(start, stream_));
    HARTLEY_TRY(check_position(end, stream_));
    if ((end.offset && start.offset > end.offset) || (end.time && start.time > end.time)) {
      return error(Code::kUsage, "the range ends before it starts");
    }
    at_ = start.offset.value_or(RowOffset());
    wants_oldest_ = !start.offset && !start.time;
    end_ = end.offset.value_or(RowOffset::max());
    times_.least = start.time.value_or(times_.least);
    if (end.time && *end.time <= times_.least) end_ = at_;
    if (end.time && *end.time > times_.least) times_.greatest = *end.time - 1;

    if (channels_.size() > description_.channels.size())
      return error(Code::kUsage, "more channels are asked for than the stream has");
    for (const uint32_t channel : channels_) {
      if (channel < description_.channel_count()) continue;
      return error(Code::kUsage, "stream '{}' has no channel {}; its last is {}", stream_.name(),
                   channel, description_.channel_count() - 1);
    }
    return {};
  }

  Status send_piece(const Stream::Standing& standing) {
    HARTLEY_ASSIGN(RowCursor::Piece piece,
                   cursor_.at(at_, std::min(end_, standing.accepted), times_));
    const RowOffset first = std::exchange(at_, std::min(piece.end, end_));
    const bool is_first = std::exchange(wants_oldest_, false);
    const TimeRange& times = piece.entry.times;
    v1::ReadResponse response;
    if (piece.frame && request_.frames() && channels_.empty() && piece.entry.first == first &&
        piece.end == at_ && times_.contains(times.least) && times_.contains(times.greatest)) {
      response.mutable_frame()->assign(text_of(*piece.frame));
      return send_(response);
    }
    if (request_.follow() && !times.empty() && times.least > times_.greatest) end_ = at_;

    cursor_.decode(piece, first, channels_);
    if (piece.gap) {
      if (is_first && piece.gap->cause.code() == Code::kNotFound) {
        wants_oldest_ = true;
        return {};
      }
      if (piece.gap->cause.code() != Code::kNotFound)
        services_.metrics.count_error(piece.gap->cause.code());
      to_proto(Gap{first, at_, piece.gap->cause}, *response.mutable_gap());
      return send_(response);
    }
    if (piece.rows.rows == 0) return {};
    if (!channels_.empty()) select_channels(piece.rows, description_, channels_);
    return send_matching(
        piece.rows, first,
        std::max(standing.durable, services_.store.is_durable() ? piece.entry.end : RowOffset()));
  }

  // Times may step back, so the wanted rows of one block may lie in several runs.
  Status send_matching(const RowBlock& block, RowOffset first, RowOffset durable) {
    const bool by_time = times_ != TimeRange::all();
    const auto time_of = [&](RowOffset row) { return block.time_of(description_.clock, row); };
    for (RowOffset stop = first; first < at_; first = stop + 1) {
      stop = by_time ? first : at_;
      while (stop < at_ && times_.contains(time_of(stop))) stop = stop + 1;
      if (stop > first) {
        v1::ReadResponse response;
        response.set_provisional(stop > durable);
        to_proto(stop - first == block.rows ? block : slice(block, first, stop),
                 *response.mutable_rows());
        HARTLEY_TRY(send_(response));
      }
      if (request_.follow() && stop < at_ && time_of(stop) > times_.greatest) end_ = at_ = stop;
    }
    return {};
  }

  const Call& call_;
  Services& services_;
  Stream& stream_;
  const Description& description_;
  const v1::ReadRequest& request_;
  const Send<v1::ReadResponse>& send_;
  const std::vector<uint32_t> channels_;
  RowCursor cursor_;
  RowOffset at_;
  bool wants_oldest_ = false;  // So rows that have expired are no gap until some have been sent.
  RowOffset end_;
  TimeRange times_ = TimeRange::all();
};

}  // namespace

Status check_position(const Position& position, const Stream& stream) {
  if (!position.time || stream.description().clock.kind != Clock::Kind::kNone) return {};
  return error(Code::kUsage, "stream '{}' has no clock, so it has no times; give an offset",
               stream.name());
}

Result<bool> seek_time(const Call& call, const Stream& stream, int64_t time, RowOffset& from) {
  RowCursor cursor(call.services().store, stream);
  for (const RowOffset end = stream.standing().accepted; from < end;) {
    HARTLEY_TRY(call.check());
    HARTLEY_ASSIGN(RowCursor::Piece piece, cursor.at(from, end, {time, TimeRange::all().greatest}));
    cursor.decode(piece, from, std::array{0U});
    for (; from < piece.rows.end(); from = from + 1) {
      if (piece.rows.time_of(stream.description().clock, from) >= time) return true;
    }
    from = piece.end;
  }
  return false;
}

Status narrow_to_times(const Call& call, const Stream& stream, TimeRange wanted, RowOffset& first,
                       RowOffset& end) {
  RowCursor cursor(call.services().store, stream);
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
      cursor.decode(piece, at, std::array{0U});
    }
    for (; at < std::min(piece.rows.end(), stop); at = at + 1) {
      if (wanted.contains(piece.rows.time_of(stream.description().clock, at))) take(at, at + 1);
    }
    at = piece.end;
  }
  return {};
}

Status serve_read(const Call& call, const v1::ReadRequest& request,
                  const Send<v1::ReadResponse>& send) {
  HARTLEY_TRY(call.caller.may(Right::kRead, request.stream()));
  HARTLEY_ASSIGN(const StreamPtr stream, call.registry.find(request.stream(), request.stream_id()));
  return Read(call, *stream, request, send).run();
}

}  // namespace hartley
