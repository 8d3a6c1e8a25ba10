// Ingest calls on a completion queue. gRPC's callback pool takes tens of ms to wake after idle
// seconds, and its synchronous calls cannot write an ack while they wait to read.
#pragma once

#include <grpcpp/completion_queue.h>
#include <grpcpp/support/async_stream.h>
#include <grpcpp/support/byte_buffer.h>

#include <deque>

#include "daemon/access/gate.h"
#include "daemon/ingest/registry.h"
#include "daemon/rpc/shared_buffers.h"

namespace hartley {

// One queue and its thread.
class IngestQueue {
 public:
  // Raw buffers save a copy, and tell a message that does not parse from the end of the call.
  using RawStream = grpc::ServerAsyncReaderWriter<grpc::ByteBuffer, grpc::ByteBuffer>;
  using RequestCall = std::function<void(grpc::ServerContext*, RawStream*,
                                         grpc::ServerCompletionQueue*, void* tag)>;

  // Among all the queues.
  struct Shared {
    Registry& registry;
    const Gate& gate;
    SharedBuffers& buffers;
    std::atomic<uint64_t>& open_calls;
  };

  IngestQueue(Shared shared, std::unique_ptr<grpc::ServerCompletionQueue> queue,
              RequestCall request)
      : shared_(shared), queue_(std::move(queue)), request_(std::move(request)) {}
  // The server must have been shut down.
  ~IngestQueue();
  IngestQueue(const IngestQueue&) = delete;
  IngestQueue& operator=(const IngestQueue&) = delete;

  void start();

 private:
  class Call;

  bool next(void*& tag, bool& ok);

  const Shared shared_;
  const std::unique_ptr<grpc::ServerCompletionQueue> queue_;
  const RequestCall request_;
  std::atomic<size_t> calls_ = 0;
  // For the thread.
  std::deque<void*> turns_;
  int events_in_a_row_ = 0;
  std::vector<char> reply_room_ = std::vector<char>(size_t{64} << 10);
  std::thread thread_;
};

}  // namespace hartley
