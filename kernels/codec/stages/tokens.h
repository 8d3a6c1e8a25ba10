// A residual splits into a token, which is entropy-coded, and raw low bits.
#pragma once

#include "kernels/codec/team.h"

namespace hartley::codec::inline HARTLEY_DEVICE {

constexpr uint32_t kMostRawBits = 30;
// The scale follows magnitudes up to this, in sixteenths.
constexpr uint32_t kMostMagnitude = 1U << 26;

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
  // The most tokens that there can be.
  HARTLEY_INLINE uint32_t count() const {
    return least(kTokens, (1U << direct) + ((32 - direct) << mantissa));
  }

  // The token, with the count of raw bits from bit 11 up.
  HARTLEY_INLINE uint32_t symbol(uint32_t magnitude) const {
    const uint32_t raw_bits = leading_bit(magnitude | 1U << direct) - mantissa;
    const uint32_t token = first_band() + (raw_bits << mantissa) + (magnitude >> raw_bits);
    return magnitude >> direct == 0 ? magnitude : token | raw_bits * kSymbols;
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

// Gives each striped residual its symbol: the token, the table, and the count of raw bits. Slots
// past the end get 0. Returns all the raw bits, and leaves the symbols' counts with the team.
template <typename Team>
HARTLEY_STAGE uint32_t tokenise(Team& team, const uint32_t* residuals, Stripes stripes,
                                Tokens tokens, uint16_t* symbols) {
  const auto has = [=](Index tile, Index step, Index lane) {
    return static_cast<uint32_t>(tile * kLanes + lane) * stripes.steps +
               static_cast<uint32_t>(step) <
           stripes.values;
  };
  if (tokens.rate == 0) {
    team.along(stripes, residuals, 0,
               [=](Index tile, Index step, Index lane, uint32_t residual, uint32_t&) {
                 const Index slot = stripes.slot(tile, step, lane);
                 const uint32_t symbol = tokens.symbol(zigzag(residual));
                 symbols[slot] = static_cast<uint16_t>(has(tile, step, lane) ? symbol : 0);
               });
  } else {
    team.along(stripes, residuals, tokens.first_scale,
               [=](Index tile, Index step, Index lane, uint32_t residual, uint32_t& scale) {
                 const Index slot = stripes.slot(tile, step, lane);
                 const uint32_t magnitude = zigzag(residual);
                 const Context context = Context::of(scale);
                 const uint32_t symbol = tokens.symbol(magnitude >> context.shift) +
                                         context.table * kTokens + context.shift * kSymbols;
                 symbols[slot] = static_cast<uint16_t>(has(tile, step, lane) ? symbol : 0);
                 scale = tokens.next_scale(scale, magnitude);
               });
  }
  const uint32_t raw_bits = team.tally(symbols, stripes.slots(), tokens.contexts() * kTokens);
  team.once([=, counts = team.counts()] { return counts[0] -= stripes.slots() - stripes.values; });
  return raw_bits;
}

// What tokens with these counts take, and `each` more for every token in use.
template <typename Team>
HARTLEY_STAGE Cost cost_of_counts(Team& team, const uint32_t* counts, uint32_t tokens, Cost each) {
  const uint32_t total = sum(team, tokens, [=](Index t) { return counts[t]; });
  const int32_t log_total = rough_log2(static_cast<float>(static_cast<int32_t>(total)));
  return sum(team, tokens, [=](Index t) {
    const auto count = static_cast<int32_t>(counts[t]);
    return Cost{count} * (log_total - rough_log2(static_cast<float>(count))) +
           (count > 0 ? each : 0);
  });
}

// What the values f(i) take under one table. Those for which f gives kLeftOut are not counted.
constexpr uint32_t kLeftOut = 1U << 31;
template <typename Team, typename F>
HARTLEY_TEAM Cost estimate(Team& team, const Space& space, uint32_t count, Cost each, F f) {
  constexpr uint32_t kUsed = 72;
  team.map(count, f, [=, symbols = space.symbols](Index i, uint32_t value) {
    symbols[i] =
        static_cast<uint16_t>(value == kLeftOut ? kUsed : Tokens{4, 1}.symbol(zigzag(value)));
    return 0U;
  });
  const uint32_t raw_bits = team.tally(space.symbols, count, kUsed + 1);
  return raw_bits * kBit + cost_of_counts(team, team.counts(), kUsed, each);
}

}  // namespace hartley::codec::inline HARTLEY_DEVICE
