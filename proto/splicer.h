#pragma once

#include <google/protobuf/message_lite.h>
#include <grpcpp/support/byte_buffer.h>

#include "hartley/types.h"

namespace hartley {

// Puts a message together so that gRPC sends its long runs of bytes from where they lie.
class Splicer {
 public:
  // A field of bytes, which stay as they are while `owner` lives.
  struct Run {
    int number = 0;
    ByteView bytes;
    std::shared_ptr<const void> owner;
  };

  // All the fields of a message of the type that is being made.
  void add(const google::protobuf::MessageLite& fields);
  void add(const Run& run);
  // A field that is a message, of `fields` and those runs that are not empty.
  void add_nested(int number, const google::protobuf::MessageLite& fields,
                  std::initializer_list<Run> runs);

  size_t size() const { return sliced_ + copied_.size(); }
  // And starts afresh.
  grpc::ByteBuffer finish();

 private:
  void slice_copied();

  std::vector<grpc::Slice> slices_;
  size_t sliced_ = 0;
  Bytes copied_;  // These follow the slices.
};

}  // namespace hartley
