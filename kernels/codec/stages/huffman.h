// `huffman`: canonical codes of at most 12 bits. A token's weight is its code's length.
#pragma once

#include "kernels/codec/stages/blocks.h"

namespace hartley::codec::inline HARTLEY_DEVICE {

// The most tokens in a table, and the most bits in a code.
struct CodeShape {
  uint32_t tokens;
  uint32_t precision;
};

template <uint32_t kLongest>
class HuffmanEncoder {
 public:
  struct Memory {};

  HARTLEY_INLINE HuffmanEncoder(const uint32_t* codes, uint8_t* to, Memory = {})
      : codes_(codes), out_{to} {}

  HARTLEY_INLINE void put(uint32_t token, uint32_t raw, uint32_t raw_bits) {
    const uint32_t unused = leading_bit(2 * frequency_of(codes_[token])) - 1;
    put_bits(uint64_t{start_of(codes_[token]) >> unused} << raw_bits | raw,
             kLongest - unused + raw_bits);
  }
  HARTLEY_INLINE void put_bits(uint64_t value, uint32_t count) {
    held_ = held_ << count | value;
    bits_ += count;
    if (out_.data == nullptr) return;
    for (; bits_ >= 8; bits_ -= 8) out_.put(static_cast<uint32_t>(held_ >> (bits_ - 8)));
  }
  HARTLEY_INLINE uint32_t finish() {
    if (out_.data == nullptr) return ceil_div(bits_, 8);
    if (bits_ > 0) out_.put(static_cast<uint32_t>(held_ << (8 - bits_)));
    return out_.size;
  }

 private:
  const uint32_t* codes_;
  BlockWriter out_;
  uint64_t held_ = 0;
  uint32_t bits_ = 0;
};

template <uint32_t kLongest>
class HuffmanDecoder {
 public:
  struct Memory {};

  HARTLEY_INLINE HuffmanDecoder(const Space& space, BlockReader in, Memory = {})
      : slots_(space.slots), lengths_(space.weights), in_(in) {}

  HARTLEY_INLINE void use(const Space& space, uint32_t table) {
    slots_ = space.slots + (table << kLongest);
    lengths_ = space.weights + table * kContextTokens;
  }
  HARTLEY_INLINE void fill() {
    for (; bits_ < kLongest + kMostRawBits; bits_ += 8) held_ = held_ << 8 | in_.take();
  }
  HARTLEY_INLINE uint32_t token() {
    fill();
    const uint32_t found = slots_[held_ >> (bits_ - kLongest) & ((1U << kLongest) - 1)];
    bits_ -= lengths_[found];
    return found;
  }
  HARTLEY_INLINE uint32_t bits(uint32_t count) {
    bits_ -= count;
    return static_cast<uint32_t>(held_ >> bits_) & ((1U << count) - 1);
  }
  HARTLEY_INLINE bool is_spent() const { return in_.taken - bits_ / 8 == in_.size; }

