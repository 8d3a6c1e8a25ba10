#include "daemon/rpc/ingest_message.h"

#include "kernels/core/bytes.h"
#include "kernels/core/error.h"
#include "proto/convert.h"

namespace hartley {
namespace {

// Parsed messages take many times the memory of their bytes, so all but the samples is held to
// this.
constexpr size_t kMostParsedBytes = size_t{4} << 20;

Status finish(const WireReader& reader, const Bytes& rest, google::protobuf::Message& message) {
  if (rest.size() > kMostParsedBytes) {
    return error(Code::kLimit,
                 "a request has more than 4 MiB besides its samples and times; split it");
  }
  if (reader.ok()) HARTLEY_TRY(check_field_count(SpanList(rest), *message.GetDescriptor()));
  if (reader.ok() && message.ParseFromArray(rest.data(), static_cast<int>(rest.size()))) return {};
  return error(Code::kInvalid, "a message is not a valid hartley.v1.IngestRequest");
}

std::optional<IngestMessage::Range> range_of(bool is_given, const v1::SharedRange& range) {
  if (!is_given) return std::nullopt;
  return {{range.position(), range.size()}};
}

}  // namespace

Result<IngestMessage> IngestMessage::parse(const SpanList& bytes) {
  IngestMessage message(bytes);
  WireReader reader(bytes);
  Bytes rest;
  while (reader.more() && rest.size() <= kMostParsedBytes) {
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
    rest_.clear();
    while (reader.more() && rest_.size() <= kMostParsedBytes) {
      WireReader::Field field = reader.next();
      if (field.is_bytes(v1::Chunk::kSamplesFieldNumber)) {
        chunk.samples = std::move(field.value);
      } else if (field.is_bytes(v1::Chunk::kTimesFieldNumber)) {
        chunk.times = std::move(field.value);
      } else {
        field.append_to(rest_);
      }
    }
    v1::Chunk parsed;
    HARTLEY_TRY(finish(reader, rest_, parsed));
    chunk.first = RowOffset(parsed.first_offset());
    chunk.marks = marks_of(parsed);
    chunk.flush = parsed.flush();
    chunk.bookmark = parsed.bookmark();
    return {Addressed{parsed.handle(), std::move(chunk),
                      range_of(parsed.has_shared_samples(), parsed.shared_samples()),
                      range_of(parsed.has_shared_times(), parsed.shared_times())}};
  }
  return {std::nullopt};
}

}  // namespace hartley
