#include "engine/portrait.h"

#include <algorithm>
#include <cmath>

#include "kernels/core/sample.h"

namespace hartley {
namespace {

constexpr size_t kPortraitBins = 64;
constexpr uint64_t kPortraitPixels = uint64_t{1} << 16;
// Integers that span fewer are counted, and others are sorted.
constexpr double kMostCountedSpan = 1 << 18;
// The bins need not reach this share of the values at either end, so outliers squeeze no others.
constexpr double kOutlyingShare = 0.002;

struct Occurrence {
  double value;
  uint64_t count;
};

// Of finite values, rising.
std::vector<Occurrence> occurrences_of(std::vector<double> values, bool are_integers) {
  std::vector<Occurrence> found;
  const auto [least, greatest] = std::ranges::minmax(values);
  if (are_integers && greatest - least < kMostCountedSpan) {
    std::vector<uint32_t> counts(static_cast<size_t>(greatest - least) + 1);
    for (const double value : values) ++counts[static_cast<size_t>(value - least)];
    for (size_t i = 0; i < counts.size(); ++i) {
      if (counts[i] > 0) found.push_back({least + static_cast<double>(i), counts[i]});
    }
    return found;
  }
  std::ranges::sort(values);
  for (const double value : values) {
    if (found.empty() || found.back().value != value) found.push_back({value, 0});
    ++found.back().count;
  }
  return found;
}

void fill_bins(std::span<const Occurrence> all, bool are_integers, Portrait& portrait) {
  const auto inmost = [&](auto next) {
    double left = kOutlyingShare * static_cast<double>(portrait.count);
    for (size_t i = 1; i < all.size() && (left -= static_cast<double>(next->count)) > 0; ++i)
      ++next;
    return next->value;
  };
  const double high = std::max(inmost(all.begin()), inmost(all.rbegin()));
  const double low = std::min(inmost(all.begin()), inmost(all.rbegin()));
  double width = high / kPortraitBins - low / kPortraitBins;
  size_t count = width > 0 ? kPortraitBins : 1;
  // Each bin takes as many integers as the others.
  are_integers = are_integers && high - low < 0x1p52;
  if (are_integers) {
    width = std::ceil((high - low + 1) / kPortraitBins);
    count = static_cast<size_t>(std::ceil((high - low + 1) / width));
  }
  portrait.low = low;
  portrait.high = are_integers ? low + width * static_cast<double>(count) - 1 : high;
  portrait.bins.resize(count);
  for (const auto& [value, times] : all) {
    const double bin = width > 0 ? 2 * ((value / 2 - low / 2) / width) : 0;
    portrait.bins[static_cast<size_t>(std::clamp(bin, 0.0, static_cast<double>(count - 1)))] +=
        times;
  }
}

void count_values(std::span<const double> values, Portrait& portrait) {
  std::vector<double> finite;
  finite.reserve(values.size());
  uint64_t others[3] = {};  // NaN, and the two infinities.
  bool are_integers = true;
  for (const double value : values) {
    std::isfinite(value) ? finite.push_back(value)
                         : void(++others[std::isnan(value) ? 0
                                         : value > 0       ? 1
                                                           : 2]);
    are_integers = are_integers && (std::isnan(value) || value == std::trunc(value));
  }
  const auto add_symbol = [&](uint64_t count) {
    if (count == 0) return;
    const double share = static_cast<double>(count) / static_cast<double>(values.size());
    portrait.entropy -= share * std::log2(share);
    ++portrait.distinct;
  };
  for (const uint64_t count : others) add_symbol(count);
  if (finite.empty()) return;
  const std::vector<Occurrence> all = occurrences_of(std::move(finite), are_integers);
  for (const Occurrence& one : all) add_symbol(one.count);
  portrait.least = all.front().value;
  portrait.greatest = all.back().value;
  fill_bins(all, are_integers, portrait);
}

void take_picture(std::span<const double> pixels, ImageShape image, Portrait& portrait) {
  const auto lines = static_cast<uint32_t>(std::min(image.pixels(), pixels.size()) / image.width);
  uint32_t step = 1;
  while (uint64_t{ceil_div(image.width, step)} * ceil_div(lines, step) > kPortraitPixels) ++step;
  portrait.image = {ceil_div(image.width, step), ceil_div(lines, step)};
  for (size_t y = 0; y < lines; y += step) {
    for (size_t x = 0; x < image.width; x += step)
      portrait.excerpt.push_back(pixels[y * image.width + x]);
  }
}

}  // namespace

Portrait Portrait::of(std::span<const double> values, uint64_t start, ImageShape image) {
  Portrait portrait{.count = values.size()};
  count_values(values, portrait);
  if (image.pixels() > 0 && start + image.width <= values.size()) {
    take_picture(values.subspan(portrait.start = start), image, portrait);
    return portrait;
  }
  const size_t length = std::min(kExcerptValues, values.size());
  const std::span part =
      values.subspan(portrait.start = std::min(start, values.size() - length), length);
  portrait.excerpt.assign(part.begin(), part.end());
  return portrait;
}

}  // namespace hartley
