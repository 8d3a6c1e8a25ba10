// The baseline for the daemon: a gRPC server that takes raw messages, as the daemon does, and drops
// them. To a Read it sends one message of 1 MiB again and again.
#include <grpcpp/generic/async_generic_service.h>
#include <grpcpp/impl/codegen/proto_utils.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>

#include <algorithm>
#include <thread>

#include "engine/engine.h"
#include "harness.h"
#include "hartley/v1/ingest.pb.h"
#include "kernels/core/error.h"

namespace hartley::bench {
namespace {

// Smaller messages are answered, with the count of bytes so far in place of an offset.
constexpr size_t kAnsweredBytes = 4096;

class Call {
 public:
  Call(grpc::AsyncGenericService& service, grpc::ServerCompletionQueue& queue)
      : service_(service), queue_(queue) {
    service.RequestCall(&context_, &stream_, &queue, &queue, this);
  }

  // Returns whether the call goes on.
  bool step(bool ok) {
    const State state = std::exchange(state_, State::kReading);
    if (state == State::kFinishing) return false;
    if (state == State::kAccepting) new Call(service_, queue_);
    const size_t size = state == State::kReading && ok ? message_.Length() : 0;
    bytes_ += size;
    if (!ok) {
      state_ = State::kFinishing;
      stream_.Finish(grpc::Status::OK, this);
    } else if (context_.method().ends_with("/Read")) {
      static const grpc::Slice constant(std::string(kFrameBytes, 'x'));
      state_ = State::kWriting;
      stream_.Write(grpc::ByteBuffer(&constant, 1), this);
    } else if (size > 0 && size < kAnsweredBytes) {
      answer();
    } else {
      stream_.Read(&message_, this);
    }
    return true;
  }

 private:
  enum class State : uint8_t { kAccepting, kReading, kWriting, kFinishing };

  void answer() {
    v1::IngestResponse response;
    v1::Ack& ack = *response.add_acks();
    ack.set_accepted(bytes_);
    ack.set_limit(RowOffset::max().value);
    const grpc::Slice bytes(response.SerializeAsString());
    state_ = State::kWriting;
    stream_.Write(grpc::ByteBuffer(&bytes, 1), this);
  }

  grpc::AsyncGenericService& service_;
  grpc::ServerCompletionQueue& queue_;
  grpc::GenericServerContext context_;
  grpc::GenericServerAsyncReaderWriter stream_{&context_};
  grpc::ByteBuffer message_;
  State state_ = State::kAccepting;
  uint64_t bytes_ = 0;
};

}  // namespace

void serve_baseline() {
  grpc::AsyncGenericService service;
  grpc::ServerBuilder builder;
  int port = 0;
  builder.AddListeningPort("127.0.0.1:0", grpc::InsecureServerCredentials(), &port);
  builder.RegisterAsyncGenericService(&service);
  std::vector<std::unique_ptr<grpc::ServerCompletionQueue>> queues(
      std::clamp(available_cores() / 2, 2U, 16U));
  for (auto& queue : queues) queue = builder.AddCompletionQueue();
  const std::unique_ptr<grpc::Server> server = builder.BuildAndStart();
  std::vector<std::jthread> threads;
  for (const auto& queue : queues) {
    new Call(service, *queue);
    threads.emplace_back([&queue] {
      void* tag = nullptr;
      for (bool ok = false; queue->Next(&tag, &ok);) {
        if (auto* call = static_cast<Call*>(tag); !call->step(ok)) delete call;
      }
    });
  }
  fmt::print(stderr, "ready: gRPC on 127.0.0.1:{}, discarding\n", port);
}

}  // namespace hartley::bench
