// The stages are written once, for a team: one thread and its vector unit on the CPU, and a block
// on the GPU. So both devices choose the same stages and write the same bytes.
//
// Every member of a team runs a stage's plain statements, with the same values. Memory is written
// only inside these calls, each of which is a barrier:
//
//   each(first, end, f)          f(i), in any order
//   reduce(n, start, f, combine) combines every f(i), in any order
//   scan(n, f, g)                g(i, f(0) + ... + f(i)), and returns the total
//   once(f)                      one member calls f(), and all get its result
//   each_of(n, size, f)          f(i, k) for each k below size(i)
//   map(n, load, finish)         finish(i, load(i)), and returns the bits that any call gave
//   along(stripes, in, start, f) f(tile, step, lane, value, state), each stripe's steps in order
//   tally(symbols, n, bins)      counts symbols % kSymbols, all below `bins`, into counts()
//
// map() and along() load apart from the rest so that the GPU can have many loads under way.
// A team also has select, sort, copy, accumulate, stripe, unstripe, a few atomics and the rANS
// loops. team_cpu.cc and team_gpu.cuh define the two.
#pragma once

#include "kernels/codec/group.h"

#ifdef __CUDACC__
// nvcc gives each device function a stub on the host, which must not pass for the CPU's.
#define HARTLEY_DEVICE on_gpu
#define HARTLEY_UNROLL _Pragma("unroll")
#define HARTLEY_TEAM __device__
#define HARTLEY_INLINE __device__ __forceinline__
// Kept apart, so that a stage's registers do not add to the next one's.
#define HARTLEY_STAGE __device__ __noinline__
#else
#define HARTLEY_DEVICE on_cpu
#define HARTLEY_UNROLL _Pragma("GCC unroll 32")
#define HARTLEY_TEAM inline
#define HARTLEY_INLINE inline __attribute__((always_inline))
#define HARTLEY_STAGE __attribute__((noinline))
#endif

namespace hartley::codec::inline HARTLEY_DEVICE {

// The CPU's loops are vectorised only if their indexes cannot wrap.
#ifdef __CUDACC__
using Index = uint32_t;
#else
using Index = size_t;
#endif

constexpr uint32_t kLanes = 32;
constexpr uint32_t kTokens = 256;
constexpr uint32_t kContexts = 8;
constexpr uint32_t kSymbols = kContexts * kTokens;
constexpr uint32_t kScaleBits = 12;  // A table's frequencies sum to 2^kScaleBits.
constexpr uint32_t kScale = 1U << kScaleBits;
constexpr uint32_t kMostOrder = 32;
constexpr uint32_t kMostEntries = 16384;  // Of a dictionary.

template <typename T>
HARTLEY_HD constexpr T least(T a, std::type_identity_t<T> b) {
  return a < b ? a : b;
}
template <typename T>
HARTLEY_HD constexpr T greatest(T a, std::type_identity_t<T> b) {
  return a > b ? a : b;
}

// Values cut into stripes of `steps`, and the stripes into tiles of 32. In memory a tile has a row
// for each step, so that a warp or a vector takes one step of many stripes at once.
struct Stripes {
  static constexpr uint32_t kMostSteps = 4096;
  static constexpr uint32_t kLeastSteps = 128;  // Unless there is one tile.
  static constexpr uint32_t kMostPadding = 32768;

  uint32_t values = 0;
  uint32_t steps = 0;

  HARTLEY_HD uint32_t count() const { return ceil_div(values, steps); }
  HARTLEY_HD uint32_t tiles() const { return ceil_div(count(), kLanes); }
  HARTLEY_HD uint32_t slots() const { return tiles() * steps * kLanes; }
  HARTLEY_HD uint32_t lanes_of(uint32_t tile) const {
    return least(kLanes, count() - tile * kLanes);
  }
  HARTLEY_HD uint32_t length_of(uint32_t stripe) const {
    return least(steps, values - least(values, stripe * steps));
  }
  HARTLEY_HD Index slot(Index tile, Index step, Index lane) const {
    return (tile * steps + step) * kLanes + lane;
  }

