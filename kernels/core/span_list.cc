#include "kernels/core/span_list.h"

#include <algorithm>
#include <utility>

#include "kernels/core/error.h"
#include "kernels/core/sample.h"

namespace hartley {

void SpanList::append(ByteView bytes) {
  if (bytes.empty()) return;
  size_ += bytes.size();
  ByteView& last = several_.empty() ? only_ : several_.back();
  if (last.empty()) {
    last = bytes;
  } else if (last.data() + last.size() == bytes.data()) {
    last = {last.data(), last.size() + bytes.size()};
  } else {
    if (several_.empty()) several_.push_back(std::exchange(only_, {}));
    several_.push_back(bytes);
  }
}

SpanList SpanList::slice(size_t offset, size_t size) const {
  HARTLEY_CHECK(offset <= size_ && size <= size_ - offset);
  SpanList part;
  for (auto span = spans().begin(); part.size_ < size; ++span) {
    const size_t skip = std::min(offset, span->size());
    part.append(span->subspan(skip, std::min(span->size() - skip, size - part.size_)));
    offset -= skip;
  }
  return part;
}

void SpanList::copy_to(uint8_t* out) const {
  for (const ByteView span : spans()) out = std::ranges::copy(span, out).out;
}

void SpanList::append_to(Bytes& out) const {
  for (const ByteView span : spans()) out.insert(out.end(), span.begin(), span.end());
}

size_t SpanList::mismatch(const SpanList& other) const {
  HARTLEY_CHECK(size_ == other.size_);
  auto mine = spans().begin();
  auto theirs = other.spans().begin();
  ByteView a;
  ByteView b;
  for (size_t offset = 0; offset < size_;) {
    if (a.empty()) a = *mine++;
    if (b.empty()) b = *theirs++;
    const size_t size = std::min(a.size(), b.size());
    if (std::memcmp(a.data(), b.data(), size) != 0) {
      return offset + static_cast<size_t>(std::ranges::mismatch(a, b).in1 - a.begin());
    }
    a = a.subspan(size);
    b = b.subspan(size);
    offset += size;
  }
  return size_;
}

void SpanList::gather_channel(uint32_t width, uint32_t channels, uint32_t channel,
                              uint8_t* out) const {
  if (channels == 1) return copy_to(out);
  with_width(width, [&]<typename Word>(Word) {
    const size_t stride = size_t{channels} * sizeof(Word);
    size_t at = size_t{channel} * sizeof(Word);
    uint8_t* to = out;
    for (const ByteView span : spans()) {
      for (; at < span.size(); at += stride, to += sizeof(Word)) {
        store(load<Word>(span.data() + at), to);
      }
      at -= span.size();
    }
  });
}

}  // namespace hartley
