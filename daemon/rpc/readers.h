// The Read, Subscribe and Backup calls. Each has a thread, and a slow client slows only that.
#pragma once

#include "daemon/rpc/call.h"

namespace hartley {

// Waits for room, and fails once the client has gone.
template <typename Response>
using Send = std::function<Status(const Response&)>;

// How long a reader sleeps between checks.
constexpr std::chrono::milliseconds kReaderNap{200};

// A ReadResponse whose bulk is kept apart, so that it is sent with no copy.
struct ReadReply {
  v1::ReadResponse message;
  std::shared_ptr<const RowBlock> rows;  // Has the samples and times of message.rows().
  SharedBytes frame;
};

Status serve_read(const Call& call, const v1::ReadRequest& request, const Send<ReadReply>& send);
Status serve_subscribe(const Call& call, const v1::SubscribeRequest& request,
                       const Send<v1::SubscribeResponse>& send);
Status serve_backup(const Call& call, const v1::BackupRequest& request,
                    const Send<v1::BackupResponse>& send);

// Fails if a position is a time and the stream has no clock.
Status check_position(const Position& position, const Stream& stream);

// Moves `from` to the first row whose time is `time` or later. Returns false, with `from` at the
// stream's end, if there is none yet. It passes over rows that are gone.
Result<bool> seek_time(const Call& call, const Stream& stream, int64_t time, RowOffset& from);
// Narrows [first, end) to run from the first to the last row whose time is wanted. With no such
// row, it leaves the range empty, at the end of the rows that there are.
Status narrow_to_times(const Call& call, const Stream& stream, TimeRange wanted, RowOffset& first,
                       RowOffset& end);

}  // namespace hartley
