// `arithmetic`: a binary range coder. A token is eight decisions down a tree, whose chances start
// from the table and adapt within each block.
#pragma once

#include "kernels/codec/stages/blocks.h"

namespace hartley::codec::inline HARTLEY_DEVICE {

class RangeCoder {
 public:
  // It is apart, so that the GPU can keep the rest in registers.
  struct Memory {
    uint16_t chances[kTokens];
  };

 protected:
  static constexpr uint32_t kEven = 32768;

  // `chances` are those of a 1 at each node, in 65,536ths. The root is node 1.
  HARTLEY_INLINE RangeCoder(const uint32_t* chances, Memory& memory) : chances_(memory.chances) {
    HARTLEY_ROLLED
    for (uint32_t node = 1; node < kTokens; ++node)
      chances_[node] = static_cast<uint16_t>(chances[node]);
  }

  // The last point that stands for a 1.
  HARTLEY_INLINE uint32_t split(uint32_t chance) const {
    return low_ + static_cast<uint32_t>(uint64_t{high_ - low_} * chance >> 16);
  }
  HARTLEY_INLINE void narrow(uint32_t point, uint32_t bit) {
    high_ = bit != 0 ? point : high_;
    low_ = bit != 0 ? low_ : point + 1;
  }
  HARTLEY_INLINE bool byte_is_settled() const { return (low_ ^ high_) >> 24 == 0; }
  HARTLEY_INLINE void shift() {
    low_ <<= 8;
    high_ = high_ << 8 | 0xFF;
  }
  HARTLEY_INLINE void learn(uint32_t node, uint32_t bit) {
    constexpr uint32_t kRate = 7;
    const uint32_t chance = chances_[node];
    chances_[node] = static_cast<uint16_t>(bit != 0 ? chance + ((65535 - chance) >> kRate)
                                                    : chance - (chance >> kRate));
  }

  uint16_t* const chances_;
  uint32_t low_ = 0;
  uint32_t high_ = ~0U;
};

class RangeEncoder : public RangeCoder {
 public:
  HARTLEY_INLINE RangeEncoder(const uint32_t* chances, uint8_t* to, Memory& memory)
      : RangeCoder(chances, memory), out_{to} {}

  HARTLEY_INLINE void put(uint32_t token, uint32_t raw, uint32_t raw_bits) {
    for (uint32_t left = 8; left > 0; --left) {
      const uint32_t node = (kTokens | token) >> left;
      const uint32_t bit = token >> (left - 1) & 1;
      put_bit(chances_[node], bit);
      learn(node, bit);
    }
    while (raw_bits-- > 0) put_bit(kEven, raw >> raw_bits & 1);
  }
  // With the zeros that follow it, this byte lies in the range.
  HARTLEY_INLINE uint32_t finish() {
    out_.put(high_ >> 24);
    return out_.size;
  }

 private:
  HARTLEY_INLINE void put_bit(uint32_t chance, uint32_t bit) {
    for (narrow(split(chance), bit); byte_is_settled(); shift()) out_.put(low_ >> 24);
  }

  BlockWriter out_;
};

class RangeDecoder : public RangeCoder {
 public:
  HARTLEY_INLINE RangeDecoder(const Space& space, BlockReader in, Memory& memory)
      : RangeCoder(space.codes, memory), in_(in) {
    for (int i = 0; i < 4; ++i) point_ = point_ << 8 | in_.take();
  }

  HARTLEY_INLINE uint32_t token() {
    uint32_t node = 1;
    HARTLEY_ROLLED
    while (node < kTokens) {
      const uint32_t bit = take_bit(chances_[node]);
      learn(node, bit);
      node = 2 * node + bit;
    }
    return node - kTokens;
  }
  HARTLEY_INLINE uint32_t bits(uint32_t count) {
    uint32_t value = 0;
    for (; count > 0; --count) value = 2 * value + take_bit(kEven);
    return value;
  }
  HARTLEY_INLINE bool is_spent() const { return in_.taken == in_.size + 3; }

 private:
  HARTLEY_INLINE uint32_t take_bit(uint32_t chance) {
    const uint32_t last_one = split(chance);
    const uint32_t bit = point_ <= last_one ? 1 : 0;
    for (narrow(last_one, bit); byte_is_settled(); shift()) point_ = point_ << 8 | in_.take();
    return bit;
  }

  BlockReader in_;
  uint32_t point_ = 0;
};

// Leaves each node's first chance in space.codes: the share of its slots that lie on its right.
template <typename Team>
HARTLEY_STAGE void first_chances(Team& team, const Space& space) {
  uint32_t* const codes = space.codes + kTokens;
  scale_weights(team, space.weights, kTokens, kPrecision, codes);
  team.each(1, kTokens, [=, chances = space.codes](Index node) {
    const uint32_t span = 2 * kTokens >> leading_bit(2 * static_cast<uint32_t>(node));
    const Index first = node * span - kTokens;
    const uint32_t end = first + span == kTokens ? kSlots : start_of(codes[first + span]);
    const uint32_t all = greatest(end - start_of(codes[first]), 1U);
    chances[node] =
        least(greatest((end - start_of(codes[first + span / 2])) * 65536 / all, 16U), 65520U);
  });
}

template <typename Team>
HARTLEY_TEAM void encode_arithmetic(Team& team, const Space& space, Stripes stripes, Tokens tokens,
                                    Writer& out) {
  team.each(tokens.count(), kTokens, [weights = space.weights](Index t) { weights[t] = 0; });
  weigh(team, space.counts, tokens, 0, space.weights);
  first_chances(team, space);
  write_weights(team, space.weights, tokens, out);
  encode_blocks<RangeEncoder>(team, space, stripes, tokens, out);
}

template <typename Team>
HARTLEY_TEAM bool decode_arithmetic(Team& team, const Space& space, Reader& in, Stripes stripes,
                                    Tokens tokens) {
  first_chances(team, space);
  return decode_blocks<RangeDecoder>(team, space, in, stripes, tokens);
}

}  // namespace hartley::codec::inline HARTLEY_DEVICE
