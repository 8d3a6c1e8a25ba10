// The stages are written once, for a team: one thread and its vector unit on the CPU, and a block
// on the GPU. So both devices choose the same stages and write the same bytes.
//
// Every member of a team runs a stage's plain statements, with the same values. Memory is written
// only inside these calls, each of which is a barrier:
//
//   each(first, end, f)           f(i), in any order
//   each_of(n, size, f)           f(i, k) for each k below size(i)
//   each_in(rows, columns, f)     f(row, column), in any order
//   once(f)                       one member calls f(), and all get its result
//   reduce(n, start, f, combine)  combines every f(i), in any order
//   sums<k>(n, f, to, pitch)      leaves the sum of every f(i, j) in to[j * pitch], for j below k
//   scan(n, f, g)                 g(i, f(0) + ... + f(i)), and returns the total
//   map(n, load, finish)          finish(i, load(i)), and returns the bits that any call gave
//   map_and_flag(n, l, f, words)  the same, and packs each call's flag, from the lowest bit
//   map_in(rows, columns, l, f)   f(row, column, l(row, column))
//   tally(n, f, counts, bins)     counts the tokens of f(i), and sums their raw bits
//   copy(n, part)                 copies each part(i)
//
// A map loads apart from the rest so that the GPU can have many loads under way, and read_on(p) is
// *p for a loop that will go on to the values behind it. A team also has sort, accumulate and a few
// atomics. team_cpu.cc and team_gpu.cuh define the two.
//
// The loops that take most of the time are written for each device, and declared in loops.h.
#pragma once

#include "kernels/codec/group.h"

#ifdef __CUDACC__
#include "kernels/gpu/collective.cuh"

// nvcc gives each device function a stub on the host, which must not pass for the CPU's.
#define HARTLEY_DEVICE on_gpu
#define HARTLEY_UNROLL _Pragma("unroll")
// Code that runs once is fetched from afar, so short loops cost less than unrolled ones.
#define HARTLEY_ROLLED _Pragma("unroll 1")
#define HARTLEY_UNROLL_ON_CPU HARTLEY_ROLLED
#define HARTLEY_TEAM __device__ inline
#define HARTLEY_INLINE __device__ __forceinline__
// Kept apart, so that a stage's registers do not add to the next one's.
#define HARTLEY_STAGE __device__ __noinline__
#else
#define HARTLEY_DEVICE on_cpu
#define HARTLEY_UNROLL _Pragma("GCC unroll 32")
#define HARTLEY_ROLLED
#define HARTLEY_UNROLL_ON_CPU HARTLEY_UNROLL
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

struct Flagged {
  uint32_t flag;  // 0 or 1.
  uint32_t bits;
};

struct Copy {
  const void* from;
  void* to;
  uint32_t bytes;
};

// For a near part of the space, which the GPU then reaches by its faster instructions.
template <typename T>
HARTLEY_INLINE T* as_near(T* part) {
#ifdef __CUDACC__
  return gpu::in_shared(part);
#else
  return part;
#endif
}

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
  uint32_t place;
  asm("bfind.u32 %0, %1;" : "=r"(place) : "r"(value));
  return place;
#else
  return (float_bits(value >> 1) >> 23) - 126;
#endif
}

HARTLEY_INLINE uint32_t ones_in(uint32_t bits) {
#ifdef __CUDACC__
  return __popc(bits);
#else
  return __builtin_popcount(bits);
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

}  // namespace hartley::codec::inline HARTLEY_DEVICE
