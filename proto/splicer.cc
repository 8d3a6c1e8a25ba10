#include "proto/splicer.h"

#include <google/protobuf/io/coded_stream.h>

#include "kernels/core/bytes.h"

namespace hartley {
namespace {

// Fewer bytes are copied sooner than they are kept track of.
constexpr size_t kLeastSliceBytes = size_t{16} << 10;

uint64_t key_of(int number) { return static_cast<uint64_t>(number) << 3 | 2; }

size_t field_bytes(int number, size_t size) {
  using google::protobuf::io::CodedOutputStream;
  return CodedOutputStream::VarintSize64(key_of(number)) + CodedOutputStream::VarintSize64(size) +
         size;
}

void begin_field(Bytes& out, int number, size_t size) {
  ByteWriter writer(out);
  writer.varint(key_of(number));
  writer.varint(size);
}

}  // namespace

void Splicer::add(const google::protobuf::MessageLite& fields) {
  const size_t start = copied_.size();
  copied_.resize(start + fields.ByteSizeLong());
  fields.SerializeWithCachedSizesToArray(copied_.data() + start);
}

void Splicer::add(const Run& run) {
  if (run.bytes.empty()) return;
  begin_field(copied_, run.number, run.bytes.size());
  if (run.bytes.size() < kLeastSliceBytes) return ByteWriter(copied_).raw(run.bytes);
  slice_copied();
  using Owner = std::shared_ptr<const void>;
  slices_.emplace_back(
      const_cast<uint8_t*>(run.bytes.data()), run.bytes.size(),
      [](void* owner) { delete static_cast<Owner*>(owner); }, new Owner(run.owner));
  sliced_ += run.bytes.size();
}

void Splicer::add_nested(int number, const google::protobuf::MessageLite& fields,
                         std::initializer_list<Run> runs) {
  size_t size = fields.ByteSizeLong();
  for (const Run& run : runs)
    size += run.bytes.empty() ? 0 : field_bytes(run.number, run.bytes.size());
  begin_field(copied_, number, size);
  add(fields);
  for (const Run& run : runs) add(run);
}

void Splicer::slice_copied() {
  slices_.emplace_back(copied_.data(), copied_.size());
  sliced_ += copied_.size();
  copied_.clear();
}

grpc::ByteBuffer Splicer::finish() {
  slice_copied();
  grpc::ByteBuffer message(slices_.data(), slices_.size());
  slices_.clear();
  sliced_ = 0;
  return message;
}

}  // namespace hartley
