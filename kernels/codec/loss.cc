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

// Of one channel's finite samples.
template <typename T>
long double finite_range(ByteView rows, uint32_t channels, uint32_t channel) {
  T least = std::numeric_limits<T>::max();
  T greatest = std::numeric_limits<T>::lowest();
  for (size_t at = channel * sizeof(T); at < rows.size(); at += channels * sizeof(T)) {
    const T sample = load<T>(&rows[at]);
    if (!std::isfinite(sample)) continue;
    least = std::min(least, sample);
    greatest = std::max(greatest, sample);
  }
  return least < greatest ? static_cast<long double>(greatest) - least : 0;
}

template <typename T>
bool is_within_bound(const uint8_t* given, const uint8_t* decoded, long double bound) {
  if (std::equal(given, given + sizeof(T), decoded)) return true;
  const long double a = load<T>(given);
  const long double b = load<T>(decoded);
  return bound > 0 && std::isfinite(a) && std::isfinite(b) && std::abs(a - b) <= bound;
}

}  // namespace

Tolerance::Tolerance(const Loss& loss, SampleType type, uint32_t channels, ByteView decoded)
    : type_(type) {
  for (uint32_t c = 0; c < channels && loss.any(); ++c) {
    long double bound = loss.bound_of(c);
    if (loss.is_relative) {
      const long double range =
          with_type(type, [&]<typename T>(T) { return finite_range<T>(decoded, channels, c); });
      // The loss may have moved both ends of the range inwards.
      bound *= range / (1 - 2 * bound) * kRelativeSlack;
    }
    bounds_.push_back(bound);
  }
}

size_t Tolerance::mismatch(const SpanList& given, const SpanList& decoded) const {
  if (bounds_.empty()) return given.mismatch(decoded);
  // A sample may straddle two spans.
  Bytes sent;
  Bytes kept;
  given.append_to(sent);
  decoded.append_to(kept);
  return with_type(type_, [&]<typename T>(T) {
    for (size_t at = 0; at < sent.size();) {
      for (const long double bound : bounds_) {
        if (!is_within_bound<T>(&sent[at], &kept[at], bound)) return at;
        at += sizeof(T);
      }
    }
    return sent.size();
  });
}

Result<Loss> parse_loss_text(std::string_view text) {
  HARTLEY_ASSIGN(const Codec codec, parse_codec(fmt::format("quantize:{}", text)));
  return codec.chain.loss;
}

const LossyRange* find_lossy(std::span<const LossyRange> ranges, RowOffset first, RowOffset end) {
  const auto next = std::ranges::upper_bound(ranges, first, {}, &LossyRange::end);
  return first < end && next != ranges.end() && next->first < end ? &*next : nullptr;
}

Result<Loss> loss_within(std::span<const LossyRange> ranges, RowOffset first, RowOffset end,
                         std::span<const uint32_t> channels) {
  const LossyRange* range = find_lossy(ranges, first, end);
  if (range == nullptr) return Loss();
  HARTLEY_ASSIGN(const Loss all, parse_loss_text(range->bound));
  if (channels.empty() || all.bounds.size() <= 1) return all;
  Loss chosen{all.is_relative};
  for (const uint32_t c : channels) {
    if (c >= all.bounds.size()) return error(Code::kInvalid, "channel {} has no error bound", c);
    chosen.bounds.push_back(all.bounds[c]);
  }
  return std::ranges::max(chosen.bounds) > 0 ? chosen : Loss();
}

}  // namespace hartley
