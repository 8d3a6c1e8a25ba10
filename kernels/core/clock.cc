#include "kernels/core/clock.h"

#include <algorithm>
#include <numeric>

#include "kernels/core/error.h"

namespace hartley {
namespace {

constexpr uint64_t kSecond = 1'000'000'000;

int64_t time_after(Rate rate, Anchor anchor, RowOffset row) {
  constexpr int64_t kLatest = std::numeric_limits<int64_t>::max();
  const __uint128_t scaled = __uint128_t{row - anchor.offset} * rate.seconds;
  if (scaled >> 96 != 0) return kLatest;
  const auto time = static_cast<__int128_t>(scaled * kSecond / rate.rows) + anchor.time;
  return static_cast<int64_t>(std::min<__int128_t>(time, kLatest));
}

// The first anchor past `row`.
auto anchor_after(std::span<const Anchor> anchors, RowOffset row) {
  return std::ranges::upper_bound(anchors, row, {}, &Anchor::offset);
}

}  // namespace

Result<Rate> parse_rate(std::string_view text) {
  const std::vector<std::string_view> terms = split(text, '/');
  // The fewest decimal digits that make both terms whole.
  for (int digits = 0; digits <= 9 && terms.size() <= 2; ++digits) {
    const std::string_view denominator = terms.size() == 2 ? terms[1] : "1";
    const auto rows = parse_scaled(terms[0], digits);
    const auto seconds = parse_scaled(denominator, digits);
    if (!rows || !seconds || *rows < 0 || *seconds < 0) break;
    const auto exact = [&](std::string_view term, int64_t scaled) {
      return parse_number(term) == parse_number(fmt::format("{}e-{}", scaled, digits));
    };
    if (!exact(terms[0], *rows) || !exact(denominator, *seconds)) continue;
    if (*rows == 0 || *seconds == 0) break;
    const int64_t common = std::gcd(*rows, *seconds);
    const Rate rate{static_cast<uint64_t>(*rows / common),
                    static_cast<uint64_t>(*seconds / common)};
    if (rate.rows <= kMaxRateTerm && rate.seconds <= kMaxRateTerm) return rate;
  }
  return error(Code::kUsage,
               "{} is not a rate; give rows per second above 0 with at most 9 decimals, as in "
               "360, 0.5 or 1/300",
               quoted_text(text));
}

std::string format_rate(Rate rate) {
  return rate.seconds == 1 ? fmt::format("{}", rate.rows)
                           : fmt::format("{}/{}", rate.rows, rate.seconds);
}

std::string describe(const Clock& clock) {
  if (clock.kind == Clock::Kind::kRate) return format_rate(clock.rate) + " Hz";
  return clock.kind == Clock::Kind::kTimestamps ? "timestamps" : "no clock";
}

uint64_t rows_in(Rate rate, Duration span) {
  const __uint128_t unit = __uint128_t{rate.seconds} * kSecond;
  const __uint128_t rows = (static_cast<__uint128_t>(span.count()) * rate.rows + unit / 2) / unit;
  return static_cast<uint64_t>(std::min<__uint128_t>(rows, RowOffset::max().value));
}

int64_t time_at(Rate rate, std::span<const Anchor> anchors, RowOffset row) {
  const auto next = anchor_after(anchors, row);
  return time_after(rate, next == anchors.begin() ? Anchor{} : next[-1], row);
}

TimeRange time_range(Rate rate, std::span<const Anchor> anchors, RowOffset first, RowOffset end) {
  // Time only rises between anchors, so the extremes lie at the ends of those stretches.
  TimeRange range;
  for (RowOffset start = first; start < end;) {
    const auto next = anchor_after(anchors, start);
    const RowOffset stop = next == anchors.end() ? end : std::min(end, next->offset);
    range.add(time_at(rate, anchors, start));
    range.add(time_at(rate, anchors, RowOffset(stop.value - 1)));
    start = stop;
  }
  return range;
}

Marks slice(const Marks& marks, RowOffset first, RowOffset end) {
  Marks part;
  const std::span<const Anchor> anchors = marks.anchors;
  auto anchor = anchor_after(anchors, first);
  if (anchor != anchors.begin()) --anchor;
  for (; anchor != anchors.end() && anchor->offset < end; ++anchor) part.anchors.push_back(*anchor);
  part.breaks.assign(std::ranges::lower_bound(marks.breaks, first),
                     std::ranges::lower_bound(marks.breaks, end));
  return part;
}

void merge(Marks& marks, const Marks& more) {
  for (const Anchor& anchor : more.anchors) {
    const auto at = std::ranges::lower_bound(marks.anchors, anchor.offset, {}, &Anchor::offset);
    if (at != marks.anchors.end() && at->offset == anchor.offset) {
      *at = anchor;
    } else {
      marks.anchors.insert(at, anchor);
    }
  }
  for (const RowOffset offset : more.breaks) {
    const auto at = std::ranges::lower_bound(marks.breaks, offset);
    if (at == marks.breaks.end() || *at != offset) marks.breaks.insert(at, offset);
  }
}

RowBlock slice(const RowBlock& block, RowOffset first, RowOffset end) {
  HARTLEY_CHECK(block.first <= first && first < end && end <= block.end());
  RowBlock part{.first = first,
                .rows = end - first,
                .marks = slice(block.marks, first, end),
                .error_bounds = block.error_bounds};
  const uint64_t row_bytes = block.samples.size() / block.rows;
  const uint64_t skip = first - block.first;
  const uint8_t* samples = block.samples.data() + skip * row_bytes;
  part.samples.assign(samples, samples + part.rows * row_bytes);
  if (!block.times.empty()) {
    part.times.assign(block.times.data() + skip, block.times.data() + skip + part.rows);
  }
  return part;
}

void extend(RowBlock& block, const RowBlock& more) {
  if (block.rows == 0) block.first = more.first;
  HARTLEY_CHECK(block.end() == more.first);
  block.rows += more.rows;
  block.samples.insert(block.samples.end(), more.samples.begin(), more.samples.end());
  block.times.insert(block.times.end(), more.times.begin(), more.times.end());
  merge(block.marks, more.marks);
  std::vector<double>& bounds = block.error_bounds;
  bounds.resize(std::max(bounds.size(), more.error_bounds.size()));
  for (size_t c = 0; c < more.error_bounds.size(); ++c)
    bounds[c] = std::max(bounds[c], more.error_bounds[c]);
}

}  // namespace hartley
