// Suffix arrays on the CPU.
#pragma once

#include "kernels/core/scratch.h"

namespace hartley {

// Symbols of 1 to 3 bytes each, little-endian.
struct Text {
  const uint8_t* bytes;
  uint32_t count;
  uint32_t width;

  static uint32_t width_for(uint32_t symbols) {
    return symbols <= 1U << 8 ? 1 : symbols <= 1U << 16 ? 2 : 3;
  }
  uint32_t operator[](size_t i) const {
    uint32_t symbol = 0;
    for (uint32_t k = 0; k < width; ++k) symbol |= uint32_t{bytes[i * width + k]} << 8 * k;
    return symbol;
  }
  // How many symbols two suffixes start with alike.
  uint32_t shared(size_t earlier, size_t later) const;
};

// Where the suffixes start, in the order of their bytes, with room for one more. It is in the
// scratch's kSorted.
int32_t* sort_suffixes(const Text& text, Scratch& scratch);

}  // namespace hartley
