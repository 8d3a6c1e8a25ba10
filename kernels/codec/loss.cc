#include "kernels/codec/loss.h"

#include <algorithm>
#include <cmath>

#include "kernels/core/error.h"

namespace hartley {
namespace {

// A long double holds every sample exactly, and the difference of any two without overflow.
static_assert(std::numeric_limits<long double>::digits >= 64);

// For the rounding in an encoder's own product of share and range.
constexpr long double kRelativeSlack = 1 + 1e-12L;

double rounded_up(long double bound) {
  constexpr double kMost = std::numeric_limits<double>::max();
  const auto near = static_cast<double>(std::min<long double>(bound, kMost));
  return near < bound ? std::nextafter(near, kMost) : near;
}

template <typename T>
bool is_within_bound(const uint8_t* given, const uint8_t* decoded, long double bound) {
  if (std::equal(given, given + sizeof(T), decoded)) return true;
  const long double a = load<T>(given);
  const long double b = load<T>(decoded);
  return bound > 0 && std::isfinite(a) && std::isfinite(b) && std::abs(a - b) <= bound;
}

}  // namespace

std::vector<long double> channel_ranges(SampleType type, size_t channels, ByteView rows) {
  std::vector<long double> ranges(channels);
  with_type(type, [&]<typename T>(T) {
    for (size_t c = 0; c < channels; ++c) {
      T least = std::numeric_limits<T>::max();
      T greatest = std::numeric_limits<T>::lowest();
      for (size_t at = c * sizeof(T); at < rows.size(); at += channels * sizeof(T)) {
        const T sample = load<T>(&rows[at]);
        if (!std::isfinite(sample)) continue;
        least = std::min(least, sample);
        greatest = std::max(greatest, sample);
      }
      if (least < greatest) ranges[c] = static_cast<long double>(greatest) - least;
    }
  });
  return ranges;
}

std::vector<double> error_bounds_of(const FrameHeader& header, ByteView decoded,
                                    std::span<const uint32_t> chosen) {
  const Loss& loss = header.loss;
  if (!loss.any()) return {};
  std::vector<double> bounds(chosen.empty() ? header.channels : chosen.size());
  for (uint32_t c = 0; c < bounds.size(); ++c)
    bounds[c] = loss.bound_of(chosen.empty() ? c : chosen[c]);
  if (loss.is_relative) {
    const std::vector<long double> ranges = channel_ranges(header.type, bounds.size(), decoded);
    // The loss may have moved both ends of the range inwards.
    for (size_t c = 0; c < bounds.size(); ++c)
      bounds[c] = rounded_up(bounds[c] * ranges[c] / (1 - 2 * bounds[c]) * kRelativeSlack);
  }
  if (std::ranges::max(bounds) == 0) bounds.clear();
  return bounds;
}

Result<RowBlock> decode_with_bounds(ByteView frame, Scratch& scratch,
                                    std::span<const uint32_t> chosen) {
  HARTLEY_ASSIGN(RowBlock rows, decode_frame(frame, scratch, chosen));
  rows.error_bounds = error_bounds_of(parse_frame(frame)->header, rows.samples, chosen);
  return rows;
}

size_t Tolerance::mismatch(const SpanList& given, const SpanList& decoded) const {
  if (bounds.empty()) return given.mismatch(decoded);
  // A sample may straddle two spans.
  Bytes sent;
  Bytes kept;
  given.append_to(sent);
  decoded.append_to(kept);
  return with_type(type, [&]<typename T>(T) {
    for (size_t at = 0; at < sent.size();) {
      for (const long double bound : bounds) {
        if (!is_within_bound<T>(&sent[at], &kept[at], bound)) return at;
        at += sizeof(T);
      }
    }
    return sent.size();
  });
}

const LossyRange* find_lossy(std::span<const LossyRange> ranges, RowOffset first, RowOffset end) {
  const auto next = std::ranges::upper_bound(ranges, first, {}, &LossyRange::end);
  return first < end && next != ranges.end() && next->first < end ? &*next : nullptr;
}

}  // namespace hartley
