// A sequence of values, in stripes: through their differences, an optional `lpc` and an entropy
// coder.
#pragma once

#include "kernels/codec/stages/arithmetic.h"
#include "kernels/codec/stages/huffman_spans.h"
#include "kernels/codec/stages/lpc.h"
#include "kernels/codec/stages/plain.h"
#include "kernels/codec/stages/rans.h"

namespace hartley::codec::inline HARTLEY_DEVICE {

// What a token in use adds to its table.
constexpr Cost kWeightCost = 10 * kBit;
// With fewer residuals, a second table of `huffman` costs more than it saves.
constexpr uint32_t kLeastForSpans = 4096;

// What the whole sequence would take, judged by its stripes' first `end` steps.
template <typename Team>
HARTLEY_STAGE Cost try_tokens(Team& team, const Space& space, const Feed& feed, Tokens tokens,
                              uint32_t end) {
  const uint32_t steps = feed.stripes.steps;
  Cost cost = count_symbols(space, feed, tokens, {end}) * kBit;
  HARTLEY_ROLLED
  for (uint32_t table = 0; table < tokens.contexts(); ++table) {
    const uint32_t* const counts = space.counts + table * kContextTokens;
    const uint32_t total = sum(team, tokens.count(), [=](Index t) { return counts[t]; });
    cost += cost_of_counts(team, counts, tokens.count(), total, kWeightCost * end / steps) +
            16 * kBit * end / steps;
  }
  return cost;
}

// The scale of the magnitudes that were counted under one table.
template <typename Team>
HARTLEY_TEAM uint32_t typical_scale(Team& team, const uint32_t* counts, Tokens tokens) {
  const uint64_t sums = sum(team, tokens.count(), [=](Index t) {
    const auto token = static_cast<uint32_t>(t);
    const uint32_t bits = tokens.raw_bits(token) + leading_bit(tokens.kept_bits(token) | 2);
    return uint64_t{counts[t]} << 32 | uint64_t{counts[t]} * bits;
  });
  return 16U << least(static_cast<uint32_t>(sums) / static_cast<uint32_t>(sums >> 32), 26U);
}

// Leaves the counts of the cheapest tokens that it finds.
template <typename Team>
HARTLEY_STAGE Tokens choose_tokens(Team& team, const Space& space, const Feed& feed, Tokens best) {
  const Stripes stripes = feed.stripes;
  const uint32_t end =
      stripes.steps <= 512 ? stripes.steps : round_up(stripes.steps / 3, Stripes::kStepUnit);
  Cost least_cost = try_tokens(team, space, feed, best, end);
  const uint32_t scale = typical_scale(team, space.counts, best);
  const uint32_t mantissa = stripes.values < 65536 ? 1 : 2;
  bool is_counted = false;  // The last try was of the best.
  const auto wins = [&](Tokens other) {
    const Cost cost = try_tokens(team, space, feed, other, end);
    is_counted = cost < least_cost;
    if (is_counted) {
      best = other;
      least_cost = cost;
    }
    return is_counted;
  };
  const auto at_rate = [&](uint32_t rate) { return wins({3, mantissa, rate, scale}); };
  if (at_rate(3)) {
    if (at_rate(4)) {
      at_rate(5);
    } else if (at_rate(2)) {
      at_rate(1);
    }
    if (stripes.values >= 65536) wins({4, 2, best.rate, scale});
  } else if (!at_rate(1) && !at_rate(5) && !wins({3, 1})) {
    wins({7, 2});
  }

  if (!is_counted || end < stripes.steps) count_symbols(space, feed, best, {stripes.steps});
  return best;
}

struct Sequence {
  Source plane;
  Differences how;
  uint32_t order = 0;  // Of the coefficients in the space.
  uint32_t bits = 0;   // That a value is expected to take, if that is known.
};

template <typename Team>
HARTLEY_STAGE void encode_sequence(Team& team, const Space& space, const Sequence& sequence,
                                   Stages chain, Writer& out) {
  const uint32_t count = sequence.plane.count;
  const bool adapts = (chain.effort == Effort::kMax || chain.adapts) && count >= 1024;
  Feed feed{choose_stripes(count, chain.coder_effort()), sequence.plane, sequence.how};
  const Stripes stripes = feed.stripes;
  const uint32_t start_bits =
      feed.how.deltas > 0 ? find_starts(team, feed.plane, stripes, feed.how, space.stripe_ends) : 0;
  write_differences(feed.how, out);
  if (sequence.order > 0) write_lpc(space.coefficients, sequence.order, out);
  if (sequence.order > 0 || chain.coder != Stage::kRans) {
    stripe(space, feed, sequence.order);
    feed.striped = space.striped;
  }
  const auto write_coder = [&](auto fill) {
    out.stage(chain.coder, [&] {
      out.varint(stripes.steps / Stripes::kStepUnit);
      fill();
    });
    if (feed.how.deltas > 0)
      write_starts(team, space.stripe_ends, stripes.count(), start_bits, out);
  };
  if (chain.coder == Stage::kPlain) {
    const uint32_t width = plain_width(team, space, stripes);
    write_coder([&] { out.byte(width); });
    return encode_plain(team, space, count, width, out);
  }

  Tokens tokens = count < 1024                                   ? Tokens{3, 1}
                  : feed.plane.width == 1 && sequence.order == 0 ? Tokens{8, 2}
                  : count < 16384                                ? Tokens{4, 2}
                  : chain.effort == Effort::kFast                ? Tokens{5, 2}
                                                                 : Tokens{5, 3};
  // Counting only some of the steps means giving a slot to every token that the others could have.
  // That takes a 2,800th of a bit from each value for each such token.
  const uint32_t possible =
      tokens.split(~0U >> (sequence.order > 0 ? 0 : feed.plane.spare_bits())).symbol + 1;
  const bool counts_some = chain.coder == Stage::kRans && !adapts &&
                           (chain.effort == Effort::kFast ||
                            (chain.effort == Effort::kDefault && possible <= 28 * sequence.bits));
  const uint32_t every =
      counts_some ? least(greatest(count / 4096, 1U), chain.effort == Effort::kFast ? 15U : 3U) : 1;
  const bool has_spans = adapts && chain.coder == Stage::kHuffman && count >= kLeastForSpans;
  if (has_spans) {
    tokens = {4, 2, 1};
  } else if (adapts && chain.coder == Stage::kRans) {
    tokens = choose_tokens(team, space, feed, tokens);
  } else {
    count_symbols(space, feed, tokens, {stripes.steps, every});
  }
  write_coder([&] {
    out.byte(tokens.direct << 4 | tokens.mantissa);
    out.byte(tokens.rate);
    if (tokens.rate > 0 && !has_spans) out.varint(tokens.first_scale);
  });
  if (has_spans) return encode_huffman_spans(team, space, stripes, tokens, out);
  if (chain.coder == Stage::kHuffman) return encode_huffman(team, space, stripes, tokens, out);
  if (chain.coder == Stage::kArithmetic)
    return encode_arithmetic(team, space, stripes, tokens, out);
  encode_rans(team, space, feed, tokens, every > 1 ? possible : 0, out);
}

template <typename Team>
HARTLEY_STAGE bool decode_sequence(Team& team, const Space& space, Reader& in, Differences how,
                                   Target plane) {
  const uint32_t order = read_lpc(team, in, space.coefficients);
  const Stage coder = in.next_stage();
  const bool is_plain = coder == Stage::kPlain;
  if (!is_plain && (coder < Stage::kRans || coder > Stage::kArithmetic)) {
    in.refused = static_cast<uint8_t>(coder);
    return in.require(false);
  }
  Stripes stripes{plane.count};
  Tokens tokens;
  uint32_t width = 0;
  in.stage(team, coder, [&] {
    stripes.steps = in.number(Stripes::kMostSteps) * Stripes::kStepUnit;
    if (is_plain) return void(width = in.number(sizeof(uint32_t)));
    const uint32_t shape = in.byte();
    tokens = {shape >> 4, shape & 15,
              in.number(coder == Stage::kRans      ? 7
                        : coder == Stage::kHuffman ? 1
                                                   : 0)};
    if (tokens.rate > 0 && coder == Stage::kRans)
      tokens.first_scale = in.number(16 * kMostMagnitude);
  });
  if (!in.require(stripes.is_sound() && tokens.mantissa >= 1 && tokens.mantissa <= tokens.direct &&
                  tokens.direct >= 2 && tokens.direct <= 8)) {
    return false;
  }
  Sink sink{stripes, plane, how, how.deltas > 0 ? read_starts(in, stripes.count()) : Starts(),
            order > 0 || coder != Stage::kRans || team.wants_residuals() ? space.striped : nullptr};
  const bool has_spans = coder == Stage::kHuffman && tokens.rate > 0;
  if (!in.ok || (!is_plain && !has_spans && !read_weights(team, in, tokens, space.weights)))
    return false;
  const bool sound = coder == Stage::kRans ? decode_rans(team, space, in, sink, tokens)
                     : is_plain            ? decode_plain(team, space, in, stripes, width)
                     : coder == Stage::kArithmetic
                         ? decode_arithmetic(team, space, in, stripes, tokens)
                     : has_spans ? decode_huffman_spans(team, space, in, stripes, tokens)
                                 : decode_huffman(team, space, in, stripes, tokens);
  if (!in.require(sound) || sink.striped == nullptr) return in.ok;
  team.note_residuals(stripes, space.striped);
  sink.striped = nullptr;
  unstripe(space, sink, order);
  return true;
}

}  // namespace hartley::codec::inline HARTLEY_DEVICE