 private:
  const uint8_t* slots_;
  const uint8_t* lengths_;
  BlockReader in_;
  uint64_t held_ = 0;
  uint32_t bits_ = 0;
};

// Huffman's merging, on `used` counts that rise. Each is taken as at least `floor`. Leaves every
// node's depth in `nodes`, the leaves first, and returns the greatest.
HARTLEY_INLINE uint32_t merge_nodes(const uint64_t* leaves, uint32_t used, uint32_t floor,
                                    uint32_t* nodes) {
  HARTLEY_ROLLED
  for (uint32_t i = 0; i < used; ++i)
    nodes[i] = greatest(static_cast<uint32_t>(leaves[i] / kTokens), floor);
  const uint32_t root = 2 * used - 2;
  // A node's count gives way to its parent's index, and that to its depth.
  HARTLEY_ROLLED
  for (uint32_t leaf = 0, merged = used, next = used; next <= root; ++next) {
    uint32_t total = 0;
    for (int child = 0; child < 2; ++child) {
      const bool takes_leaf = leaf < used && (merged == next || nodes[leaf] <= nodes[merged]);
      uint32_t& node = nodes[takes_leaf ? leaf++ : merged++];
      total += node;
      node = next;
    }
    nodes[next] = total;
  }
  nodes[root] = 0;
  HARTLEY_ROLLED
  for (uint32_t i = root; i-- > 0;) nodes[i] = nodes[nodes[i]] + 1;
  return nodes[0];
}

// Rare tokens are counted as commoner until no code is too long. Those from `end` on do not occur,
// and if none does, none has a code.
template <typename Team>
HARTLEY_STAGE void choose_lengths(Team& team, const Space& space, const uint32_t* counts,
                                  uint32_t end, CodeShape shape, uint8_t* lengths) {
  const auto count = [=](Index t) { return t < end ? counts[t] : 0; };
  const uint32_t occurring =
      sum(team, shape.tokens, [=](Index t) { return uint32_t{count(t) > 0}; });
  if (occurring == 0) return team.each(0, shape.tokens, [=](Index t) { lengths[t] = 0; });
  uint64_t* const leaves = space.keys;
  // Of the tokens that never occur, the lowest come last.
  team.each(0, shape.tokens,
            [=](Index t) { leaves[t] = uint64_t{count(t)} * kTokens + (kTokens - 1 - t); });
  team.sort(leaves, shape.tokens);
  // A code needs two tokens, even if one never occurs.
  const uint32_t used = greatest(occurring, 2U);
  const uint32_t unused = shape.tokens - used;
  uint32_t* const depths = space.codes;
  team.once([=] {
    uint32_t floor = 1;
    HARTLEY_ROLLED
    while (merge_nodes(leaves + unused, used, floor, depths) > shape.precision) floor *= 2;
    return floor;
  });
  team.each(0, shape.tokens, [=](Index i) {
    lengths[kTokens - 1 - leaves[i] % kTokens] =
        static_cast<uint8_t>(i < unused ? 0 : depths[i - unused]);
  });
}

// Shorter codes come first. Returns whether the lengths make a whole code.
template <typename Team>
HARTLEY_STAGE bool assign_codes(Team& team, const uint8_t* lengths, CodeShape shape,
                                uint32_t* codes) {
  const uint32_t all = 1U << shape.precision;
  const auto slots = [=](Index t) {
    return lengths[t] == 0 ? 0 : lengths[t] > shape.precision ? 2 * all : all >> lengths[t];
  };
  if (sum(team, shape.tokens, slots) != all) return false;
  team.each(0, shape.tokens, [=](Index t) {
    uint32_t start = 0;
    HARTLEY_ROLLED
    for (Index other = 0; other < shape.tokens && lengths[t] > 0; ++other) {
      if (lengths[other] < lengths[t] || (lengths[other] == lengths[t] && other < t))
        start += slots(other);
    }
    codes[t] = slots(t) | start << 16;
  });
  return true;
}

template <typename Team>
HARTLEY_STAGE void fill_slots(Team& team, const uint32_t* codes, CodeShape shape, uint8_t* slots) {
  team.each_of(
      shape.tokens, [=](Index token) { return frequency_of(codes[token]); },
      [=](Index token, Index rank) {
        slots[start_of(codes[token]) + rank] = static_cast<uint8_t>(token);
      });
}

template <typename Team>
HARTLEY_TEAM void encode_huffman(Team& team, const Space& space, Stripes stripes, Tokens tokens,
                                 Writer& out) {
  choose_lengths(team, space, space.counts, tokens.count(), {kTokens, kPrecision}, space.weights);
  assign_codes(team, space.weights, {kTokens, kPrecision}, space.codes);
  write_weights(team, space.weights, tokens, out);
  encode_blocks<HuffmanEncoder<kPrecision>>(team, space, stripes, tokens, out);
}

template <typename Team>
HARTLEY_TEAM bool decode_huffman(Team& team, const Space& space, Reader& in, Stripes stripes,
                                 Tokens tokens) {
  if (!assign_codes(team, space.weights, {kTokens, kPrecision}, space.codes)) return false;
  fill_slots(team, space.codes, {kTokens, kPrecision}, space.slots);
  return decode_blocks<HuffmanDecoder<kPrecision>>(team, space, in, stripes, tokens);
}

}  // namespace hartley::codec::inline HARTLEY_DEVICE
