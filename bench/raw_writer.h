#pragma once

#include <grpcpp/generic/generic_stub.h>

#include "hartley/stream.h"
#include "hartley/v1/ingest.pb.h"
#include "proto/splicer.h"

namespace hartley::bench {

// With a connection of its own.
std::shared_ptr<grpc::Channel> own_channel(const std::string& address);

// An Ingest call on a connection of its own that sends samples without copying them, so that the
// server is what gets measured. For one thread.
class RawWriter {
 public:
  using Deadline = std::chrono::system_clock::time_point;

  // Returns once the stream is open or the call has ended. It goes on from the stream's end.
  RawWriter(const std::string& address, const StreamSpec& spec,
            Deadline deadline = Deadline::max());
  ~RawWriter();
  RawWriter(const RawWriter&) = delete;
  RawWriter& operator=(const RawWriter&) = delete;

  // The samples must stay as they are for as long as the call lasts. Returns false once it has
  // ended.
  bool send(ByteView samples, bool flush = false);
  // Waits for an ack for which `holds` is true.
  void wait(const std::function<bool(const v1::Ack&)>& holds);
  // Goes back to a whole number of messages of this many rows.
  void align(uint64_t rows) { rows_sent_ -= rows_sent_ % rows; }

  uint64_t rows_sent() const { return rows_sent_; }
  uint64_t bytes_sent() const { return bytes_sent_; }

 private:
  bool write(Splicer& parts);
  bool take_event();

  const size_t row_bytes_;
  grpc::CompletionQueue queue_;
  grpc::ClientContext context_;
  grpc::GenericStub stub_;
  std::unique_ptr<grpc::GenericClientAsyncReaderWriter> call_;
  grpc::ByteBuffer reply_;
  bool writing_ = false;
  bool reading_ = false;
  v1::Ack ack_;
  uint64_t rows_sent_ = 0;
  uint64_t bytes_sent_ = 0;
};

}  // namespace hartley::bench
