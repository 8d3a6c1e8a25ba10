#include "daemon/rpc/ingest_queue.h"

#include <grpcpp/alarm.h>
#include <grpcpp/impl/codegen/proto_utils.h>

#include "daemon/rpc/call_status.h"
#include "daemon/rpc/ingest_session.h"

namespace hartley {
namespace {

// gRPC looks at the sockets only when its queue is empty, which it never is while fast writers have
// messages buffered. So those of this size take turns, with a look between each two.
constexpr size_t kLargeMessageBytes = size_t{64} << 10;
constexpr int kMostEventsInARow = 256;

}  // namespace

// All but wake() runs on the queue's thread. The call deletes itself once no operation is out.
class IngestQueue::Call {
 public:
  struct Operation {
    Call* call;
    void (Call::*on_done)(bool ok);
    bool is_out = false;

    void* start() {
      is_out = true;
      return this;
    }
  };

  explicit Call(IngestQueue& owner) : owner_(owner), stream_(&context_) {
    ++owner_.calls_;
    context_.AsyncNotifyWhenDone(&end_);
    owner_.request_(&context_, &stream_, owner_.queue_.get(), accept_.start());
  }

  ~Call() {
    if (is_counted_) --owner_.shared_.open_calls;
  }
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;

  // Returns whether the call is over.
  bool finish(Operation& operation, bool ok) {
    {
      const std::lock_guard lock(mutex_);
      operation.is_out = false;
      running_ = true;
    }
    (this->*operation.on_done)(ok);
    while (true) {
      if (session_) advance();
      const std::lock_guard lock(mutex_);
      running_ = std::exchange(woken_, false);
      if (!running_)
        return !(session_ || read_.is_out || write_.is_out || alarm_done_.is_out || end_.is_out ||
                 turn_.is_out);
    }
  }

 private:
  void wake() {
    const std::lock_guard lock(mutex_);
    if (running_) {
      woken_ = true;
    } else if (!alarm_done_.is_out) {
      alarm_.Set(owner_.queue_.get(), gpr_time_0(GPR_CLOCK_MONOTONIC), alarm_done_.start());
    }
  }

  void on_accept(bool ok) {
    if (!ok) return;
    end_.start();
    const auto& [registry, gate, buffers, open_calls] = owner_.shared_;
    const Caller caller = caller_of(context_, gate);
    session_.emplace(registry, buffers, caller, [this] { wake(); });
    failure_ = caller.may_some(Right::kWrite);
    is_counted_ = true;
    if (const uint64_t most = registry.services().config.max_ingest_calls;
        ++open_calls > most && failure_.ok()) {
      failure_ = error(Code::kLimit,
                       "{} Ingest calls are open already; send several streams on one, or raise "
                       "grpc.max_ingest_calls",
                       most);
    }
    new Call(owner_);
  }
  void on_read(bool ok) { (ok ? has_message_ : input_over_) = true; }
  void on_write(bool ok) {
    if (!ok) session_.reset();
  }
  void on_alarm(bool) {}
  void on_turn(bool) { has_turn_ = true; }
  void on_end(bool) { session_.reset(); }

  void read_ahead() {
    if (!read_.is_out && !has_message_ && !input_over_) stream_.Read(&incoming_, read_.start());
  }

  Status take_input(IngestSession& session) {
    while (true) {
      HARTLEY_ASSIGN(const bool done, session.advance());
      if (!done) return {};
      slices_.clear();
      held_.Clear();
      if (!has_message_) break;
      if (!std::exchange(has_turn_, false) && incoming_.Length() >= kLargeMessageBytes) {
        if (!turn_.is_out) owner_.turns_.push_back(turn_.start());
        return {};
      }
      has_message_ = false;
      if (!incoming_.Dump(&slices_).ok())
        return error(Code::kInvalid, "a message cannot be unpacked");
      held_.Swap(&incoming_);
      read_ahead();
      SpanList message;
      for (const grpc::Slice& slice : slices_) message.append({slice.begin(), slice.size()});
      HARTLEY_TRY(session.begin(message));
    }
    read_ahead();
    if (!input_over_ || std::exchange(closing_, true)) return {};
    session.end_input();
    return session.advance().status();
  }

  void advance() {
    IngestSession& session = session_.value();
    if (failure_.ok()) failure_ = take_input(session);
    if (write_.is_out) return;
    // Its acks are made in one block, not one by one.
    google::protobuf::Arena arena(owner_.reply_room_.data(), owner_.reply_room_.size());
    auto& response = *google::protobuf::Arena::CreateMessage<v1::IngestResponse>(&arena);
    if (session.collect(response)) {
      grpc::ByteBuffer buffer;
      bool owned = false;
      HARTLEY_CHECK(
          grpc::SerializationTraits<v1::IngestResponse>::Serialize(response, &buffer, &owned).ok());
      return stream_.Write(buffer, write_.start());
    }
    if (failure_.ok() && !closing_ && !session.has_handles())
      failure_ = owner_.shared_.registry.check_accepting();
    if (failure_.ok() && (!closing_ || session.has_handles())) return;
    session_.reset();
    stream_.Finish(call_status(failure_, context_, owner_.shared_.registry.services().metrics),
                   write_.start());
  }

  IngestQueue& owner_;
  grpc::ServerContext context_;
  RawStream stream_;
  grpc::Alarm alarm_;
  Operation accept_{this, &Call::on_accept};
  Operation read_{this, &Call::on_read};
  Operation write_{this, &Call::on_write};
  Operation end_{this, &Call::on_end};
  Operation turn_{this, &Call::on_turn};

  grpc::ByteBuffer incoming_;
  bool is_counted_ = false;
  bool has_message_ = false;
  bool has_turn_ = false;
  bool input_over_ = false;
  bool closing_ = false;
  // The message that the session has in hand. The buffer must outlive the slices: when memory is
  // short, gRPC 1.51 crashes if a Slice is the last to let go of received bytes.
  grpc::ByteBuffer held_;
  std::vector<grpc::Slice> slices_;
  Status failure_;

  std::mutex mutex_;
  // Guarded by mutex_.
  Operation alarm_done_{this, &Call::on_alarm};
  bool running_ = false;
  bool woken_ = false;

  std::optional<IngestSession> session_;
};

bool IngestQueue::next(void*& tag, bool& ok) {
  if (turns_.empty()) return queue_->Next(&tag, &ok);
  if (++events_in_a_row_ < kMostEventsInARow &&
      queue_->AsyncNext(&tag, &ok, gpr_time_0(GPR_CLOCK_MONOTONIC)) ==
          grpc::CompletionQueue::GOT_EVENT)
    return true;
  events_in_a_row_ = 0;
  tag = turns_.front();
  turns_.pop_front();
  return true;
}

void IngestQueue::start() {
  new Call(*this);
  thread_ = std::thread([this] {
    void* tag = nullptr;
    for (bool ok = false; next(tag, ok);) {
      auto& operation = *static_cast<Call::Operation*>(tag);
      if (!operation.call->finish(operation, ok)) continue;
      delete operation.call;
      --calls_;
      calls_.notify_all();
    }
  });
  pthread_setname_np(thread_.native_handle(), "ingest");
}

IngestQueue::~IngestQueue() {
  // A call may start an operation until it is gone, and none may start on a queue that is shut
  // down.
  for (size_t left = 0; (left = calls_) > 0;) calls_.wait(left);
  queue_->Shutdown();
  if (thread_.joinable()) thread_.join();
  void* tag = nullptr;
  for (bool ok = false; queue_->Next(&tag, &ok);) {
  }
}

}  // namespace hartley
