#pragma once

#include <condition_variable>
#include <deque>
#include <thread>

#include "client/connection.h"
#include "client/shared_buffer.h"
#include "load/schedule.h"
#include "proto/splicer.h"

namespace hartley {

// One connection of a load. Its functions are the load's steps, each of which blocks.
class Feeder {
 public:
  // A stream's chunks `turn`, `turn + turns` and so on.
  struct Share {
    uint32_t stream = 0;
    uint32_t turn = 0;
    uint32_t turns = 1;
  };

  // The shares rise by stream.
  Feeder(const Schedule& schedule, Connection& connection, const Connection::Stub& stub,
         std::span<const Share> shares);
  ~Feeder();
  Feeder(const Feeder&) = delete;
  Feeder& operator=(const Feeder&) = delete;

  // Shares of the first turn create their streams and set their tokens, which the others need.
  Status open(std::span<std::string> tokens);
  Status share_memory();
  // Until the schedule ends. Raises each of `ends` to where its stream's chunks have got.
  Status send(std::span<std::atomic<uint64_t>> ends);
  // Sends its chunks below `ends` too, and waits until all of those rows are kept.
  Status finish(std::span<const std::atomic<uint64_t>> ends);
  Status flush();
  // `kept` is when the load's last row was.
  void add_to(LoadReport& report, Schedule::Time kept) const;

 private:
  struct Sent {
    RowOffset end;
    Schedule::Time since;
  };
  struct Handle {
    Share share;
    uint64_t chunk = 0;      // The next to send, or the one that is partly sent.
    uint64_t due = 0;        // Those before this may be sent.
    uint64_t scheduled = 0;  // Those before this fell due before the end.
    RowOffset sent;
    RowOffset end;  // Of the stream, once that is known.
    RowOffset limit;
    RowOffset kept;
    RowOffset framed;
    std::deque<Sent> unkept;
    size_t accepted = 0;  // Of those.
    bool is_queued = false;
  };

  void receive();
  Status write(Splicer& message);
  template <typename Condition>
  Status wait(Condition holds);
  // These need mutex_.
  void take(const v1::Ack& ack, Schedule::Time now);
  RowOffset next_row(const Handle& handle) const;
  void enqueue(uint32_t number);
  Schedule::Time release_due(Schedule::Time now);
  void add_chunk(uint32_t number, Splicer& message, size_t& bytes);
  Status send_queued(std::unique_lock<std::mutex>& lock);

  const Schedule& schedule_;
  const LoadOptions& options_;
  Connection& connection_;
  const std::string socket_;
  const std::shared_ptr<grpc::Channel> channel_;
  const std::unique_ptr<grpc::ClientContext> context_;
  const std::unique_ptr<IngestCall> call_;
  std::unique_ptr<SharedBuffer> buffer_;
  std::mutex writing_;        // Keeps the call's end apart from a write.
  bool is_finished_ = false;  // Guarded by writing_.

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  // Guarded by mutex_.
  std::vector<Handle> handles_;
  std::deque<uint32_t> queue_;  // Handles that have rows due, and room for them.
  uint32_t next_due_ = 0;
  std::vector<v1::Opened> opened_;
  std::optional<v1::Sharing> sharing_;
  bool is_ephemeral_ = false;
  bool is_sending_ = false;  // Then only new work is worth waking for.
  Latencies accepted_;
  Latencies durable_;
  Status failure_;

  std::thread receiver_;
};

}  // namespace hartley
