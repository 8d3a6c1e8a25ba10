// The Read and Subscribe calls. Each has a thread, and a slow client slows only that.
#pragma once

#include "daemon/ingest/registry.h"
#include "hartley/v1/service.pb.h"

namespace hartley {

template <typename Response>
struct Replies {
  // Waits for room, and fails once the client has gone.
  std::function<Status(const Response&)> send;
  // Fails once the client has gone or the daemon is stopping.
  std::function<Status()> check;
};

// How long a reader sleeps between checks.
constexpr std::chrono::milliseconds kReaderNap{200};

Status serve_read(Registry& registry, const v1::ReadRequest& request,
                  const Replies<v1::ReadResponse>& replies);
Status serve_subscribe(Registry& registry, const v1::SubscribeRequest& request,
                       const Replies<v1::SubscribeResponse>& replies);

// Fails if a position is a time and the stream has no clock.
Status check_position(const Position& position, const Stream& stream);

// Moves `from` to the first row whose time is `time` or later. Returns false, with `from` at the
// stream's end, if there is none yet.
Result<bool> seek_time(Store& store, const Stream& stream, int64_t time, RowOffset& from);

}  // namespace hartley
