#include "kernels/core/far_copy.h"

#include <hwy/cache_control.h>

#include <algorithm>
#include <cstring>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/core/far_copy.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace hartley::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

void stream_lines(const uint8_t* from, size_t bytes, uint8_t* to) {
  const hn::ScalableTag<uint8_t> tag;
  for (size_t at = 0; at < bytes; at += hn::Lanes(tag))
    hn::Stream(hn::LoadU(tag, from + at), tag, to + at);
}

}  // namespace
}  // namespace hartley::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace hartley {

HWY_EXPORT(stream_lines);

void far_copy(const SpanList& from, uint8_t* to) {
  constexpr size_t kLine = 64;
  for (const ByteView span : from.spans()) {
    const size_t head = std::min(span.size(), (0 - reinterpret_cast<uintptr_t>(to)) % kLine);
    const size_t lines = (span.size() - head) / kLine * kLine;
    std::memcpy(to, span.data(), head);
    HWY_DYNAMIC_DISPATCH(stream_lines)(span.data() + head, lines, to + head);
    std::memcpy(to + head + lines, span.data() + head + lines, span.size() - head - lines);
    to += span.size();
  }
  hwy::FlushStream();
}

}  // namespace hartley
#endif