  HARTLEY_HD static uint32_t most_tiles(uint32_t values) {
    return values / (kLeastSteps * kLanes) + 1;
  }
  HARTLEY_HD static uint32_t most_slots(uint32_t values) {
    return least(values * kLanes, round_up(values, kLanes) + kMostPadding);
  }
  HARTLEY_HD bool is_sound() const {
    return steps > 0 && steps <= least(values, kMostSteps) &&
           (steps >= kLeastSteps || tiles() == 1) && slots() <= values + kMostPadding;
  }
};

// A team's working memory, for one group at a time.
struct Space {
  uint8_t* values;      // The group's, where they are not consecutive in the rows.
  uint8_t* outputs[2];  // For encodings that are compared.
  uint32_t* planes[4];
  uint32_t* residuals;
  uint32_t* runs;  // Twice the values.
  float* history;  // Also what the rANS encoder spills.
  uint16_t* symbols;
  uint32_t* sizes;   // One for each stripe, and one more.
  uint32_t* codes;   // kSymbols.
  uint8_t* weights;  // kSymbols.
  uint32_t* slots;   // kScale for each context; or a dictionary's hash table.
  uint64_t* entries;
  uint16_t* ranks;
  double* matrix;
  float* coefficients;

  // Lays it out from `memory`, which is aligned to 128, and returns where it ends.
  HARTLEY_HD uintptr_t place(uintptr_t memory, uint32_t count, uint32_t width) {
    const auto take = [&]<typename T>(T*& part, size_t items) {
      part = reinterpret_cast<T*>(memory);
      memory += round_up(items * sizeof(T), 128) + 128;
    };
    const size_t most = Stripes::most_slots(count);
    take(values, size_t{count} * width);
    for (uint8_t*& output : outputs) take(output, size_t{count} * width);
    for (uint32_t i = 0; i < 4; ++i) take(planes[i], i < 2 || width == 8 ? most : 0);
    take(residuals, most);
    take(runs, 2 * size_t{count} + 2 * kMostOrder);
    take(history, most * 3 / 2 + size_t{Stripes::most_tiles(count)} * kLanes * kMostOrder);
    take(symbols, most);
    take(sizes, size_t{Stripes::most_tiles(count)} * kLanes + 1);
    take(codes, kSymbols);
    take(weights, kSymbols);
    take(slots, size_t{kContexts} * kScale);
    take(entries, kMostEntries);
    take(ranks, 2 * kMostEntries);
    take(matrix, size_t{2} * (kMostOrder + 1) * (kMostOrder + 1));
    take(coefficients, kMostOrder);
    return memory;
  }
  HARTLEY_HD static size_t bytes_for(uint32_t count, uint32_t width) {
    return Space().place(0, count, width);
  }
};

// Every member counts the bytes, and one writes them. Those past the room are only counted.
struct Writer {
  uint8_t* data;
  uint32_t room;
  bool writes;
  uint32_t size = 0;

  HARTLEY_TEAM bool fits(uint32_t more = 0) const { return size + more <= room; }
  HARTLEY_TEAM void byte(uint32_t value) {
    if (writes && size < room) data[size] = static_cast<uint8_t>(value);
    ++size;
  }
  HARTLEY_TEAM void varint(uint64_t value) {
    for (; value >= 0x80; value >>= 7) byte(static_cast<uint32_t>(value) | 0x80);
    byte(static_cast<uint32_t>(value));
  }
  // An id, the length of the parameters, and what `fill` writes.
  template <typename Fill>
  HARTLEY_TEAM void stage(Stage id, Fill fill) {
    byte(static_cast<uint8_t>(id));
    const uint32_t length_at = size++;
    fill();
    if (writes && length_at < room) data[length_at] = static_cast<uint8_t>(size - length_at - 1);
  }
};

// Reads untrusted bytes. Past the end it yields zeros and stops being ok.
struct Reader {
  const uint8_t* data;
  uint32_t size;
  uint32_t at = 0;
  bool ok = true;
  uint8_t refused = 0;  // The stage that stood where it cannot, if that was the fault.

