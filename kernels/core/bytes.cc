#include "kernels/core/bytes.h"

#include <isa-l/crc.h>

#include <algorithm>

namespace hartley {

uint32_t crc32c(ByteView bytes, uint32_t earlier) {
  uint32_t state = ~earlier;
  while (!bytes.empty()) {
    const size_t size = std::min<size_t>(bytes.size(), 1U << 30);  // ISA-L takes an int.
    state = crc32_iscsi(const_cast<uint8_t*>(bytes.data()), static_cast<int>(size), state);
    bytes = bytes.subspan(size);
  }
  return ~state;
}

void ByteWriter::varint(uint64_t value) {
  for (; value >= 0x80; value >>= 7) out_.push_back(static_cast<uint8_t>(value | 0x80));
  out_.push_back(static_cast<uint8_t>(value));
}

ByteView ByteReader::raw(uint64_t size) {
  if (size > rest_.size()) ok_ = false;
  if (!ok_) return {};
  const ByteView bytes = rest_.first(size);
  rest_ = rest_.subspan(size);
  return bytes;
}

uint64_t ByteReader::varint() {
  uint64_t value = 0;
  for (int shift = 0; shift < 64; shift += 7) {
    const auto byte = fixed<uint8_t>();
    value |= uint64_t{byte & 0x7FU} << shift;
    if (shift == 63 && byte > 1) break;
    if (byte < 0x80) return value;
  }
  ok_ = false;
  return 0;
}

}  // namespace hartley
