// An entropy coder's tables. Each token has a weight of one byte, from which both sides work out
// its code: a frequency, and in the high half the first of its slots.
#pragma once

#include "kernels/codec/stages/tokens.h"

namespace hartley::codec::inline HARTLEY_DEVICE {

HARTLEY_INLINE uint32_t frequency_of(uint32_t code) { return code & 0xFFFF; }
HARTLEY_INLINE uint32_t start_of(uint32_t code) { return code >> 16; }

// A weight is a square root, which spends its precision where an error would cost most.
template <typename Team>
HARTLEY_STAGE void weigh(Team& team, const uint32_t* counts, uint8_t* weights) {
  const uint32_t total = sum(team, kTokens, [=](Index t) { return counts[t]; });
  const uint32_t most = team.reduce(
      kTokens, 1U, [=](Index t) { return counts[t]; },
      [](uint32_t a, uint32_t b) { return greatest(a, b); });
  // Every token gets one slot besides its share.
  const float one_slot = static_cast<float>(total) / kScale;
  const float scale = 255.0F * 255.0F / (static_cast<float>(most) - one_slot);
  team.each(0, kTokens, [=](Index t) {
    const float share =
        greatest(static_cast<float>(static_cast<int32_t>(counts[t])) - one_slot, 0.0F);
    const float raised = __builtin_sqrtf(share * scale) + 0.5F;
    const auto weight = static_cast<int32_t>(raised);
    weights[t] = static_cast<uint8_t>(counts[t] == 0 ? 0 : least(greatest(weight, 1), 255));
  });
}

// Rounding the running total, not each share, makes the frequencies sum to kScale. With no weight
// at all, token 0 has every slot.
template <typename Team>
HARTLEY_STAGE void scale_weights(Team& team, const uint8_t* weights, uint32_t* codes) {
  // The squares add up in the low half and the tokens in use in the high half.
  const auto own = [=](Index t) {
    return uint64_t{weights[t]} * weights[t] | uint64_t{weights[t] > 0} << 32;
  };
  const uint64_t all = sum(team, kTokens, own);
  if (all == 0)
    return team.each(0, kTokens, [=](Index t) { codes[t] = t == 0 ? kScale : kScale << 16; });
  const uint64_t factor = ((kScale - (all >> 32)) << 32) / static_cast<uint32_t>(all) + 1;
  const auto start = [=](uint64_t before) {
    return static_cast<uint32_t>((before >> 32) + (static_cast<uint32_t>(before) * factor >> 32));
  };
  team.scan(kTokens, own, [=](Index t, uint64_t through) {
    const uint32_t first = start(through - own(t));
    codes[t] = (start(through) - first) | first << 16;
  });
}

// What a decoder looks up for a slot: the token, its frequency less one, and the slot's rank.
template <typename Team>
HARTLEY_STAGE void fill_slots(Team& team, const uint32_t* codes, uint32_t contexts,
                              uint32_t* slots) {
  team.each_of(
      contexts * kTokens, [=](Index symbol) { return frequency_of(codes[symbol]); },
      [=](Index symbol, Index rank) {
        const uint32_t code = codes[symbol];
        slots[symbol / kTokens * kScale + start_of(code) + rank] =
            static_cast<uint32_t>(symbol % kTokens) | (frequency_of(code) - 1) << 8 |
            static_cast<uint32_t>(rank) << (8 + kScaleBits);
      });
}

// A 0 is followed by how many more zeros there are.
template <typename Team>
HARTLEY_STAGE void write_weights(Team& team, const uint8_t* weights, Tokens tokens, Writer& out) {
  write_once(team, out, [=](Writer& own) {
    for (const uint8_t* table = weights; table < weights + tokens.contexts() * kTokens;
         table += kTokens) {
      for (uint32_t t = 0; t < tokens.count();) {
        const uint32_t first = t++;
        own.byte(table[first]);
        if (table[first] != 0) continue;
        while (t < tokens.count() && table[t] == 0) ++t;
        own.byte(t - first - 1);
      }
    }
  });
}

template <typename Team>
HARTLEY_STAGE bool read_weights(Team& team, Reader& in, Tokens tokens, uint8_t* weights) {
  team.each(0, tokens.contexts() * kTokens, [=](Index t) { weights[t] = 0; });
  return read_once(team, in, [=](Reader& own) {
    for (uint8_t* table = weights; table < weights + tokens.contexts() * kTokens;
         table += kTokens) {
      uint32_t t = 0;
      while (t < tokens.count() && own.ok) {
        table[t] = static_cast<uint8_t>(own.byte());
        t += 1 + (table[t] == 0 ? own.byte() : 0);
      }
      own.require(t == tokens.count());
    }
  });
}

// The lengths of `count` parts, from `ends`, where part i ends at ends[i].
template <typename Team>
HARTLEY_STAGE void write_lengths(Team& team, const uint32_t* ends, uint32_t count, Writer& out) {
  write_once(team, out, [=](Writer& own) {
    for (uint32_t i = 0; i < count; ++i) own.varint(ends[i] - (i > 0 ? ends[i - 1] : 0));
  });
}

// Gives the parts' bytes. Part i lies from starts[i] to starts[i + 1].
template <typename Team>
HARTLEY_STAGE const uint8_t* read_parts(Team& team, Reader& in, uint32_t count, uint32_t* starts) {
  const bool sound = read_once(team, in, [=](Reader& own) {
    starts[0] = 0;
    for (uint32_t i = 0; i < count; ++i)
      starts[i + 1] = starts[i] + own.number(own.size - starts[i]);
  });
  return sound ? in.raw(starts[count]) : nullptr;
}

}  // namespace hartley::codec::inline HARTLEY_DEVICE
