// The CPU's team is one thread. Its loops are compiled for each vector instruction set, with the
// stages' bodies inlined into them.
#include "kernels/codec/team_cpu.h"

#include <hwy/contrib/sort/vqsort.h>

#include <algorithm>
#include <array>

#include "kernels/codec/lossy_coder.h"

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

class Team {
 public:
  explicit Team(Trace* trace = nullptr) : trace_(trace) {}

  static bool leads() { return true; }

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

  template <uint32_t kSums, typename F>
  static void sums(Index count, F f, int64_t* to, Index pitch) {
    for (uint32_t j = 0; j < kSums; ++j)
      to[j * pitch] = reduce(count, int64_t{0}, [=](Index i) { return f(i, j); }, std::plus());
  }

  template <typename Load, typename Finish>
  static uint32_t map(Index count, Load load, Finish finish) {
    return reduce(
        count, 0U, [=](Index i) -> uint32_t { return finish(i, load(i)); }, std::bit_or());
  }

  template <uint32_t kRounds = 0, typename F, typename G>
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
  static void each_in(Index rows, Index columns, F f) {
    each_of(rows, [=](Index) { return columns; }, f);
  }

  template <typename Load, typename Finish>
  static void map_in(Index rows, Index columns, Load load, Finish finish) {
    each_in(rows, columns,
            [=](Index row, Index column) { finish(row, column, load(row, column)); });
  }

  template <typename F>
  HARTLEY_LOOP static uint32_t tally(Index count, F f, uint32_t* counts, Index bins) {
    // A second table, so that a run of one token does not wait on one counter.
    std::array<uint32_t, kTokens> others;
    std::fill_n(counts, bins, 0);
    std::fill_n(others.data(), bins, 0);
    const F own = f;
    std::array<uint32_t, kBlock> tokens;
    uint32_t raw_bits = 0;
    for (Index first = 0; first < count; first += kBlock) {
      const Index size = std::min(kBlock, count - first);
      HARTLEY_INDEPENDENT
      for (Index i = 0; i < size; ++i) {
        const Split split = own(first + i);
        tokens[i] = split.symbol;
        raw_bits += split.raw_bits;
      }
#pragma GCC unroll 2
      for (Index i = 1; i < size; i += 2) {
        ++counts[tokens[i - 1]];
        ++others[tokens[i]];
      }
      if (size % 2 == 1) ++counts[tokens[size - 1]];
    }
    for (Index bin = 0; bin < bins; ++bin) counts[bin] += others[bin];
    return raw_bits;
  }

  template <typename T>
  static T read_on(const T* value) {
    return *value;
  }

  template <typename Load, typename Finish>
  HARTLEY_LOOP static uint32_t map_and_flag(Index count, Load load, Finish finish,
                                            uint32_t* words) {
    const hn::CappedTag<uint8_t, kLanes> tag;
    const Load own_load = load;
    const Finish own_finish = finish;
    uint32_t any = 0;
    alignas(64) std::array<uint8_t, kBlock> flags;
    for (Index first = 0; first < count; first += kBlock) {
      const Index size = std::min(kBlock, count - first);
      if (size < kBlock) flags.fill(0);
      HARTLEY_INDEPENDENT
      for (Index i = 0; i < size; ++i) {
        const Flagged result = own_finish(first + i, own_load(first + i));
        flags[i] = static_cast<uint8_t>(result.flag);
        any |= result.bits;
      }
      for (Index i = 0; i < size; i += kLanes) {
        uint64_t word = 0;
        for (Index k = 0; k < kLanes; k += hn::Lanes(tag)) {
          uint64_t bits = 0;
          hn::StoreMaskBits(tag, hn::Load(tag, &flags[i + k]) == hn::Set(tag, 1),
                            reinterpret_cast<uint8_t*>(&bits));
          word |= bits << k;
        }
        *words++ = word;
      }
    }
    return any;
  }

  template <typename Word>
  HARTLEY_LOOP static void accumulate(Word* values, Index count, Index lag) {
    for (Index i = lag; i < count; ++i) values[i] += values[i - lag];
  }

  static void sort(uint64_t* keys, Index count) {
    thread_local const hwy::Sorter sorter;
    sorter(keys, count, hwy::SortAscending());
  }
  template <typename Part>
  static void copy(Index count, Part part) {
    for (Index i = 0; i < count; ++i) {
      const Copy own = part(i);
      std::memcpy(own.to, own.from, own.bytes);
    }
  }
  static uint32_t peek(const uint32_t& slot) { return slot; }
  // Volatile, or the loop around it could be vectorised as if no two counts were the same.
  static void add_one(volatile uint32_t& count) { count = count + 1; }
  // These two return what was there.
  static uint32_t claim(uint32_t& slot, uint32_t owner) {
    return slot == 0 ? std::exchange(slot, owner) : slot;
  }
  static uint32_t set_bit(uint32_t& word, uint32_t bit) {
    return std::exchange(word, word | 1U << bit) >> bit & 1;
  }

