// The CPU's team is one thread. Its loops are compiled for each vector instruction set, with the
// stages' bodies inlined into them.
#include "kernels/codec/team_cpu.h"

#include <hwy/contrib/sort/vqsort.h>

#include <algorithm>
#include <array>

#include "kernels/codec/group_coder.h"
#include "kernels/codec/rans_cpu.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/codec/team_cpu.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#ifndef HARTLEY_LOOP
#define HARTLEY_LOOP __attribute__((flatten, noinline))
#ifdef __clang__
#define HARTLEY_INDEPENDENT
#else
#define HARTLEY_INDEPENDENT _Pragma("GCC ivdep")
#endif
#endif

HWY_BEFORE_NAMESPACE();
namespace hartley::codec::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// Moves a square of four by four.
HWY_INLINE void transpose(const uint32_t* from, size_t from_pitch, uint32_t* to, size_t to_pitch) {
  using Four = uint32_t __attribute__((vector_size(16)));
  Four in[4];
  for (size_t i = 0; i < 4; ++i) std::memcpy(&in[i], from + i * from_pitch, sizeof(Four));
  const Four a = __builtin_shufflevector(in[0], in[1], 0, 4, 1, 5);
  const Four b = __builtin_shufflevector(in[2], in[3], 0, 4, 1, 5);
  const Four c = __builtin_shufflevector(in[0], in[1], 2, 6, 3, 7);
  const Four d = __builtin_shufflevector(in[2], in[3], 2, 6, 3, 7);
  const Four out[4] = {
      __builtin_shufflevector(a, b, 0, 1, 4, 5), __builtin_shufflevector(a, b, 2, 3, 6, 7),
      __builtin_shufflevector(c, d, 0, 1, 4, 5), __builtin_shufflevector(c, d, 2, 3, 6, 7)};
  for (size_t i = 0; i < 4; ++i) std::memcpy(to + i * to_pitch, &out[i], sizeof(Four));
}

// Visits every value of the stripes: square(index, slot) for most, and single(index, slot) for the
// rest.
template <typename Square, typename Single>
HARTLEY_LOOP void each_square(Stripes stripes, Square square, Single single) {
  constexpr size_t kBand = 16;  // A cache line of each stripe.
  const size_t steps = stripes.steps;
  for (uint32_t tile = 0; tile < stripes.tiles(); ++tile) {
    const size_t first = size_t{tile} * kLanes * steps;
    const size_t lanes = std::min<size_t>(kLanes, (stripes.values - first) / steps) / 4 * 4;
    const size_t whole = steps / 4 * 4;
    for (size_t band = 0; band < whole; band += kBand) {
      for (size_t lane = 0; lane < lanes; lane += 4) {
        for (size_t step = band; step < std::min(band + kBand, whole); step += 4) {
          square(first + lane * steps + step, first + step * kLanes + lane);
        }
      }
    }
    for (uint32_t lane = 0; lane < stripes.lanes_of(tile); ++lane) {
      const size_t length = stripes.length_of(tile * kLanes + lane);
      for (size_t step = lane < lanes ? whole : 0; step < length; ++step) {
        single(first + lane * steps + step, first + step * kLanes + lane);
      }
    }
  }
}

class Team {
 public:
  explicit Team(std::vector<Step>* steps = nullptr) : steps_(steps) {}

  static bool leads() { return true; }
  uint32_t* counts() { return counts_[0].data(); }

  template <typename F>
  HARTLEY_LOOP static void each(Index first, Index end, F f) {
    const F own = f;
    HARTLEY_INDEPENDENT
    for (Index i = first; i < end; ++i) own(i);
  }

  template <typename T, typename F, typename Combine>
  HARTLEY_LOOP static T reduce(Index count, T total, F f, Combine combine) {
    const F own = f;
    HARTLEY_INDEPENDENT
    for (Index i = 0; i < count; ++i) total = combine(total, own(i));
    return total;
  }

  template <typename Load, typename Finish>
  static uint32_t map(Index count, Load load, Finish finish) {
    return reduce(
        count, 0U, [=](Index i) -> uint32_t { return finish(i, load(i)); }, std::bit_or());
  }

  template <typename F, typename G>
  HARTLEY_LOOP static auto scan(Index count, F f, G g) {
    const F own = f;
    const G take = g;
    decltype(f(0)) total = 0;
#pragma GCC unroll 4
    for (Index i = 0; i < count; ++i) take(i, total += own(i));
    return total;
  }

  template <typename F>
  static uint32_t once(F f) {
    return f();
  }

  template <typename Size, typename F>
  HARTLEY_LOOP static void each_of(Index count, Size size, F f) {
    const F own = f;
    for (Index i = 0; i < count; ++i) {
      const Index end = size(i);
      HARTLEY_INDEPENDENT
      for (Index k = 0; k < end; ++k) own(i, k);
    }
  }

  template <typename F>
  HARTLEY_LOOP static void along(Stripes stripes, const uint32_t* in, uint32_t start, F f) {
    const F own = f;
    for (Index tile = 0, tiles = stripes.tiles(); tile < tiles; ++tile) {
      std::array<uint32_t, kLanes> states{};
      states.fill(start);
      for (Index step = 0; step < stripes.steps; ++step) {
        HARTLEY_INDEPENDENT
#pragma GCC unroll 4
        for (Index lane = 0; lane < kLanes; ++lane)
          own(tile, step, lane, in[stripes.slot(tile, step, lane)], states[lane]);
      }
    }
  }

