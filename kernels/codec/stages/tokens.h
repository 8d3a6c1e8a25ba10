// A residual splits into a token, which is entropy-coded, and raw low bits.
#pragma once

#include "kernels/codec/team.h"

namespace hartley::codec::inline HARTLEY_DEVICE {

// There is one table, or one for each context. A *symbol* is a token's place among them all.
constexpr uint32_t kTokens = 256;
constexpr uint32_t kPrecision = 12;  // A table's frequencies sum to 2^precision slots.
constexpr uint32_t kSlots = 1U << kPrecision;
constexpr uint32_t kContexts = 8;
constexpr uint32_t kContextTokens = 128;
constexpr uint32_t kContextPrecision = 10;  // So that all eight fit the nearest cache.
constexpr uint32_t kMostSymbols = kContexts * kContextTokens;
constexpr uint32_t kMostSlots = kContexts << kContextPrecision;

constexpr uint32_t kMostRawBits = 30;
// The scale follows magnitudes up to this, in sixteenths.
constexpr uint32_t kMostMagnitude = 1U << 26;

struct Split {
  uint32_t symbol;
  uint32_t raw_bits;
};

// What a scale chooses. Its level counts half octaves.
struct Context {
  uint32_t shift;
  uint32_t table;

  HARTLEY_INLINE static Context of(uint32_t scale) {
    const auto level = static_cast<int32_t>(float_bits(scale + 1) >> 22) - 2 * 127;
    const int32_t shift = greatest((level >> 1) - 6, 0);
    return {static_cast<uint32_t>(shift),
            static_cast<uint32_t>(greatest(level - 2 * shift - 6, 0))};
  }
};

// Magnitudes below 2^direct are their own tokens. Larger ones keep their length and `mantissa`
// bits behind the leading one.
//
// With a `rate`, each stripe keeps a running mean of its magnitudes. That scale picks one of the
// tables, and sends as many more low bits raw as make the rest small.
struct Tokens {
  uint32_t direct = 4;
  uint32_t mantissa = 2;
  uint32_t rate = 0;
  uint32_t first_scale = 0;

  HARTLEY_INLINE uint32_t contexts() const { return rate > 0 ? kContexts : 1; }
  HARTLEY_INLINE uint32_t precision() const { return rate > 0 ? kContextPrecision : kPrecision; }
  // In each table.
  HARTLEY_INLINE uint32_t count() const {
    return least(rate > 0 ? kContextTokens : kTokens, (1U << direct) + ((32 - direct) << mantissa));
  }
  // The symbol after the last. It stands for no value, where a stripe has ended.
  HARTLEY_INLINE uint32_t none() const { return rate > 0 ? kMostSymbols : count(); }

  HARTLEY_INLINE Split split(uint32_t magnitude) const {
    const bool is_direct = magnitude < 1U << direct;
    const uint32_t beyond = leading_bit(magnitude) - mantissa;
    const uint32_t bits = is_direct ? 0 : beyond;
    return {(is_direct ? 0 : first_band()) + bits * (1U << mantissa) + (magnitude >> bits), bits};
  }
  HARTLEY_INLINE Split split(uint32_t magnitude, Context context) const {
    const Split own = split(magnitude >> context.shift);
    return {context.table * kContextTokens + own.symbol, own.raw_bits + context.shift};
  }
  // What a token that has raw bits adds to them and to the bits that it keeps.
  HARTLEY_INLINE uint32_t first_band() const {
    return (1U << direct) - ((direct - mantissa + 1) << mantissa);
  }
  HARTLEY_INLINE uint32_t raw_bits(uint32_t token) const {
    return token >> direct == 0 ? 0 : ((token - (1U << direct)) >> mantissa) + direct - mantissa;
  }
  HARTLEY_INLINE uint32_t kept_bits(uint32_t token) const {
    return token >> direct == 0 ? token : 1U << mantissa | (token & ((1U << mantissa) - 1));
  }

  HARTLEY_INLINE uint32_t next_scale(uint32_t scale, uint32_t magnitude) const {
    return scale + (static_cast<int32_t>(least(magnitude, kMostMagnitude) * 16 - scale) >> rate);
  }
};

// What tokens with these counts take, and `each` more for every token in use.
template <typename Team>
HARTLEY_STAGE Cost cost_of_counts(Team& team, const uint32_t* counts, uint32_t tokens,
                                  uint32_t total, Cost each) {
  const int32_t log_total = rough_log2(static_cast<float>(static_cast<int32_t>(total)));
  return sum(team, tokens, [=](Index t) {
    const auto count = static_cast<int32_t>(counts[t]);
    return Cost{count} * (log_total - rough_log2(static_cast<float>(count))) +
           (count > 0 ? each : 0);
  });
}

// What the residuals f(i) take under one table. Only those for which is_counted(i) count, and they
// are `counted` in all. It leaves their tokens' counts.
template <typename Team, typename F, typename IsCounted>
HARTLEY_TEAM Cost estimate(Team& team, uint32_t* counts, uint32_t count, uint32_t counted,
                           Cost each, F f, IsCounted is_counted) {
  constexpr uint32_t kUsed = 72;
  const auto split = [=](Index i) {
    const Split own = Tokens{4, 1}.split(zigzag<uint32_t>(f(i)));
    const uint32_t kept = is_counted(i) ? ~0U : 0;
    return Split{(own.symbol & kept) | (kUsed & ~kept), own.raw_bits & kept};
  };
  const uint32_t raw_bits = team.tally(count, split, counts, kUsed + 1);
  return raw_bits * kBit + cost_of_counts(team, counts, kUsed, counted, each);
}

}  // namespace hartley::codec::inline HARTLEY_DEVICE
