// The building blocks of every stored format: fixed and variable integers, sections, checksums.
#pragma once

#include <string_view>

#include "hartley/types.h"
#include "kernels/core/sample.h"

namespace hartley {

// CRC-32C. To go on from earlier bytes, pass their checksum.
uint32_t crc32c(ByteView bytes, uint32_t earlier = 0);

inline ByteView bytes_of(std::string_view text) {
  return {reinterpret_cast<const uint8_t*>(text.data()), text.size()};
}
template <typename T>
ByteView bytes_of(const std::vector<T>& values) {
  return {reinterpret_cast<const uint8_t*>(values.data()), values.size() * sizeof(T)};
}
inline std::string_view text_of(ByteView bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}
// The whole values in `bytes`, which may lie at any alignment.
template <typename T>
std::vector<T> values_of(ByteView bytes) {
  std::vector<T> values(bytes.size() / sizeof(T));
  if (!values.empty()) std::memcpy(values.data(), bytes.data(), values.size() * sizeof(T));
  return values;
}

// A reader that meets an unknown section skips it if its tag is at least this, and else refuses.
constexpr uint64_t kFirstOptionalTag = 64;

class ByteWriter {
 public:
  explicit ByteWriter(Bytes& out) : out_(out) {}

  void raw(ByteView bytes) { out_.insert(out_.end(), bytes.begin(), bytes.end()); }
  template <typename T>
  void fixed(T value) {
    out_.resize(out_.size() + sizeof value);
    store(value, out_.data() + out_.size() - sizeof value);
  }
  void varint(uint64_t value);
  void sized(ByteView bytes) {
    varint(bytes.size());
    raw(bytes);
  }
  void text(std::string_view value) { sized(bytes_of(value)); }

  // A tag, a length, and what `fill` writes.
  template <typename Fill>
  void section(uint64_t tag, Fill&& fill) {
    Bytes body;
    ByteWriter writer(body);
    fill(writer);
    varint(tag);
    sized(body);
  }

 private:
  Bytes& out_;
};

// Reads untrusted bytes. Past the end it yields zeros and stops being ok().
class ByteReader {
 public:
  explicit ByteReader(ByteView bytes) : rest_(bytes) {}

  bool ok() const { return ok_; }
  bool more() const { return ok_ && !rest_.empty(); }
  ByteView rest() const { return rest_; }
  void fail() { ok_ = false; }

  ByteView raw(uint64_t size);
  template <typename T>
  T fixed() {
    const ByteView bytes = raw(sizeof(T));
    return ok_ ? load<T>(bytes.data()) : T{};
  }
  uint64_t varint();
  ByteView sized() { return raw(varint()); }
  std::string text() { return std::string(text_of(sized())); }

 private:
  ByteView rest_;
  bool ok_ = true;
};

}  // namespace hartley
