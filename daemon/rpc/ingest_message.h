// An IngestRequest, read in place: its samples stay in the buffers that they arrived in.
#pragma once

#include "daemon/ingest/intake.h"
#include "daemon/rpc/wire.h"
#include "hartley/v1/ingest.pb.h"

namespace hartley {

// Chunks are parsed one at a time, so that a message of many small ones takes no more memory than
// it came in.
class IngestMessage {
 public:
  struct Range {
    uint64_t position = 0;
    uint64_t size = 0;
  };
  struct Addressed {
    uint32_t handle = 0;
    Chunk chunk;
    std::optional<Range> shared_samples;
    std::optional<Range> shared_times;
  };

  // The bytes must outlive the message.
  static Result<IngestMessage> parse(const SpanList& bytes);

  // Without the chunks.
  const v1::IngestRequest& request() const { return request_; }
  Result<std::optional<Addressed>> next_chunk();

 private:
  explicit IngestMessage(const SpanList& bytes) : chunks_(bytes) {}

  v1::IngestRequest request_;
  WireReader chunks_;
  Bytes rest_;  // Of the last chunk, kept for its room.
};

}  // namespace hartley
