#include "kernels/sort/suffixes.h"

#include <divsufsort.h>

#include <algorithm>

namespace hartley {

uint32_t Text::shared(size_t earlier, size_t later) const {
  const uint8_t* const start = bytes + later * width;
  return (std::mismatch(start, bytes + size_t{count} * width, bytes + earlier * width).first -
          start) /
         width;
}

int32_t* sort_suffixes(const Text& text, Scratch& scratch) {
  const auto width = static_cast<int32_t>(text.width);
  const auto size = static_cast<int32_t>(text.count) * width;
  auto* const order = scratch.get<int32_t>(Scratch::kSorted, size + 1);
  if (divsufsort(text.bytes, order, size) != 0) throw std::bad_alloc();
  // The library sorts bytes, and the suffixes that start inside a symbol are dropped.
  for (int32_t i = 0, kept = 0; width > 1 && i < size; ++i) {
    if (order[i] % width == 0) order[kept++] = order[i] / width;
  }
  return order;
}

}  // namespace hartley