  void note(std::optional<Stage> stage, uint32_t position) {
    if (trace_ != nullptr) trace_->steps.push_back({stage, position});
  }
  void note_plane(uint32_t position) { note(std::nullopt, position); }
  bool wants_residuals() const { return trace_ != nullptr && trace_->with_residuals; }
  void note_residuals(Stripes stripes, const uint32_t* striped) {
    if (!wants_residuals()) return;
    std::vector<int32_t>& residuals = trace_->steps.back().residuals;
    residuals.resize(stripes.values);
    each_striped(*this, stripes, [=, to = residuals.data()](Index i, Index slot) {
      to[i] = static_cast<int32_t>(striped[slot]);
    });
  }

 private:
  static constexpr Index kBlock = 512;  // Values that are worked out before they are used.

  Trace* trace_;
};

EncodedGroup encode_with(const Space& space, const GroupShape& shape, const Recipe& recipe,
                         const uint8_t* values, uint8_t* to) {
  Team team;
  return with_width(shape.width(), [&]<typename Word>(Word) {
    return encode_group(team, space, shape, recipe, reinterpret_cast<const Word*>(values), to);
  });
}

DecodedGroup decode_with(const Space& space, const GroupShape& shape, Reader in, uint8_t* values,
                         Trace* trace) {
  Team team(trace);
  return with_width(shape.width(), [&]<typename Word>(Word) {
    return decode_group(team, space, shape, in, reinterpret_cast<Word*>(values));
  });
}

}  // namespace
}  // namespace hartley::codec::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
#if HWY_IS_ASAN || defined(__SANITIZE_ADDRESS__)
#include <sanitizer/asan_interface.h>
#endif

namespace hartley::codec {
namespace {

// A space in the scratch. Under ASan, a part that runs into the gap behind it is caught.
class PlacedSpace {
 public:
  // place(space, at) lays it out.
  template <typename Place>
  PlacedSpace(Scratch& scratch, Place place) {
    const Placer sizes = place(space_, Placer());
    memory_ = {scratch.get<uint8_t>(Scratch::kSymbols, sizes.far + sizes.near), sizes.far};
    const auto start = reinterpret_cast<uintptr_t>(memory_.data());
    place(space_,
          Placer{start + sizes.far, start, [](uintptr_t gap) { poison(gap, Placer::kGap, true); }});
  }
  ~PlacedSpace() { poison(reinterpret_cast<uintptr_t>(memory_.data()), memory_.size(), false); }
  PlacedSpace(const PlacedSpace&) = delete;
  PlacedSpace& operator=(const PlacedSpace&) = delete;

  const Space& get() const { return space_; }

 private:
  static void poison([[maybe_unused]] uintptr_t start, [[maybe_unused]] size_t bytes,
                     [[maybe_unused]] bool is_on) {
#if HWY_IS_ASAN || defined(__SANITIZE_ADDRESS__)
    (is_on ? __asan_poison_memory_region : __asan_unpoison_memory_region)(
        reinterpret_cast<void*>(start), bytes);
#endif
  }

  Space space_{};
  ByteView memory_;
};

}  // namespace

HWY_EXPORT(encode_with);
HWY_EXPORT(decode_with);

EncodedGroup encode_on_cpu(const GroupShape& shape, const Recipe& recipe, const uint8_t* values,
                           uint8_t* to, Scratch& scratch) {
  const auto place = [&](Space& space, Placer at) {
    return space.place_for_encoding(at, shape, recipe);
  };
  return HWY_DYNAMIC_DISPATCH(encode_with)(PlacedSpace(scratch, place).get(), shape, recipe, values,
                                           to);
}

DecodedGroup decode_on_cpu(const GroupShape& shape, ByteView stored, uint8_t* values,
                           Scratch& scratch, Trace* trace) {
  const auto place = [&](Space& space, Placer at) { return space.place_for_decoding(at, shape); };
  return HWY_DYNAMIC_DISPATCH(decode_with)(PlacedSpace(scratch, place).get(), shape,
                                           {stored.data(), static_cast<uint32_t>(stored.size())},
                                           values, trace);
}

}  // namespace hartley::codec
#endif
