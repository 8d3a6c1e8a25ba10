// A sequence of residuals, through an optional `lpc` and an entropy coder.
#pragma once

#include "kernels/codec/stages/arithmetic.h"
#include "kernels/codec/stages/huffman.h"
#include "kernels/codec/stages/lpc.h"
#include "kernels/codec/stages/rans.h"

namespace hartley::codec::inline HARTLEY_DEVICE {

// What a token in use adds to its table.
constexpr Cost kWeightCost = 10 * kBit;

// Each stripe costs about three bytes, and each is a lane that can work.
HARTLEY_TEAM Stripes choose_stripes(uint32_t count, Chain chain) {
  const bool small = chain.effort >= Effort::kDefault;
  const uint32_t longest = chain.effort == Effort::kMax ? 4096 : small ? 1024 : 512;
  const uint32_t shortest = chain.effort == Effort::kMax ? 1024 : small ? 512 : 256;
  if (count < shortest * kLanes) return {count, ceil_div(count, ceil_div(count, shortest))};
  return {count, ceil_div(count, ceil_div(count, longest * kLanes) * kLanes)};
}

// Leaves the symbols and counts of the cheapest tokens that the effort tries.
template <typename Team>
HARTLEY_STAGE Tokens choose_tokens(Team& team, const Space& space, const uint32_t* residuals,
                                   Stripes stripes, Chain chain, bool are_bytes) {
  const uint32_t count = stripes.values;
  Tokens best = count < 1024    ? Tokens{3, 1}
                : are_bytes     ? Tokens{8, 2}
                : count < 16384 ? Tokens{4, 2}
                                : Tokens{5, 3};
  if (chain.effort < Effort::kDefault) {
    tokenise(team, residuals, stripes, best, space.symbols);
    return best;
  }
  const uint32_t samples = least(stripes.count(), kLanes);
  const uint32_t typical = sum(team, samples, [=](Index lane) {
    return leading_bit(zigzag(residuals[stripes.slot(0, stripes.steps / 4, lane)]) | 2);
  });
  const uint32_t scale = 16U << least(typical / samples, 26U);
  const uint32_t mantissa = count < 65536 ? 1 : 2;
  const Tokens options[] = {best,
                            {3, mantissa, 3, scale},
                            {7, 2},
                            {3, mantissa, 1, scale},
                            {3, mantissa, 2, scale},
                            {3, mantissa, 4, scale},
                            {3, mantissa, 5, scale},
                            {5, 3, 2, scale},
                            {3, 1}};
  const uint32_t tried = count < 1024 ? 1 : chain.effort == Effort::kMax ? std::size(options) : 2;
  Cost least_cost = 0;
  bool is_last = false;
  for (uint32_t i = 0; i < tried; ++i) {
    Cost cost = tokenise(team, residuals, stripes, options[i], space.symbols) * kBit;
    for (uint32_t table = 0; table < options[i].contexts(); ++table) {
      cost +=
          cost_of_counts(team, team.counts() + table * kTokens, kTokens, kWeightCost) + 16 * kBit;
    }
    // More tables decode more slowly.
    if (options[i].rate > 0 && chain.effort != Effort::kMax) cost += cost / 100;
    is_last = i == 0 || cost < least_cost;
    if (!is_last) continue;
    best = options[i];
    least_cost = cost;
  }
  if (!is_last) tokenise(team, residuals, stripes, best, space.symbols);
  return best;
}

struct Sequence {
  const uint32_t* residuals;
  uint32_t count;
  uint32_t order = 0;  // Of the coefficients in the space.
  bool are_bytes = false;
};

// `striped` is scratch.
template <typename Team>
HARTLEY_STAGE void encode_sequence(Team& team, const Space& space, Sequence sequence, Chain chain,
                                   uint32_t* striped, Writer& out) {
  const Stripes stripes = choose_stripes(sequence.count, chain);
  team.stripe(sequence.residuals, stripes, striped);
  if (sequence.order > 0) {
    write_lpc(space.coefficients, sequence.order, out);
    apply_lpc<false>(team, space, sequence.order, stripes, striped);
  }
  const Tokens tokens = choose_tokens(team, space, striped, stripes, chain,
                                      sequence.are_bytes && sequence.order == 0);
  out.stage(chain.coder, [&] {
    out.varint(stripes.steps);
    out.byte(tokens.direct << 4 | tokens.mantissa);
    out.byte(tokens.rate);
    if (tokens.rate > 0) out.varint(tokens.first_scale);
  });
  if (chain.coder == Stage::kHuffman)
    return encode_huffman(team, space, striped, stripes, tokens, out);
  if (chain.coder == Stage::kArithmetic)
    return encode_arithmetic(team, space, striped, stripes, tokens, out);
  encode_rans(team, space, striped, stripes, tokens, out);
}

template <typename Team>
HARTLEY_STAGE bool decode_sequence(Team& team, const Space& space, Reader& in, uint32_t count,
                                   uint32_t* residuals) {
  const uint32_t order = read_lpc(team, in, space.coefficients);
  const Stage coder = in.next_stage();
  if (coder < Stage::kRans || coder > Stage::kArithmetic) {
    in.refused = static_cast<uint8_t>(coder);
    return in.require(false);
  }
  Stripes stripes{count};
  Tokens tokens;
  in.stage(team, coder, [&] {
    stripes.steps = in.number();
    const uint32_t shape = in.byte();
    tokens = {shape >> 4, shape & 15, in.number(coder == Stage::kRans ? 7 : 0)};
    if (tokens.rate > 0) tokens.first_scale = in.number(16 * kMostMagnitude);
  });
  in.require(stripes.is_sound() && tokens.mantissa >= 1 && tokens.mantissa <= tokens.direct &&
             tokens.direct >= 2 && tokens.direct <= 8);
  if (!in.ok || !read_weights(team, in, tokens, space.weights)) return false;
  uint32_t* const striped = space.residuals;
  const bool sound = coder == Stage::kRans ? decode_rans(team, space, in, stripes, tokens, striped)
                     : coder == Stage::kHuffman
                         ? decode_huffman(team, space, in, stripes, tokens, striped)
                         : decode_arithmetic(team, space, in, stripes, tokens, striped);
  if (!in.require(sound)) return false;
  if (order > 0) apply_lpc<true>(team, space, order, stripes, striped);
  team.unstripe(striped, stripes, residuals);
  return true;
}

}  // namespace hartley::codec::inline HARTLEY_DEVICE
