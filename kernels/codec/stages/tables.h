// An entropy coder's tables. Each token has a weight of one byte, from which both sides work out
// its code: a frequency, and in the high half the first of its slots.
#pragma once

#include "kernels/codec/group_bytes.h"
#include "kernels/codec/space.h"

namespace hartley::codec::inline HARTLEY_DEVICE {

HARTLEY_INLINE uint32_t frequency_of(uint32_t code) { return code & 0xFFFF; }
HARTLEY_INLINE uint32_t start_of(uint32_t code) { return code >> 16; }

// A weight is a square root, which spends its precision where an error would cost most. Tokens
// below `unseen` get one even if they were not counted.
template <typename Team>
HARTLEY_STAGE void weigh(Team& team, const uint32_t* counts, Tokens tokens, uint32_t unseen,
                         uint8_t* weights) {
  const uint32_t total = sum(team, tokens.count(), [=](Index t) { return counts[t]; });
  const uint32_t most = team.reduce(
      tokens.count(), 1U, [=](Index t) { return counts[t]; },
      [](uint32_t a, uint32_t b) { return greatest(a, b); });
  // Every token gets one slot besides its share.
  const float one_slot = static_cast<float>(total) / static_cast<float>(1 << tokens.precision());
  const float scale = 255.0F * 255.0F / (static_cast<float>(most) - one_slot);
  team.each(0, tokens.count(), [=](Index t) {
    const float share =
        greatest(static_cast<float>(static_cast<int32_t>(counts[t])) - one_slot, 0.0F);
    const float raised = __builtin_sqrtf(share * scale) + 0.5F;
    const int32_t floor = (counts[t] > 0) | (static_cast<uint32_t>(t) < unseen);
    weights[t] = static_cast<uint8_t>(least(greatest(static_cast<int32_t>(raised), floor), 255));
  });
}

// Rounding the running total, not each share, makes the frequencies sum to the slots. With no
// weight at all, token 0 has every slot.
template <typename Team>
HARTLEY_STAGE void scale_weights(Team& team, const uint8_t* weights, uint32_t count,
                                 uint32_t precision, uint32_t* codes) {
  const uint32_t slots = 1U << precision;
  // The squares add up in the low half and the tokens in use in the high half.
  const auto own = [=](Index t) {
    return uint64_t{weights[t]} * weights[t] | uint64_t{weights[t] > 0} << 32;
  };
  const uint64_t all = sum(team, count, own);
  if (all == 0)
    return team.each(0, count, [=](Index t) { codes[t] = t == 0 ? slots : slots << 16; });
  const uint64_t factor = ((slots - (all >> 32)) << 32) / static_cast<uint32_t>(all) + 1;
  const auto start = [=](uint64_t before) {
    return static_cast<uint32_t>((before >> 32) + (static_cast<uint32_t>(before) * factor >> 32));
  };
  team.template scan<1>(count, own, [=](Index t, uint64_t through) {
    const uint32_t first = start(through - own(t));
    codes[t] = (start(through) - first) | first << 16;
  });
}

template <typename Team>
HARTLEY_TEAM void scale_tables(Team& team, const Space& space, Tokens tokens) {
  HARTLEY_ROLLED
  for (uint32_t at = 0; at < tokens.none(); at += tokens.rate > 0 ? kContextTokens : kTokens)
    scale_weights(team, space.weights + at, tokens.count(), tokens.precision(), space.codes + at);
}

// A weight below this is followed by how many more like it there are.
constexpr uint32_t kLeastLoneWeight = 2;

template <typename Team>
HARTLEY_STAGE void write_weights(Team& team, const uint8_t* weights, Tokens tokens, Writer& out) {
  write_once(team, out, [=, count = tokens.count()](Writer& own) {
    HARTLEY_ROLLED
    for (uint32_t context = 0; context < tokens.contexts(); ++context) {
      const uint8_t* const table = weights + context * kContextTokens;
      HARTLEY_ROLLED
      for (uint32_t t = 0; t < count;) {
        const uint32_t first = t++;
        const uint32_t weight = table[first];
        own.byte(weight);
        if (weight >= kLeastLoneWeight) continue;
        HARTLEY_ROLLED
        while (t < count && table[t] == weight) ++t;
        own.byte(t - first - 1);
      }
    }
  });
}

template <typename Team>
HARTLEY_STAGE bool read_weights(Team& team, Reader& in, Tokens tokens, uint8_t* weights) {
  team.each(0, greatest(tokens.none(), kTokens), [=](Index t) { weights[t] = 0; });
  return read_once(team, in, [=, count = tokens.count()](Reader& own) {
    HARTLEY_ROLLED
    for (uint32_t context = 0; context < tokens.contexts(); ++context) {
      uint8_t* const table = weights + context * kContextTokens;
      HARTLEY_ROLLED
      for (uint32_t t = 0; t < count && own.ok;) {
        const auto weight = static_cast<uint8_t>(own.byte());
        const uint32_t end = t + 1 + (weight < kLeastLoneWeight ? own.byte() : 0);
        if (!own.require(end <= count) || weight == 0) t = end;
        HARTLEY_ROLLED
        for (; t < end; ++t) table[t] = weight;
      }
    }
  });
}

// The lengths of `count` parts, from `ends`, where part i ends at ends[i].
template <typename Team>
HARTLEY_STAGE void write_lengths(Team& team, const uint32_t* ends, uint32_t count, Writer& out) {
  write_once(team, out, [=](Writer& own) {
    HARTLEY_ROLLED
    for (uint32_t i = 0; i < count; ++i) own.varint(ends[i] - (i > 0 ? ends[i - 1] : 0));
  });
}

// Gives the parts' bytes. Part i lies from starts[i] to starts[i + 1].
template <typename Team>
HARTLEY_STAGE const uint8_t* read_parts(Team& team, Reader& in, uint32_t count, uint32_t* starts) {
  const bool sound = read_once(team, in, [=](Reader& own) {
    uint32_t total = starts[0] = 0;
    HARTLEY_ROLLED
    for (uint32_t i = 0; i < count; ++i) starts[i + 1] = total += own.number(own.size - total);
  });
  return sound ? in.raw(starts[count]) : nullptr;
}

}  // namespace hartley::codec::inline HARTLEY_DEVICE
