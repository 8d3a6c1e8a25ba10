// Listing the places that meet a test, by flags and a scan.
#pragma once

#include "kernels/codec/space.h"

namespace hartley::codec::inline HARTLEY_DEVICE {

template <typename Team, typename Wanted>
HARTLEY_STAGE void flag(Team& team, uint32_t count, Wanted wanted, uint32_t* flags) {
  team.map_and_flag(
      count, wanted, [](Index, bool own) { return Flagged{own ? 1U : 0U, 0}; }, flags);
}

template <typename Team>
HARTLEY_TEAM uint32_t count_flags(Team& team, const uint32_t* flags, uint32_t count) {
  return sum(team, ceil_div(count, kLanes), [=](Index word) { return ones_in(flags[word]); });
}

template <typename Team>
HARTLEY_STAGE uint32_t list_flags(Team& team, const uint32_t* flags, uint32_t count,
                                  uint32_t* places) {
  return team.scan(
      ceil_div(count, kLanes), [=](Index word) { return ones_in(flags[word]); },
      [=](Index word, uint32_t through) {
        uint32_t* to = places + through - ones_in(flags[word]);
        HARTLEY_ROLLED
        for (uint32_t left = flags[word]; left != 0; left &= left - 1)
          *to++ = static_cast<uint32_t>(word) * kLanes + ones_in(~left & (left - 1));
      });
}

// Lists each i for which wanted(i), and returns how many there are.
template <typename Team, typename Wanted>
HARTLEY_TEAM uint32_t select(Team& team, const Space& space, uint32_t count, Wanted wanted,
                             uint32_t* places) {
  flag(team, count, wanted, space.flags);
  return list_flags(team, space.flags, count, places);
}

}  // namespace hartley::codec::inline HARTLEY_DEVICE
