#include "daemon/rpc/ingest_message.h"

#include "kernels/core/bytes.h"
#include "kernels/core/error.h"
#include "proto/convert.h"

namespace hartley {
namespace {

enum WireType : uint8_t { kVarint = 0, kFixed64 = 1, kLengthDelimited = 2, kFixed32 = 5 };

// Parsed messages take many times the memory of their bytes, so all but the samples is held to
// this.
constexpr size_t kMostParsedBytes = size_t{4} << 20;

Status finish(const WireReader& reader, const Bytes& rest, google::protobuf::MessageLite& message) {
  if (rest.size() > kMostParsedBytes) {
    return error(Code::kLimit,
                 "a request has more than 4 MiB besides its samples and times; split it");
  }
  if (reader.ok() && message.ParseFromArray(rest.data(), static_cast<int>(rest.size()))) return {};
  return error(Code::kInvalid, "a message is not a valid hartley.v1.IngestRequest");
}

}  // namespace

void WireReader::Field::append_to(Bytes& message) const {
  ByteWriter writer(message);
  writer.varint(key);
  if ((key & 7) == kLengthDelimited) writer.varint(value.size());
  value.append_to(message);
}

SpanList WireReader::take(uint64_t size) {
  SpanList taken;
  ok_ = ok_ && size <= left_;
  while (ok_ && taken.size() < size) {
    const ByteView span = message_.spans()[span_];
    const size_t count = std::min(span.size() - at_, size - taken.size());
    taken.append(span.subspan(at_, count));
    left_ -= count;
    at_ += count;
    if (at_ == span.size()) ++span_, at_ = 0;
  }
  return taken;
}

uint64_t WireReader::varint(SpanList* encoded) {
  uint64_t value = 0;
  for (int shift = 0; shift < 64 && more(); shift += 7) {
    const ByteView span = message_.spans()[span_];
    const uint8_t& byte = span[at_];
    if (encoded != nullptr) encoded->append({&byte, 1});
    --left_;
    if (++at_ == span.size()) ++span_, at_ = 0;
    value |= uint64_t{byte & 0x7FU} << shift;
    if (byte < 0x80) return value;
  }
  ok_ = false;
  return 0;
}

WireReader::Field WireReader::next() {
  Field field{varint()};
  switch (field.key & 7) {
    case kVarint:
      varint(&field.value);
      break;
    case kFixed64:
      field.value = take(8);
      break;
    case kLengthDelimited:
      field.value = take(varint());
      break;
    case kFixed32:
      field.value = take(4);
      break;
    default:
      ok_ = false;
  }
  return field;
}

Result<IngestMessage> IngestMessage::parse(const SpanList& bytes) {
  IngestMessage message(bytes);
  WireReader reader(bytes);
  Bytes rest;
  while (reader.more()) {
    const WireReader::Field field = reader.next();
    if (!field.is_bytes(v1::IngestRequest::kChunksFieldNumber)) field.append_to(rest);
  }
  HARTLEY_TRY(finish(reader, rest, message.request_));
  return message;
}

Result<std::optional<IngestMessage::Addressed>> IngestMessage::next_chunk() {
  while (chunks_.more()) {
    WireReader::Field outer = chunks_.next();
    if (!outer.is_bytes(v1::IngestRequest::kChunksFieldNumber)) continue;
    WireReader reader(std::move(outer.value));
    Chunk chunk;
    Bytes rest;
    while (reader.more()) {
      WireReader::Field field = reader.next();
      if (field.is_bytes(v1::Chunk::kSamplesFieldNumber)) {
        chunk.samples = std::move(field.value);
      } else if (field.is_bytes(v1::Chunk::kTimesFieldNumber)) {
        chunk.times = std::move(field.value);
      } else {
        field.append_to(rest);
      }
    }
    v1::Chunk parsed;
    HARTLEY_TRY(finish(reader, rest, parsed));
    chunk.first = RowOffset(parsed.first_offset());
    chunk.marks = marks_of(parsed);
    chunk.flush = parsed.flush();
    chunk.bookmark = parsed.bookmark();
    return {Addressed{parsed.handle(), std::move(chunk)}};
  }
  return {std::nullopt};
}

}  // namespace hartley
