#include "raw_writer.h"

#include <grpcpp/create_channel.h>
#include <grpcpp/impl/codegen/proto_utils.h>

#include "harness.h"
#include "proto/convert.h"

namespace hartley::bench {

std::shared_ptr<grpc::Channel> own_channel(const std::string& address) {
  grpc::ChannelArguments arguments;
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
  return grpc::CreateCustomChannel(address, grpc::InsecureChannelCredentials(), arguments);
}

RawWriter::RawWriter(const std::string& address, const StreamSpec& spec, Deadline deadline)
    : row_bytes_(spec.description.row_bytes()), stub_(own_channel(address)) {
  context_.set_deadline(deadline);
  call_ = stub_.PrepareCall(&context_, "/hartley.v1.HartleyService/Ingest", &queue_);
  call_->StartCall(&writing_);
  if (!take_event()) return;
  reading_ = true;
  call_->Read(&reply_, &reading_);
  v1::IngestRequest request;
  v1::Open& open = *request.add_opens();
  open.set_stream(spec.description.name);
  to_proto(spec, *open.mutable_spec());
  Splicer message;
  message.add(request);
  write(message);
  while (ack_.limit() == 0 && reading_) take_event();
}

RawWriter::~RawWriter() {
  context_.TryCancel();
  queue_.Shutdown();
  void* tag = nullptr;
  for (bool ok = false; queue_.Next(&tag, &ok);) {
  }
}

bool RawWriter::send(ByteView samples, bool flush) {
  v1::Chunk chunk;
  chunk.set_first_offset(rows_sent_);
  chunk.set_flush(flush);
  rows_sent_ += samples.size() / row_bytes_;
  Splicer message;
  message.add_nested(v1::IngestRequest::kChunksFieldNumber, chunk,
                     {{v1::Chunk::kSamplesFieldNumber, samples}});
  return write(message);
}

bool RawWriter::write(Splicer& parts) {
  const grpc::ByteBuffer message = parts.finish();
  bytes_sent_ += message.Length();
  writing_ = true;
  call_->Write(message, &writing_);
  bool ok = true;
  while (writing_) ok = take_event() && ok;
  return ok;
}

void RawWriter::wait(const std::function<bool(const v1::Ack&)>& holds) {
  while (!holds(ack_)) require(reading_ && take_event(), "the server ended the call");
}

bool RawWriter::take_event() {
  void* tag = nullptr;
  bool ok = false;
  queue_.Next(&tag, &ok);
  *static_cast<bool*>(tag) = false;
  if (tag != &reading_ || !ok) return ok;
  v1::IngestResponse response;
  require(grpc::SerializationTraits<v1::IngestResponse>::Deserialize(&reply_, &response).ok(),
          "a reply does not parse");
  for (const v1::Opened& opened : response.opened()) {
    ack_.set_limit(opened.limit());
    rows_sent_ = opened.resume_offset();
  }
  for (const v1::Ack& ack : response.acks()) ack_ = ack;
  for (const v1::Closed& closed : response.closed()) {
    const Status reason = from_proto(closed.error());
    // The Open of a call that was reset may be taken after that of the next.
    if (reason.code() != Code::kSuperseded) require(reason);
    context_.TryCancel();
  }
  reading_ = true;
  call_->Read(&reply_, &reading_);
  return true;
}

}  // namespace hartley::bench
