// A probe for passages that come again exactly, which only `zstd` and `bwt` can use.
#pragma once

#include "kernels/codec/stages/flags.h"

namespace hartley::codec::inline HARTLEY_DEVICE {

// The share, in 256ths, of the passages that are not the first of their kind. A passage starts
// where two unequal values hash to a mark, so its copies are marked too, and is long enough that
// at `stored_bytes` for the group it would not come again by chance.
template <typename Team, typename Word>
HARTLEY_STAGE uint32_t share_repeated(Team& team, const Space& space, const Word* words,
                                      uint32_t count, uint32_t stored_bytes) {
  constexpr uint32_t kMapWords = 4096;
  constexpr uint32_t kLeastPassages = 16;
  const uint32_t length = least(greatest(6 * count / stored_bytes, 3U), 256U);
  if (count <= length) return 0;
  const uint32_t rarity =
      (1U << leading_bit(greatest(least(count, 8 * stored_bytes) / 1024, 2U))) - 1;
  uint32_t* const starts = space.room;
  uint32_t* const seen = space.owners;
  const auto is_marked = [=](Index i) -> bool {
    const auto fold = [](uint64_t word) { return static_cast<uint32_t>(word ^ word >> 32); };
    const uint32_t hash = (fold(words[i]) * 0x9E3779B1 + fold(words[i + 1])) * 0x85EBCA6B +
                          fold(words[i + 2]) * 0xC2B2AE35;
    return ((hash >> 20 & rarity) == 0) & (words[i] != words[i + 1]);
  };
  const uint32_t passages = least(select(team, space, count - length, is_marked, starts), 8192U);
  if (passages < kLeastPassages) return 0;
  team.each(0, kMapWords, [=](Index i) { seen[i] = 0; });
  const uint32_t again = sum(team, passages, [=, &team](Index i) {
    uint64_t hash = 0;
    HARTLEY_ROLLED
    for (uint32_t k = 0; k < length; ++k)
      hash = (hash ^ hash >> 32 ^ words[starts[i] + k]) * 0x9E3779B97F4A7C15;
    const uint32_t bit = mixed(hash) % (32 * kMapWords);
    return team.set_bit(seen[bit / 32], bit % 32);
  });
  return again * 256 / passages;
}

// Whether nearly all are printable ASCII or ends of lines. Short words come again in any such text.
template <typename Team>
HARTLEY_STAGE bool is_text(Team& team, const uint8_t* bytes, uint32_t count) {
  return sum(team, count, [=](Index i) {
           return uint32_t{bytes[i] - 32U > 94 && bytes[i] - 9U > 4};
         }) <= count / 16;
}

}  // namespace hartley::codec::inline HARTLEY_DEVICE
