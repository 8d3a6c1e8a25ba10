// Finding the lag after which a plane's rises come again most nearly.
#pragma once

#include "kernels/codec/stages/flags.h"

namespace hartley::codec::inline HARTLEY_DEVICE {

constexpr uint32_t kLeastSearchedValues = 384;

// Flags the values that the next one rises from.
template <typename Team>
HARTLEY_STAGE void flag_rises(Team& team, Source plane, uint32_t* rises) {
  plane.with_values([&]<typename Word>(Values<Word> values) {
    flag(
        team, plane.count - 1,
        [=](Index i) {
          return static_cast<std::make_signed_t<Word>>(values[i + 1] - values[i]) > 0;
        },
        rises);
  });
}

// The 32 flags from `shift` into the first word.
HARTLEY_INLINE uint32_t flags_from(uint32_t first, uint32_t second, uint32_t shift) {
#ifdef __CUDACC__
  return __funnelshift_r(first, second, shift);
#else
  return first >> shift | second << 1 << (31 - shift);
#endif
}

// The ones in these words. A vector unit may have no instruction for that, so it adds them up as a
// circuit does, to four words.
constexpr uint32_t kLagWindows = 15;
HARTLEY_INLINE uint32_t ones_in_all(const uint32_t (&words)[kLagWindows]) {
  const auto add = [](uint32_t& total, uint32_t a, uint32_t b) {
    const uint32_t carry = (total & a) | (b & (total | a));
    total ^= a ^ b;
    return carry;
  };
  uint32_t ones = words[14];
  const auto pair = [&](uint32_t i) { return add(ones, words[2 * i], words[2 * i + 1]); };
  uint32_t twos = pair(6);
  const auto quad = [&](uint32_t i) {
    const uint32_t first = pair(2 * i);
    return add(twos, first, pair(2 * i + 1));
  };
  uint32_t fours = quad(2);
  const uint32_t first = quad(0);
  const uint32_t eights = add(fours, first, quad(1));
#ifdef __CUDACC__
  return ones_in(ones) + 2 * ones_in(twos) + 4 * ones_in(fours) + 8 * ones_in(eights);
#else
  const auto in_bytes = [](uint32_t bits) {
    bits -= bits >> 1 & 0x55555555;
    bits = (bits & 0x33333333) + (bits >> 2 & 0x33333333);
    return (bits + (bits >> 4)) & 0x0F0F0F0F;
  };
  const uint32_t bytes =
      in_bytes(ones) + 2 * in_bytes(twos) + 4 * in_bytes(fours) + 8 * in_bytes(eights);
  const uint32_t halves = (bytes & 0x00FF00FF) + (bytes >> 8 & 0x00FF00FF);
  return (halves & 0xFFFF) + (halves >> 16);
#endif
}

// The lags [first, end) of a plane of `count` values, which is twice `end` or more. They are judged
// on its second half.
struct LagRange {
  const uint32_t* rises;
  uint32_t count;
  uint32_t first;
  uint32_t end;