  HARTLEY_TEAM bool more() const { return ok && at < size; }
  HARTLEY_TEAM bool require(bool holds) { return ok = ok && holds; }
  HARTLEY_TEAM uint32_t byte() { return require(at < size) ? data[at++] : 0; }
  HARTLEY_TEAM uint64_t varint(uint64_t most = ~uint64_t{0}) {
    uint64_t value = 0;
    for (uint32_t shift = 0, next = 0x80; next >= 0x80 && require(shift < 64); shift += 7) {
      next = byte();
      value |= uint64_t{next & 0x7F} << shift;
    }
    return require(value <= most) ? value : 0;
  }
  HARTLEY_TEAM uint32_t number(uint32_t most = ~0U) { return static_cast<uint32_t>(varint(most)); }
  HARTLEY_TEAM const uint8_t* raw(uint32_t bytes) {
    const uint8_t* start = data + at;
    if (require(bytes <= size - at)) at += bytes;
    return start;
  }
  HARTLEY_TEAM Stage next_stage() const { return static_cast<Stage>(more() ? data[at] : 0); }
  // If the next stage is `id`, has `parse` read exactly its parameters.
  template <typename Team, typename Parse>
  HARTLEY_TEAM bool stage(Team& team, Stage id, Parse parse) {
    if (!more() || next_stage() != id) return false;
    team.note(id, at++);
    const uint32_t length = byte();
    const uint32_t end = at + length;
    parse();
    return require(at == end);
  }
};

// 0, -1, 1, -2, ... become 0, 1, 2, 3, ...
template <typename Word>
HARTLEY_INLINE Word zigzag(Word word) {
  return word << 1 ^ (0 - (word >> (sizeof(Word) * 8 - 1)));
}
template <typename Word>
HARTLEY_INLINE Word unzigzag(Word word) {
  return word >> 1 ^ (0 - (word & 1));
}

HARTLEY_INLINE uint32_t mixed(uint64_t word) {
  return static_cast<uint32_t>((word ^ word >> 29) * 0x9E3779B97F4A7C15 >> 32);
}

// The bits of a float with the same leading eight as `value`, which is below 2^31. Vector units
// convert to float where they cannot count zeros; clearing the ninth bit stops any rounding up.
HARTLEY_INLINE uint32_t float_bits(uint32_t value) {
  return std::bit_cast<uint32_t>(static_cast<float>(static_cast<int32_t>(value & ~(value >> 8))));
}
// Where the leading one is, for a value from 2 up.
HARTLEY_INLINE uint32_t leading_bit(uint32_t value) {
#ifdef __CUDACC__
  return 31 - __clz(static_cast<int>(value));
#else
  return (float_bits(value >> 1) >> 23) - 126;
#endif
}

// Sizes are estimated in these units to a bit.
using Cost = int64_t;
constexpr Cost kBit = 65536;

// Within 0.01 of log2, in units of 1 / kBit, and the same on both devices.
HARTLEY_INLINE int32_t rough_log2(float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  const uint32_t fraction = bits >> 7 & 0xFFFF;
  return static_cast<int32_t>((bits >> 7) - (127U << 16) +
                              ((fraction * (65536 - fraction) >> 16) * 22714 >> 16));
}

template <typename Team, typename F>
HARTLEY_TEAM auto sum(Team& team, uint32_t count, F f) {
  using T = decltype(f(Index()));
  return team.reduce(count, T(), f, [](T a, T b) { return a + b; });
}
template <typename Team, typename F>
HARTLEY_TEAM uint32_t any_bits(Team& team, uint32_t count, F f) {
  return team.reduce(count, 0U, f, [](uint32_t a, uint32_t b) { return a | b; });
}

// Has one member write what only a serial loop can.
template <typename Team, typename Fill>
HARTLEY_TEAM void write_once(Team& team, Writer& out, Fill fill) {
  out.size = team.once([=, own = out]() mutable {
    fill(own);
    return own.size;
  });
}
// Likewise for reading, where `parse` writes to memory.
template <typename Team, typename Parse>
HARTLEY_TEAM bool read_once(Team& team, Reader& in, Parse parse) {
  const uint32_t end = team.once([=, own = in]() mutable {
    parse(own);
    return own.ok ? own.at : ~0U;
  });
  if (in.require(end != ~0U)) in.at = end;
  return in.ok;
}

}  // namespace hartley::codec::inline HARTLEY_DEVICE
