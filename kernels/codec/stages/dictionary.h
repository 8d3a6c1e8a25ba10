// `dictionary`: the distinct samples in order, and each sample's place among them.
#pragma once

#include "kernels/codec/stages/value_maps.h"

namespace hartley::codec::inline HARTLEY_DEVICE {

// Puts the places in plane 0 and the entries in the planes after it. Returns how many entries
// there are, or 0 if they are more than `most`.
template <typename Team, typename Word>
HARTLEY_STAGE uint32_t build_dictionary(Team& team, const Space& space, const Word* words,
                                        uint32_t count, SampleType type, uint32_t most) {
  // An entry's slot holds the index, plus one, of a sample that has its value.
  uint32_t* const owners = space.slots;
  uint32_t* const places = space.planes[0];
  uint64_t* const entries = space.entries;
  const uint32_t slots = 2U << leading_bit(2 * greatest(most, 2U) - 1);
  team.each(0, slots, [=](Index slot) { owners[slot] = 0; });
  // A round adds no more than the table has room for.
  uint32_t found = 0;
  for (uint32_t first = 0, end = 0; first < count; first = end) {
    end = least(count, first + slots - slots / 8 - found);
    found += sum(team, end - first, [=, &team](Index k) {
      const Index i = first + k;
      for (uint32_t slot = mixed(words[i]) & (slots - 1);; slot = (slot + 1) & (slots - 1)) {
        const uint32_t owner = team.claim(owners[slot], static_cast<uint32_t>(i) + 1);
        if (owner != 0 && words[owner - 1] != words[i]) continue;
        places[i] = slot;
        return uint32_t{owner == 0};
      }
    });
    if (found > most) return 0;
  }

  const bool floats = is_float(type);
  const auto flip = static_cast<Word>(is_signed(type) ? Word{1} << (8 * sizeof(Word) - 1) : 0);
  const auto key = [=](uint32_t slot) -> uint64_t {
    return static_cast<Word>(ordered(words[owners[slot] - 1], floats) ^ flip);
  };
  uint32_t* const used = space.residuals;
  team.select(owners, slots, used);
  team.each(0, found, [=](Index i) { entries[i] = key(used[i]); });
  team.sort(entries, found);
  team.each(0, found, [=, ranks = space.ranks, planes = Planes<Word>::in(space, 1)](Index i) {
    const uint64_t own = key(used[i]);
    uint32_t rank = 0;
    for (uint32_t step = kMostEntries / 2; step > 0; step /= 2) {
      if (rank + step < found && entries[rank + step] <= own) rank += step;
    }
    ranks[used[i]] = static_cast<uint16_t>(rank);
    planes.put(i, static_cast<Word>(entries[i] ^ flip), 0);
  });
  team.map(
      count, [=, ranks = space.ranks](Index i) { return ranks[places[i]]; },
      [=](Index i, uint32_t rank) { return places[i] = rank; });
  return found;
}

// Returns whether every place is among the entries.
template <typename Team, typename Word>
HARTLEY_STAGE bool look_up(Team& team, const Space& space, uint32_t count, uint32_t entries,
                           bool is_float, Word* words) {
  return 0 == any_bits(team, count,
                       [=, places = space.planes[0], planes = Planes<Word>::in(space, 1)](Index i) {
                         const uint32_t place = places[i];
                         words[i] = ordered(planes.get(least(place, entries - 1)), is_float);
                         return uint32_t{place >= entries};
                       });
}

}  // namespace hartley::codec::inline HARTLEY_DEVICE
