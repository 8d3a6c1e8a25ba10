// Samples to residuals and back: the `delta` stage, and what stands in for it when it is absent.
#pragma once

#include "kernels/core/sample.h"

namespace hartley {

// 0, -1, 1, -2, ... become 0, 1, 2, 3, ...
template <typename Word>
HARTLEY_HD Word zigzag(Word word) {
  return static_cast<Word>(word << 1) ^ static_cast<Word>(0 - (word >> (sizeof(Word) * 8 - 1)));
}

template <typename Word>
HARTLEY_HD Word unzigzag(Word word) {
  return static_cast<Word>(word >> 1) ^ static_cast<Word>(0 - (word & 1));
}

// How the words of a group become the residuals that the entropy coder takes.
struct Predictor {
  bool delta = false;
  bool fold = false;   // Residuals are signed, and go through zigzag().
  bool order = false;  // Words are floats.

  HARTLEY_HD static Predictor of(SampleType type, bool delta) {
    return {delta, delta || is_signed(type), is_float(type)};
  }

  // Makes floats compare as two's-complement integers do. It is its own inverse.
  template <typename Word>
  HARTLEY_HD Word ordered(Word word) const {
    const auto sign = static_cast<Word>(0 - (word >> (sizeof(Word) * 8 - 1)));
    return word ^ (static_cast<Word>(sign >> 1) & static_cast<Word>(order ? ~Word{0} : 0));
  }

  // `previous` is 0 for the first word of a tile.
  template <typename Word>
  HARTLEY_HD Word residual(Word word, Word previous) const {
    const auto difference = static_cast<Word>(ordered(word) - (delta ? ordered(previous) : 0));
    return fold ? zigzag(difference) : difference;
  }

  // The ordered word or, under delta, its difference from the one before.
  template <typename Word>
  HARTLEY_HD Word unfold(Word residual) const {
    return fold ? unzigzag(residual) : residual;
  }
};

}  // namespace hartley