  // Four tables, so that a run of one symbol does not wait on one counter.
  HARTLEY_LOOP uint32_t tally(const uint16_t* symbols, Index count, Index bins) {
    for (auto& table : counts_) std::fill_n(table.data(), bins, 0);
    Index i = 0;
    for (; i + 4 <= count; i += 4) {
      for (Index k = 0; k < 4; ++k) ++counts_[k][symbols[i + k] % kSymbols];
    }
    for (; i < count; ++i) ++counts_[0][symbols[i] % kSymbols];
    for (Index bin = 0; bin < bins; ++bin)
      counts_[0][bin] += counts_[1][bin] + counts_[2][bin] + counts_[3][bin];
    uint32_t raw_bits = 0;
    for (i = 0; i < count; ++i) raw_bits += symbols[i] / kSymbols;
    return raw_bits;
  }

  // Lists the places of the values that are not 0. It may write a vector past the last.
  HARTLEY_LOOP static uint32_t select(const uint32_t* values, Index count, uint32_t* places) {
    const hn::CappedTag<uint32_t, 16> tag;
    uint32_t found = 0;
    Index i = 0;
    for (auto own = hn::Iota(tag, 0); i + hn::Lanes(tag) <= count;
         i += hn::Lanes(tag), own = own + hn::Set(tag, hn::Lanes(tag))) {
      const auto wanted = hn::Not(hn::LoadU(tag, values + i) == hn::Zero(tag));
      hn::StoreU(hn::Compress(own, wanted), tag, places + found);
      found += hn::CountTrue(tag, wanted);
    }
    for (; i < count; ++i) {
      if (values[i] != 0) places[found++] = i;
    }
    return found;
  }

  HARTLEY_LOOP static void accumulate(uint32_t* values, Index count, Index lag) {
    for (Index i = lag; i < count; ++i) values[i] += values[i - lag];
  }

  static void stripe(const uint32_t* from, Stripes stripes, uint32_t* to) {
    const uint32_t last = stripes.tiles() - 1;
    const uint32_t whole_steps = stripes.length_of(last * kLanes + kLanes - 1);
    std::fill(to + stripes.slot(last, whole_steps, 0), to + stripes.slots(), 0);
    each_square(
        stripes,
        [=](size_t i, size_t slot)
            HWY_ATTR { transpose(from + i, stripes.steps, to + slot, kLanes); },
        [=](size_t i, size_t slot) { to[slot] = from[i]; });
  }
  static void unstripe(const uint32_t* from, Stripes stripes, uint32_t* to) {
    each_square(
        stripes,
        [=](size_t i, size_t slot)
            HWY_ATTR { transpose(from + slot, kLanes, to + i, stripes.steps); },
        [=](size_t i, size_t slot) { to[i] = from[slot]; });
  }

  static void sort(uint64_t* keys, Index count) {
    thread_local const hwy::Sorter sorter;
    sorter(keys, count, hwy::SortAscending());
  }
  static void copy(const uint8_t* from, Index bytes, uint8_t* to) { std::memcpy(to, from, bytes); }
  // These two return what was there.
  static uint32_t claim(uint32_t& slot, uint32_t owner) {
    return slot == 0 ? std::exchange(slot, owner) : slot;
  }
  static uint32_t set_bit(uint32_t& word, uint32_t bit) {
    return std::exchange(word, word | 1U << bit) >> bit & 1;
  }

  static void encode_rans(const RansEncoding& job) { encode_rans_on_cpu(job); }
  static bool decode_rans(const RansDecoding& job) { return decode_rans_on_cpu(job); }

  void note(std::optional<Stage> stage, uint32_t position) {
    if (steps_ != nullptr) steps_->push_back({stage, position});
  }
  void note_plane(uint32_t position) { note(std::nullopt, position); }

 private:
  // Off a power of two, so that a symbol's four counters fall in different cache sets.
  std::array<std::array<uint32_t, kSymbols + 16>, 4> counts_;
  std::vector<Step>* steps_;
};

EncodedGroup encode_with(const Space& space, const GroupShape& shape, Chain chain,
                         const uint8_t* values, uint8_t* to) {
  Team team;
  return with_width(shape.width(), [&]<typename Word>(Word) {
    return encode_group(team, space, shape, reinterpret_cast<const Word*>(values), chain, to);
  });
}

DecodedGroup decode_with(const Space& space, const GroupShape& shape, Reader in, uint8_t* values,
                         std::vector<Step>* steps) {
  Team team(steps);
  return with_width(shape.width(), [&]<typename Word>(Word) {
    return decode_group(team, space, shape, in, reinterpret_cast<Word*>(values));
  });
}

}  // namespace
}  // namespace hartley::codec::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace hartley::codec {
namespace {

Space space_in(Scratch& scratch, const GroupShape& shape) {
  Space space{};
  space.place(reinterpret_cast<uintptr_t>(scratch.get<uint8_t>(
                  Scratch::kSymbols, Space::bytes_for(shape.values(), shape.width()))),
              shape.values(), shape.width());
  return space;
}

}  // namespace

HWY_EXPORT(encode_with);
HWY_EXPORT(decode_with);

EncodedGroup encode_on_cpu(const GroupShape& shape, Chain chain, const uint8_t* values, uint8_t* to,
                           Scratch& scratch) {
  return HWY_DYNAMIC_DISPATCH(encode_with)(space_in(scratch, shape), shape, chain, values, to);
}

DecodedGroup decode_on_cpu(const GroupShape& shape, ByteView stored, uint8_t* values,
                           Scratch& scratch, std::vector<Step>* steps) {
  return HWY_DYNAMIC_DISPATCH(decode_with)(space_in(scratch, shape), shape,
                                           {stored.data(), static_cast<uint32_t>(stored.size())},
                                           values, steps);
}

}  // namespace hartley::codec
#endif
