// Planes, and the stripes in which they are predicted and coded.
#pragma once

#include "kernels/codec/team.h"

namespace hartley::codec::inline HARTLEY_DEVICE {

// Makes floats compare as two's-complement integers do, if `is_float`. It is its own inverse.
template <typename Word>
HARTLEY_INLINE Word ordered(Word word, bool is_float = true) {
  if constexpr (sizeof(Word) < 4) return word;
  const auto sign = static_cast<Word>(0 - (word >> (sizeof(Word) * 8 - 1)));
  return word ^ (sign >> 1 & (is_float ? static_cast<Word>(~Word{0}) : 0));
}

// Narrow words wrap at their own width, which keeps their residuals as narrow.
HARTLEY_INLINE uint32_t wrapped(uint32_t value, uint32_t spare_bits) {
  return static_cast<int32_t>(value << spare_bits) >> spare_bits;
}

template <typename Word>
struct Values {
  Word* words;
  bool is_float;

  HARTLEY_INLINE uint32_t operator[](Index i) const { return ordered(words[i], is_float); }
  HARTLEY_INLINE void put(Index i, uint32_t value) const {
    words[i] = ordered(static_cast<Word>(value), is_float);
  }
};

// Integers of 1, 2 or 4 bytes. Samples that are no wider are a plane as they lie, so that they are
// coded without a copy. On the GPU a plane is aligned to kPlaneAlignment.
constexpr uint32_t kPlaneAlignment = 16;
template <typename Void>
struct PlaneOf {
  template <typename Word>
  using Like = std::conditional_t<std::is_const_v<Void>, const Word, Word>;

  Void* data;
  uint32_t count;
  uint32_t width = 4;
  bool is_float = false;  // The integers are the words' ordered().

  HARTLEY_INLINE uint32_t spare_bits() const { return 32 - 8 * width; }
  template <typename Word>
  HARTLEY_INLINE Like<Word>* words() const {
    return static_cast<Like<Word>*>(data);
  }
  template <typename Body>
  HARTLEY_INLINE auto with_values(Body body) const {
    if (width == 1) return body(Values<Like<uint8_t>>{words<uint8_t>(), false});
    if (width == 2) return body(Values<Like<uint16_t>>{words<uint16_t>(), false});
    return body(Values<Like<uint32_t>>{words<uint32_t>(), is_float});
  }
  HARTLEY_INLINE uint32_t at(Index i) const {
    return with_values([=](auto values) { return values[i]; });
  }
};
using Source = PlaneOf<const void>;
using Target = PlaneOf<void>;

// Values cut into stripes of `steps`, and the stripes into tiles of 32. A warp or a vector takes
// one step of a tile's stripes at once. Where values are kept *striped*, a tile has a row for each
// step.
struct Stripes {
  static constexpr uint32_t kStepUnit = 16;  // So that every stripe starts on a whole vector.
  static constexpr uint32_t kMostSteps = 4096;
  static constexpr uint32_t kLeastSteps = 128;  // Unless there is one tile.
  static constexpr uint32_t kMostPadding = 32768;

  uint32_t values = 0;
  uint32_t steps = 0;

  HARTLEY_HD uint32_t count() const { return ceil_div(values, steps); }
  HARTLEY_HD uint32_t tiles() const { return ceil_div(values, steps * kLanes); }
  HARTLEY_HD uint32_t slots() const { return tiles() * steps * kLanes; }
  HARTLEY_HD uint32_t lanes_of(uint32_t tile) const {
    return least(kLanes, count() - tile * kLanes);
  }
  HARTLEY_HD uint32_t length_of(uint32_t stripe) const {
    return least(steps, values - least(values, stripe * steps));
  }
  HARTLEY_HD Index slot(Index tile, Index step, Index lane) const {
    return (tile * steps + step) * kLanes + lane;
  }

  HARTLEY_HD static uint32_t most_tiles(uint32_t values) {
    return values / (kLeastSteps * kLanes) + 1;
  }
  HARTLEY_HD static uint32_t most_slots(uint32_t values) {
    return least(round_up(values, kStepUnit) * kLanes, round_up(values, kLanes) + kMostPadding);
  }
  HARTLEY_HD bool is_sound() const {
    return steps > 0 && steps % kStepUnit == 0 && steps <= kMostSteps &&
           steps < values + kStepUnit && (steps >= kLeastSteps || tiles() == 1) &&
           slots() <= values + kMostPadding;
  }
};

// Each stripe costs about four bytes, and each is a lane that can work.
HARTLEY_HD Stripes choose_stripes(uint32_t count, Effort effort) {
  const bool max = effort == Effort::kMax;
  const uint32_t longest = max ? 4096 : 512;
  const uint32_t shortest = max ? 1024 : effort == Effort::kDefault ? 192 : 64;
  const uint32_t stripes = count < shortest * kLanes ? ceil_div(count, shortest)
                                                     : ceil_div(count, longest * kLanes) * kLanes;
  return {count, round_up(ceil_div(count, stripes), Stripes::kStepUnit)};
}

}  // namespace hartley::codec::inline HARTLEY_DEVICE
