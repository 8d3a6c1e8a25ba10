#include "daemon/history/row_cursor.h"
#include "daemon/rpc/readers.h"
#include "proto/convert.h"

namespace hartley {
namespace {

class Read {
 public:
  Read(const Call& call, Stream& stream, const v1::ReadRequest& request,
       const Send<ReadReply>& send)
      : call_(call),
        services_(call.services()),
        stream_(stream),
        description_(stream.description()),
        request_(request),
        send_(send),
        channels_(request.channels().begin(), request.channels().end()),
        cursor_(services_, stream, channels_) {}

  Status run() {
    HARTLEY_TRY(choose_range());
    const auto watcher = std::make_shared<Watcher>();
    if (request_.follow()) stream_.watch_rows(watcher);
    const StreamInfo info = stream_.info();
    if (!request_.follow()) end_ = std::min(end_, info.accepted);
    ReadReply reply;
    to_proto(info, *reply.message.mutable_stream());
    HARTLEY_TRY(send_(reply));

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
    HARTLEY_ASSIGN(const RowRange range, RowRange::between(start, end, stream_));
    at_ = range.first;
    end_ = range.end;
    times_ = range.times;
    wants_oldest_ = !start.offset && !start.time;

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
    const bool wants_frames = request_.frames() && channels_.empty();
    const RowOffset end = std::min(end_, standing.accepted);
    HARTLEY_ASSIGN(RowCursor::Piece piece,
                   wants_frames ? cursor_.at(at_, end, times_) : cursor_.read_on(at_, end, times_));
    const RowOffset first = std::exchange(at_, std::min(piece.end, end_));
    const bool is_first = std::exchange(wants_oldest_, false);
    const TimeRange& times = piece.entry.times;
    if (piece.frame && piece.entry.first == first && piece.end == at_ &&
        times_.contains(times.least) && times_.contains(times.greatest)) {
      return send_({.frame = piece.frame});
    }
    if (request_.follow() && !times.empty() && times.least > times_.greatest) end_ = at_;

    cursor_.decode(piece, first);
    if (piece.gap) {
      if (is_first && piece.gap->cause.code() == Code::kNotFound) {
        wants_oldest_ = true;
        return {};
      }
      if (piece.gap->cause.code() != Code::kNotFound)
        services_.metrics.count_error(piece.gap->cause.code());
      ReadReply reply;
      to_proto(Gap{first, at_, piece.gap->cause}, *reply.message.mutable_gap());
      return send_(reply);
    }
    if (piece.rows.rows == 0) return {};
    return send_matching(
        std::make_shared<const RowBlock>(std::move(piece.rows)), times, first,
        std::max(standing.durable, services_.store.is_durable() ? piece.entry.end : RowOffset()));
  }

  // Times may step back, so the wanted rows of one block may lie in several runs.
  Status send_matching(const std::shared_ptr<const RowBlock>& block, TimeRange span,
                       RowOffset first, RowOffset durable) {
    const auto time_of = [&](RowOffset row) { return block->time_of(description_.clock, row); };
    const bool by_time = times_ != TimeRange::all() && !holds_all(span);
    for (RowOffset stop = first; first < at_; first = stop + 1) {
      stop = by_time ? first : at_;
      while (stop < at_ && times_.contains(time_of(stop))) stop = stop + 1;
      if (stop > first) {
        HARTLEY_TRY(send_rows(stop - first == block->rows
                                  ? block
                                  : std::make_shared<const RowBlock>(slice(*block, first, stop)),
                              stop > durable));
      }
      if (request_.follow() && stop < at_ && time_of(stop) > times_.greatest) end_ = at_ = stop;
    }
    return {};
  }

  bool holds_all(TimeRange span) const {
    return !span.empty() && times_.contains(span.least) && times_.contains(span.greatest);
  }

  Status send_rows(std::shared_ptr<const RowBlock> block, bool is_provisional) {
    ReadReply reply;
    reply.message.set_provisional(is_provisional);
    v1::Rows& rows = *reply.message.mutable_rows();
    rows.set_first_offset(block->first.value);
    rows.set_count(block->rows);
    put_marks(block->marks, rows);
    rows.mutable_error_bounds()->Add(block->error_bounds.begin(), block->error_bounds.end());
    reply.rows = std::move(block);
    return send_(reply);
  }

  const Call& call_;
  Services& services_;
  Stream& stream_;
  const Description& description_;
  const v1::ReadRequest& request_;
  const Send<ReadReply>& send_;
  const std::vector<uint32_t> channels_;
  RowCursor cursor_;
  RowOffset at_;
  bool wants_oldest_ = false;  // So rows that have expired are no gap until some have been sent.
  RowOffset end_;
  TimeRange times_ = TimeRange::all();
};

}  // namespace

Status serve_read(const Call& call, const v1::ReadRequest& request, const Send<ReadReply>& send) {
  HARTLEY_TRY(call.caller.may(Right::kRead, request.stream()));
  HARTLEY_ASSIGN(const StreamPtr stream, call.registry.find(request.stream(), request.stream_id()));
  return Read(call, *stream, request, send).run();
}

}  // namespace hartley
