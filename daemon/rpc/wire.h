// Requests as they arrive, before anything is known of them.
#pragma once

#include <google/protobuf/message.h>

#include "kernels/core/span_list.h"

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

// A parsed field can take fifty times its bytes, so a message's are counted first.
Status check_field_count(const SpanList& message, const google::protobuf::Descriptor& type);

}  // namespace hartley
