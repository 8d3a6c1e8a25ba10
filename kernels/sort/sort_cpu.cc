#include "kernels/sort/sort_cpu.h"

#include <hwy/contrib/sort/vqsort.h>

#include "kernels/sort/key.h"

namespace hartley {
namespace {

template <typename T>
void sort(std::span<T> items) {
  thread_local const hwy::Sorter sorter;
  sorter(items.data(), items.size(), hwy::SortAscending());
}

}  // namespace

void sort_words(std::span<uint16_t> words) { sort(words); }
void sort_words(std::span<uint32_t> words) { sort(words); }
void sort_words(std::span<uint64_t> words) { sort(words); }
void sort_finite(std::span<double> values) { sort(values); }

void sort_with_places(std::span<double> values, uint32_t* places, Scratch& scratch) {
  // A word has a place in its low bits. Above it go the high bits of the key and then, among those
  // that tie, the low ones.
  const int place_bits = std::bit_width(values.size());
  const uint64_t mask = (uint64_t{1} << place_bits) - 1;
  const std::span words(scratch.get<uint64_t>(Scratch::kSorted, values.size()), values.size());
  for (size_t i = 0; i < words.size(); ++i) words[i] = (sort_key(values[i]) & ~mask) | i;
  sort(words);
  for (size_t first = 0, end = 0; first < words.size(); first = end) {
    bool differ = false;
    for (end = first + 1; end < words.size() && (words[end] ^ words[first]) <= mask; ++end)
      differ |= values[words[end] & mask] != values[words[first] & mask];
    if (!differ) continue;
    const std::span run = words.subspan(first, end - first);
    for (uint64_t& word : run)
      word = (sort_key(values[word & mask]) & mask) << place_bits | (word & mask);
    sort(run);
  }
  for (size_t i = 0; i < words.size(); ++i) {
    places[i] = static_cast<uint32_t>(words[i] & mask);
    words[i] = std::bit_cast<uint64_t>(values[places[i]]);
  }
  std::memcpy(values.data(), words.data(), values.size_bytes());
}

}  // namespace hartley
