// An IngestRequest, read in place: its samples stay in the buffers that they arrived in.
#pragma once

#include "daemon/ingest/intake.h"
#include "hartley/v1/ingest.pb.h"

namespace hartley {

// Reads a protobuf message field by field. Past the end, or on bad input, it stops being ok().
class WireReader {
 public:
  // The field's key, and for one with a length its contents, or else its value as it was encoded.
  struct Field {
    uint64_t key = 0;
    SpanList value;

    bool is_bytes(int number) const { return key == (static_cast<uint64_t>(number) << 3 | 2); }
    void append_to(Bytes& message) const;
  };

  explicit WireReader(SpanList message) : message_(std::move(message)), left_(message_.size()) {}

  bool ok() const { return ok_; }
  bool more() const { return ok_ && left_ > 0; }
  Field next();

 private:
  SpanList take(uint64_t size);
  uint64_t varint(SpanList* encoded = nullptr);

  SpanList message_;
  size_t span_ = 0;
  size_t at_ = 0;
  size_t left_;
  bool ok_ = true;
};

// Chunks are parsed one at a time, so that a message of many small ones takes no more memory than
// it came in.
class IngestMessage {
 public:
  struct Addressed {
    uint32_t handle = 0;
    Chunk chunk;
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
};

}  // namespace hartley
