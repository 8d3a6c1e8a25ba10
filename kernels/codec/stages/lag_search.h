// Finding the lag after which a plane's rises and falls come again most nearly.
#pragma once

#include "kernels/codec/team.h"

namespace hartley::codec::inline HARTLEY_DEVICE {

constexpr uint32_t kTurnsPerWord = 16;
constexpr uint32_t kLeastSearchedValues = 256;

// Rises and falls, two bits to a value. `scratch` takes a byte for each.
template <typename Team>
HARTLEY_STAGE void mark_turns(Team& team, const uint32_t* plane, uint32_t count,
                              uint32_t spare_bits, uint8_t* scratch, uint32_t* turns) {
  team.map(
      count - 1, [=](Index i) { return plane[i + 1] - plane[i]; },
      [=](Index i, uint32_t change) {
        const auto step = static_cast<int32_t>(change << spare_bits);
        scratch[i] = step > 0 ? 1 : step < 0 ? 2 : 0;
        return 0U;
      });
  const uint32_t words = (count - 1) / kTurnsPerWord;
  team.each(0, words, [=, eights = reinterpret_cast<const uint64_t*>(scratch)](Index word) {
    const auto pack = [](uint64_t eight) {
      eight = (eight | eight >> 6) & 0x000F000F000F000F;
      eight = (eight | eight >> 12) & 0x000000FF000000FF;
      return static_cast<uint32_t>(eight | eight >> 24) & 0xFFFF;
    };
    turns[word] = pack(eights[2 * word]) | pack(eights[2 * word + 1]) << 16;
  });
}

// The ones in `bits`, spread over the four bytes.
HARTLEY_INLINE uint32_t count_in_bytes(uint32_t bits) {
  bits -= bits >> 1 & 0x55555555;
  bits = (bits & 0x33333333) + (bits >> 2 & 0x33333333);
  return (bits + (bits >> 4)) & 0x0F0F0F0F;
}

// The lag in [first, end), judged on `rounds` times 12 windows of 32 values from the plane's second
// half. The plane has twice `end` values or more. `unlike` is scratch for the lags and 32 more.
template <typename Team>
HARTLEY_STAGE uint32_t find_lag(Team& team, const uint32_t* turns, uint32_t count, uint32_t first,
                                uint32_t end, uint32_t rounds, uint32_t* unlike) {
  constexpr uint32_t kWindows = 12;
  const uint32_t start = count / (2 * kTurnsPerWord) + 1;
  const uint32_t room = (count - 1) / kTurnsPerWord - 2 - start;
  // A lag is a whole number of words less a shift. Those of one shift read consecutive words.
  const uint32_t most_words = ceil_div(end - 1, kTurnsPerWord);
  const uint32_t per_shift = most_words - ceil_div(first, kTurnsPerWord) + 1;
  team.each(0, kTurnsPerWord * per_shift, [=](Index i) { unlike[i] = 0; });
  for (uint32_t round = 0; round < rounds; ++round) {
    Index places[kWindows];
    for (uint32_t w = 0; w < kWindows; ++w)
      places[w] = start + (w * rounds + round) * room / (kWindows * rounds);
    team.each_of(
        kTurnsPerWord, [=](Index) { return per_shift; },
        [=, earlier = turns - most_words](Index shift, Index k) {
          const auto bits = static_cast<uint32_t>(2 * shift);
          uint32_t in_bytes = 0;
          HARTLEY_UNROLL
          for (uint32_t w = 0; w < 2 * kWindows; ++w) {
            const Index word = places[w / 2] + w % 2;
            in_bytes += count_in_bytes(turns[word] ^ (earlier[word + k] >> bits |
                                                      earlier[word + k + 1] << 1 << (31 - bits)));
          }
          const uint32_t halves = (in_bytes & 0x00FF00FF) + (in_bytes >> 8 & 0x00FF00FF);
          unlike[shift * per_shift + k] += (halves & 0xFFFF) + (halves >> 16);
        });
  }
  // The values before a lag go without it, so of its multiples the least is best.
  const uint32_t handicap = (rounds * kWindows << 18) / count;
  team.each_of(
      kTurnsPerWord, [=](Index) { return per_shift; },
      [=](Index shift, Index k) {
        const auto lag = static_cast<uint32_t>((most_words - k) * kTurnsPerWord - shift);
        uint32_t& score = unlike[shift * per_shift + k];
        score = lag >= first && lag < end ? (score + (lag * handicap >> 14)) << 16 | lag : ~0U;
      });
  return 0xFFFF & team.reduce(
                      kTurnsPerWord * per_shift, ~0U, [=](Index i) { return unlike[i]; },
                      [](uint32_t a, uint32_t b) { return least(a, b); });
}

}  // namespace hartley::codec::inline HARTLEY_DEVICE