  HARTLEY_INLINE uint32_t first_word() const { return count / (2 * kLanes) + 1; }
  HARTLEY_INLINE uint32_t words() const { return (count - 1) / kLanes - 1 - first_word(); }
  // The values before a lag go without it, so of its multiples the least is best. In 2^-16ths of a
  // flag for each window and each step of lag.
  HARTLEY_INLINE uint32_t handicap() const { return (1U << 19) / count; }
};

// The lag that fits kLagWindows windows of 32 values best, with the flags that differ above bit 16.
// Each `round` of `rounds` takes other windows.
template <typename Team>
HARTLEY_STAGE uint32_t glance_at_lags(Team& team, LagRange range, uint32_t round, uint32_t rounds) {
  // Those that share their loads. The CPU's loop is unrolled, so that it can be vectorised.
#ifdef __CUDACC__
  constexpr uint32_t kShifts = kLanes;
#else
  constexpr uint32_t kShifts = 8;
#endif
  constexpr uint32_t kRun = 3;  // Windows in a row.
  constexpr uint32_t kRuns = kLagWindows / kRun;
  // A lag is a whole number of words less a shift. Those of one shift read consecutive words.
  const uint32_t most_words = ceil_div(range.end - 1, kLanes);
  const uint32_t pitch = (range.words() - least(range.words(), kRun)) / kRuns;
  const uint32_t* const own = range.rises + range.first_word() + round * pitch / rounds;
  const uint32_t* const earlier = own - most_words;
  const uint32_t handicap = range.handicap() * kLagWindows;
  uint32_t best = ~0U;
  HARTLEY_ROLLED
  for (uint32_t first_shift = 0; first_shift < kLanes; first_shift += kShifts) {
    const auto score = [=](Index k) {
      uint32_t later[kLagWindows];
      uint32_t words[kRuns][kRun + 1];
      HARTLEY_UNROLL
      for (Index w = 0; w < kLagWindows; ++w) later[w] = own[w / kRun * pitch + w % kRun];
      HARTLEY_UNROLL
      for (Index w = 0; w < kRuns * (kRun + 1); ++w)
        words[w / (kRun + 1)][w % (kRun + 1)] =
            earlier[w / (kRun + 1) * pitch + w % (kRun + 1) + k];
      uint32_t fewest = ~0U;
      HARTLEY_UNROLL_ON_CPU
      for (uint32_t more = 0; more < kShifts; ++more) {
        const uint32_t shift = first_shift + more;
        uint32_t unlike[kLagWindows];
        HARTLEY_UNROLL
        for (uint32_t w = 0; w < kLagWindows; ++w)
          unlike[w] = later[w] ^
                      flags_from(words[w / kRun][w % kRun], words[w / kRun][w % kRun + 1], shift);
        const uint32_t lag = (most_words - static_cast<uint32_t>(k)) * kLanes - shift;
        const uint32_t outside = lag - range.first >= range.end - range.first ? ~0U : 0;
        fewest =
            least(fewest, (ones_in_all(unlike) + (lag * handicap >> 16)) << 16 | lag | outside);
      }
      return fewest;
    };
    best = team.reduce(most_words - ceil_div(range.first, kLanes) + 1, best, score,
                       [](uint32_t a, uint32_t b) { return least(a, b); });
  }
  return best;
}

// The best of what `rounds` glances find, or 0 if the rises do not come again.
template <typename Team>
HARTLEY_STAGE uint32_t find_lag(Team& team, LagRange range, uint32_t rounds) {
  constexpr uint32_t kMostWords = 512;
  const uint32_t words = least(range.words(), kMostWords);
  const uint32_t* const own = range.rises + range.first_word();
  const auto unlike_at = [&](uint32_t lag) {
    const uint32_t back = ceil_div(lag, kLanes);
    return sum(team, words, [=, earlier = own - back, pitch = range.words() / words](Index i) {
      return ones_in(own[i * pitch] ^
                     flags_from(earlier[i * pitch], earlier[i * pitch + 1], back * kLanes - lag));
    });
  };
  // At a lag that tells nothing, flags differ as often as those of two values taken by chance.
  const uint32_t rises = sum(
      team, words, [=, pitch = range.words() / words](Index i) { return ones_in(own[i * pitch]); });
  const uint32_t by_chance = 2 * rises * (words * kLanes - rises) / (words * kLanes);
  uint32_t best = 0;
  uint64_t fewest = ~uint64_t{0};
  HARTLEY_ROLLED
  for (uint32_t round = 0; round < rounds; ++round) {
    const uint32_t lag = glance_at_lags(team, range, round, rounds) & 0xFFFF;
    const uint32_t unlike = unlike_at(lag);
    const uint64_t score = (uint64_t{unlike} << 16) + uint64_t{lag} * range.handicap() * words;
    if (unlike * 16 > by_chance * (range.first < 128 ? 15 : 12) || score >= fewest) continue;
    best = lag;
    fewest = score;
  }
  return best;
}

}  // namespace hartley::codec::inline HARTLEY_DEVICE
