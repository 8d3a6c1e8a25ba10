// `huffman`: canonical codes of at most 12 bits. A token's weight is its code's length.
#pragma once

#include "kernels/codec/stages/blocks.h"

namespace hartley::codec::inline HARTLEY_DEVICE {

// The most tokens in a table, and the most bits in a code. The tables follow one another.
struct CodeShape {
  uint32_t tokens = kTokens;
  uint32_t precision = kPrecision;
  uint32_t tables = 1;

  HARTLEY_INLINE uint32_t symbols() const { return tables * tokens; }
  HARTLEY_INLINE uint32_t token_of(Index symbol) const { return symbol & (tokens - 1); }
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
  // With nowhere to write, how many bits were put, and the last of them.
  HARTLEY_INLINE uint32_t bits() const { return bits_; }
  HARTLEY_INLINE uint8_t tail() const { return static_cast<uint8_t>(held_); }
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

// Huffman's merging, in place, on the counts of the `used` tokens in `order`, which rise. Each is
// taken as at least `floor`. Leaves the depths of the inner nodes, and returns the deepest leaf's.
HARTLEY_INLINE uint32_t merge_nodes(const uint32_t* counts, const uint8_t* order, uint32_t used,
                                    uint32_t floor, uint32_t* nodes) {
  for (uint32_t i = 0; i < used; ++i) nodes[i] = greatest(counts[order[i]], floor);
  const uint32_t root = used - 2;
  // An inner node takes the place of a leaf that is spent. Its count gives way to its parent's
  // index, and that to its depth.
  HARTLEY_ROLLED
  for (uint32_t leaf = 0, merged = 0, next = 0; next <= root; ++next) {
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
  return nodes[0] + 1;
}

// `lengths` starts with the `used` tokens that occur, the rarest first. Rare ones are counted as
// commoner until no code is too long.
HARTLEY_INLINE void choose_table_lengths(const uint32_t* counts, uint32_t used, CodeShape shape,
                                         uint32_t* nodes, uint8_t* lengths) {
  const uint8_t* const order = lengths;
  if (used == 1) {
    // A code needs two tokens, even if one never occurs.
    nodes[0] = kTokens + order[0];
    nodes[used++] = kTokens + (order[0] == 0 ? 1 : 0);
  } else if (used > 1) {
    HARTLEY_ROLLED
    for (uint32_t floor = 1; merge_nodes(counts, order, used, floor, nodes) > shape.precision;)
      floor *= 2;
    // The places at a depth that inner nodes leave go to the commonest tokens that are left.
    HARTLEY_ROLLED
    for (uint32_t depth = 0, places = 1, inner = used - 1, leaf = used; places > 0; ++depth) {
      const uint32_t before = inner;
      HARTLEY_ROLLED
      while (inner > 0 && nodes[inner - 1] == depth) --inner;
      HARTLEY_ROLLED
      for (const uint32_t end = leaf - (places - (before - inner)); leaf > end; --leaf)
        nodes[leaf - 1] = depth * kTokens + order[leaf - 1];
      places = 2 * (before - inner);
    }
  }
  for (uint32_t t = 0; t < shape.tokens; ++t) lengths[t] = 0;
  for (uint32_t i = 0; i < used; ++i)
    lengths[nodes[i] % kTokens] = static_cast<uint8_t>(nodes[i] / kTokens);
}

// From the space's counts to its weights, with a member for each table. The tokens from `end` on
// do not occur, and if none does, none has a code.
template <typename Team>
HARTLEY_STAGE void choose_lengths(Team& team, const Space& space, uint32_t end, CodeShape shape) {
  const uint32_t* const counts = as_near(space.counts);
  uint8_t* const lengths = as_near(space.weights);
  team.each(0, shape.symbols(), [=](Index symbol) {
    const uint32_t token = shape.token_of(symbol);
    if (token >= end || counts[symbol] == 0) return;
    const uint32_t* const table = counts + (symbol - token);
    // Among equals the highest token is first. Taking 1 from a count of 0 puts it behind all.
    const uint32_t own = table[token] - 1;
    uint32_t rank = 0;
    for (uint32_t other = 0; other < end; ++other)
      rank += table[other] - 1 < own + (other > token ? 1 : 0) ? 1 : 0;
    lengths[symbol - token + rank] = static_cast<uint8_t>(token);
  });
  team.each(0, shape.tables, [=, nodes = as_near(space.codes)](Index table) {
    const Index at = table * shape.tokens;
    uint32_t used = 0;
    for (Index t = at; t < at + end; ++t) used += counts[t] > 0 ? 1 : 0;
    choose_table_lengths(counts + at, used, shape, nodes + at, lengths + at);
  });
}

// From the space's weights to its codes, the shorter first. Returns a bit for each table whose
// lengths make a whole code. The codes of any other mean nothing.
template <typename Team>
HARTLEY_STAGE uint32_t assign_codes(Team& team, const Space& space, CodeShape shape) {
  const uint32_t all = 1U << shape.precision;
  const auto slots = [=](uint32_t length) {
    return length == 0 ? 0 : length > shape.precision ? 2 * all : all >> length;
  };
  return any_bits(team, shape.symbols(),
                  [=, lengths = as_near(space.weights), codes = space.codes](Index symbol) {
                    const uint32_t own = lengths[symbol];
                    if (own == 0) return codes[symbol] = 0;
                    const uint32_t token = shape.token_of(symbol);
                    const uint8_t* const table = lengths + (symbol - token);
                    uint32_t start = 0;
                    uint32_t total = 0;
                    for (uint32_t other = 0; other < shape.tokens; ++other) {
                      total += slots(table[other]);
                      start +=
                          table[other] < own + (other < token ? 1 : 0) ? slots(table[other]) : 0;
                    }
                    codes[symbol] = slots(own) | start << 16;
                    return uint32_t{total == all} << symbol / shape.tokens;
                  });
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
  choose_lengths(team, space, tokens.count(), {});
  assign_codes(team, space, {});
  write_weights(team, space.weights, tokens, out);
  encode_blocks<HuffmanEncoder<kPrecision>>(team, space, stripes, tokens, out);
}

template <typename Team>
HARTLEY_TEAM bool decode_huffman(Team& team, const Space& space, Reader& in, Stripes stripes,
                                 Tokens tokens) {
  if (assign_codes(team, space, {}) == 0) return false;
  fill_slots(team, space.codes, {}, space.slots);
  return decode_blocks<HuffmanDecoder<kPrecision>>(team, space, in, stripes, tokens);
}

}  // namespace hartley::codec::inline HARTLEY_DEVICE
