#include "kernels/measures/lz76.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "kernels/core/error.h"
#include "kernels/sort/sort_cpu.h"
#include "kernels/sort/suffixes.h"

namespace hartley::lz76 {
namespace {

// For a text this short, bit sets beat the suffix sort, which starts by filling large tables.
constexpr uint32_t kMostShortSymbols = 4096;

// Keeps the set of places at which the phrase so far has ended before.
uint32_t count_short_phrases(const Text& text, uint32_t symbols, Scratch& scratch) {
  const uint32_t words = text.count / 64 + 1;
  auto* const places = scratch.get<uint64_t>(Scratch::kCounts, size_t{symbols + 1} * words);
  uint64_t* const ends = places + size_t{symbols} * words;
  std::fill(places, ends, 0);
  uint32_t phrases = 0;
  bool is_fresh = true;
  for (uint32_t i = 0; i < text.count; ++i) {
    uint64_t* const earlier = places + size_t{text[i]} * words;
    uint64_t any = 0;
    uint64_t carried = 0;
    for (uint32_t w = 0; w <= i / 64; ++w) {
      const uint64_t before = w * 64 < i ? ends[w] : 0;
      any |= ends[w] = earlier[w] & (is_fresh ? ~uint64_t{0} : before << 1 | carried);
      carried = before >> 63;
    }
    earlier[i / 64] |= uint64_t{1} << i % 64;
    is_fresh = any == 0;
    phrases += is_fresh || i + 1 == text.count ? 1 : 0;
  }
  return phrases;
}

uint32_t count_phrases(const Text& text, uint32_t symbols, Scratch& scratch) {
  if (text.count <= kMostShortSymbols) return count_short_phrases(text, symbols, scratch);
  int32_t* const order = sort_suffixes(text, scratch);
  // For each suffix, the nearest on either side that starts earlier, or -1. The stack of those that
  // still lack the second takes the place of the order that has been read.
  auto* const earlier = scratch.get<std::array<int32_t, 2>>(Scratch::kCounts, text.count);
  size_t depth = 0;
  for (size_t i = 0; i <= text.count; ++i) {
    const int32_t start = i < text.count ? order[i] : -1;
    for (; depth > 0 && order[depth - 1] > start; --depth)
      earlier[order[depth - 1]] = {depth > 1 ? order[depth - 2] : -1, start};
    order[depth++] = start;
  }
  uint32_t phrases = 0;
  for (uint32_t start = 0; start < text.count; ++phrases) {
    uint32_t longest = 0;
    for (const int32_t other : earlier[start]) {
      if (other >= 0) longest = std::max(longest, text.shared(other, start));
    }
    start += longest + 1;
  }
  return phrases;
}

double median_of(std::span<const double> values, Scratch& scratch) {
  const std::span copy(scratch.get<double>(Scratch::kSorted, values.size()), values.size());
  std::ranges::copy(values, copy.begin());
  const auto upper = copy.begin() + static_cast<ptrdiff_t>(copy.size() / 2);
  std::ranges::nth_element(copy, upper);
  return Settings::median(copy.size() % 2 == 1 ? *upper : *std::max_element(copy.begin(), upper),
                          *upper);
}

}  // namespace

std::vector<std::string_view> names() { return {"lz76"}; }
std::vector<std::string> variants() { return {"lz76"}; }

Result<std::shared_ptr<Measure>> parse(std::string_view /*name*/, Parameters& from) {
  constexpr std::array<std::string_view, 3> kBinarize = {"none", "mean", "median"};
  HARTLEY_ASSIGN(const size_t binarize, from.take_choice("binarize", kBinarize));
  HARTLEY_ASSIGN(const bool normalize, from.take_flag("normalize"));
  return {std::make_shared<Lz76>(Settings{static_cast<Binarize>(binarize), normalize})};
}

Finding Lz76::evaluate(std::span<double> values, Scratch& scratch) const {
  const uint32_t count = values.size();
  if (settings_.binarize != Binarize::kNone) {
    const double level =
        settings_.binarize == Binarize::kMean ? mean_of(values) : median_of(values, scratch);
    if (settings_.binarize == Binarize::kMean && !std::isfinite(level))
      return Finding::undefined(Reason::kInfinite);
    auto* const bits = scratch.get<uint8_t>(Scratch::kRanks, count);
    for (uint32_t i = 0; i < count; ++i) bits[i] = values[i] > level ? 1 : 0;
    return settings_.finish(count_phrases({bits, count, 1}, 2, scratch), count, 2);
  }
  auto* const places = scratch.get<uint32_t>(Scratch::kSymbols, count);
  sort_with_places(values, places, scratch);
  uint32_t symbols = 1;
  for (uint32_t i = 1; i < count; ++i) symbols += values[i] != values[i - 1] ? 1 : 0;
  const uint32_t width = Text::width_for(symbols);
  auto* const bytes = scratch.get<uint8_t>(Scratch::kRanks, size_t{count} * width);
  for (uint32_t i = 0, symbol = 0; i < count; ++i) {
    symbol += i > 0 && values[i] != values[i - 1] ? 1 : 0;
    std::memcpy(bytes + size_t{places[i]} * width, &symbol, width);
  }
  return settings_.finish(count_phrases({bytes, count, width}, symbols, scratch), count, symbols);
}

void Lz76::run(const ChannelTask& task, Scratch& scratch) const {
  const bool is_text = width_of(task.type) == 1 && is_identity(task.scale) &&
                       !preparation().alters() && settings_.binarize == Binarize::kNone;
  if (!is_text) return WindowMeasure::run(task, scratch);
  for (uint32_t k = 0; k < task.windows.count; ++k) {
    const Text text{task.samples + k * task.windows.hop, task.windows.length, 1};
    std::array<bool, 256> used{};
    for (uint32_t i = 0; i < text.count; ++i) used[text.bytes[i]] = true;
    task.output.put(task.result_of(k),
                    settings_.finish(count_phrases(text, used.size(), scratch), text.count,
                                     std::ranges::count(used, true)));
  }
}

}  // namespace hartley::lz76
