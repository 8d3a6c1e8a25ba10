#include "daemon/rpc/wire.h"

#include "kernels/core/bytes.h"
#include "kernels/core/error.h"

namespace hartley {
namespace {

using MessageType = google::protobuf::Descriptor;
using google::protobuf::FieldDescriptor;

enum WireType : uint8_t { kVarint = 0, kFixed64 = 1, kLengthDelimited = 2, kFixed32 = 5 };

constexpr size_t kMostFields = size_t{1} << 18;
// A number in a packed list takes far less than a field does, however few bytes it came in.
constexpr size_t kPackedBytesPerField = 8;

// Returns whether the message is well formed. No type of ours contains itself.
bool count_fields(const SpanList& message, const MessageType& type, size_t& count) {
  WireReader reader(message);
  while (reader.more() && ++count <= kMostFields) {
    const WireReader::Field field = reader.next();
    const FieldDescriptor* known = type.FindFieldByNumber(static_cast<int>(field.key >> 3));
    if (field.key > UINT32_MAX) return false;
    if (known == nullptr || (field.key & 7) != kLengthDelimited) continue;
    if (known->is_packable()) count += field.value.size() / kPackedBytesPerField;
    if (known->message_type() != nullptr &&
        !count_fields(field.value, *known->message_type(), count))
      return false;
  }
  return reader.ok();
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

Status check_field_count(const SpanList& message, const MessageType& type) {
  size_t count = 0;
  // A field takes two bytes or more, so a short message cannot have too many.
  if (message.size() > kMostFields && !count_fields(message, type, count))
    return error(Code::kInvalid, "a message is not a valid {}", type.full_name());
  if (count <= kMostFields) return {};
  return error(Code::kLimit, "a message has more than {} fields; split it", kMostFields);
}

}  // namespace hartley
