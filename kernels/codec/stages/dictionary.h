// `dictionary`: the distinct samples in order, and each sample's place among them.
#pragma once

#include "kernels/codec/stages/differences.h"
#include "kernels/codec/stages/flags.h"
#include "kernels/codec/stages/value_maps.h"

namespace hartley::codec::inline HARTLEY_DEVICE {

// What a few integers all lie a multiple of apart. 0 if they are equal.
template <typename Team, typename Word>
HARTLEY_STAGE Word even_gap(Team& team, const Word* words, uint32_t count) {
  const uint32_t few = least(count, 32U);
  const auto fold = [](uint32_t a, uint32_t b) { return common_divisor(a, b); };
  return static_cast<Word>(team.reduce(
      few, 0U,
      [=](Index i) {
        const auto apart = static_cast<Word>(words[scattered(i, count / few)] - words[0]);
        const Word size = least<Word>(apart, 0 - apart);
        return size > ~0U ? 1 : static_cast<uint32_t>(size);
      },
      fold));
}

// Whether any of some integers is `step` from the one before. It is far cheaper than spread_of(),
// and rules out most.
template <typename Team, typename Word>
HARTLEY_STAGE bool moves_by(Team& team, const Word* words, uint32_t count, Word step) {
  const uint32_t some = least(count - 1, 1024U);
  return 0 != any_bits(team, some, [=, middle = words + (count - 1 - some) / 2](Index i) {
           return uint32_t{static_cast<Word>(middle[i + 1] - middle[i]) == step};
         });
}

enum class Spread : uint8_t {
  kDistinct,  // Values hardly come again.
  kDense,
  kGappy,  // They come again, and leave gaps that a dictionary would close.
};

// Judged on a sample. above(word) is the next that the group's other map could hold.
template <typename Team, typename Word, typename Above>
HARTLEY_STAGE Spread spread_of(Team& team, const Space& space, const Word* words, uint32_t count,
                               Above above) {
  constexpr uint32_t kProbeSlots = 2048;
  const uint32_t samples = least(count, kProbeSlots / 2);
  const auto sample = [=, pitch = count / samples](Index i) { return words[scattered(i, pitch)]; };
  // A slot holds a value's hash, which is never 0. Gives what the search for one ended at.
  uint32_t* const hashes = space.sample;
  const auto search = [=](Word word, auto look) {
    const uint32_t hash = mixed(word) | 1;
    HARTLEY_ROLLED
    for (uint32_t slot = hash >> 8;; ++slot) {
      if (const uint32_t found = look(hashes[slot % kProbeSlots], hash);
          found == 0 || found == hash)
        return uint32_t{found != 0};
    }
  };
  team.each(0, kProbeSlots, [=](Index slot) { hashes[slot] = 0; });
  const uint32_t again = sum(team, samples, [=, &team](Index i) {
    return search(sample(i), [&](uint32_t& slot, uint32_t hash) { return team.claim(slot, hash); });
  });
  // So many would come again if every value came twice, or if a dictionary could just hold them.
  if (again * 2 * least(count + samples, 2 * kMostEntries) < samples * samples)
    return Spread::kDistinct;
  if (again + 1 == samples) return Spread::kDense;
  const uint32_t adjoining = sum(team, samples, [=](Index i) {
    return search(above(sample(i)), [](uint32_t& slot, uint32_t) { return slot; });
  });
  return adjoining * 3 < again * 2 ? Spread::kGappy : Spread::kDense;
}

// Leaves the places and the entries in the space. Returns how many entries there are, or 0 if they
// are more than `most`.
template <typename Team, typename Word>
HARTLEY_STAGE uint32_t build_dictionary(Team& team, const Space& space, const Word* words,
                                        uint32_t count, SampleType type, uint32_t most) {
  // An entry's slot holds the index, plus one, of a sample that has its value.
  uint32_t* const owners = space.owners;
  uint16_t* const places = space.places;
  uint64_t* const keys = space.keys;
  // A small table would make the rounds below short.
  const uint32_t slots =
      2U << leading_bit(2 * greatest(most, greatest(least(count, 2048U), 2U)) - 1);
  team.each(0, slots, [=](Index slot) { owners[slot] = 0; });
  // The table's layout does not show in the result. So its hash can vary with where it lies, which
  // keeps a sender from choosing values that collide.
  const auto home = [=, factor = 0x9E3779B97F4A7C15 *
                                 (reinterpret_cast<uintptr_t>(owners) | 1)](uint64_t word) {
    const uint64_t product = word * factor;
    return mixed(product) & (slots - 1);
  };
  uint32_t* const claimed = space.counts;
  const auto slot_of = [=, &team](Word word, uint32_t claimant) {
    HARTLEY_ROLLED
    for (uint32_t slot = home(word);; slot = (slot + 1) & (slots - 1)) {
      const uint32_t owner = team.claim(owners[slot], claimant);
      if (owner == 0) team.add_one(*claimed);
      if (owner == 0 || words[owner - 1] == word) return slot;
    }
  };
  struct Guess {
    Word word;
    Word at_home;
  };
  // A round adds no more than the table has room for.
  uint32_t found = team.once([=] { return *claimed = 0; });
  HARTLEY_ROLLED
  for (uint32_t first = 0, end = 0; first < count; first = end) {
    end = least(count, first + slots - slots / 8 - found);
    team.map(
        end - first,
        [=, &team](Index k) {
          const Word word = words[first + k];
          const uint32_t owner = team.peek(owners[home(word)]);
          return Guess{word, owner == 0 ? static_cast<Word>(~word) : words[owner - 1]};
        },
        [=](Index k, Guess guess) {
          const auto i = static_cast<uint32_t>(first + k);
          return places[i] = static_cast<uint16_t>(
                     guess.at_home == guess.word ? home(guess.word) : slot_of(guess.word, i + 1));
        });
    found = team.once([=] { return *claimed; });
    if (found > most) return 0;
  }

  const bool floats = is_float(type);
  const auto flip = static_cast<Word>(is_signed(type) ? Word{1} << (8 * sizeof(Word) - 1) : 0);
  const auto key = [=](uint32_t slot) -> uint64_t {
    return static_cast<Word>(ordered(words[owners[slot] - 1], floats) ^ flip);
  };
  uint32_t* const used = space.room;
  select(team, space, slots, [=](Index slot) { return owners[slot] != 0; }, used);
  team.each(0, found, [=](Index i) { keys[i] = key(used[i]); });
  team.sort(keys, found);
  team.each(0, found, [=, ranks = space.ranks, entries = space.entries<Word>()](Index i) {
    entries[i] = ordered(static_cast<Word>(keys[i] ^ flip), floats);
    ranks[slot_of(entries[i], 0)] = static_cast<uint16_t>(i);
  });
  team.map(
      count, [=, ranks = space.ranks](Index i) { return ranks[places[i]]; },
      [=](Index i, uint16_t rank) { return uint32_t{places[i] = rank}; });
  return found;
}

// Returns whether every place is among the entries.
template <typename Team, typename Word>
HARTLEY_STAGE bool look_up(Team& team, const uint16_t* places, uint32_t count, const Word* entries,
                           uint32_t most, Word* words) {
  return 0 == team.map(
                  count, [=](Index i) { return uint32_t{places[i]}; },
                  [=](Index i, uint32_t place) {
                    words[i] = entries[least(place, most - 1)];
                    return uint32_t{place >= most};
                  });
}

}  // namespace hartley::codec::inline HARTLEY_DEVICE
