// The GPU's team is a block of any whole number of warps.
#pragma once

#include "kernels/codec/stages/tokens.h"
#include "kernels/codec/stripes.h"
#include "kernels/gpu/copy.cuh"

namespace hartley::codec::inline HARTLEY_DEVICE {

using gpu::kWholeWarp;
using gpu::lane;

class BlockTeam {
 public:
  // It has no state of its own.
  HARTLEY_INLINE static BlockTeam& instance() {
    __shared__ BlockTeam team;
    return team;
  }
  HARTLEY_INLINE static bool leads() { return threadIdx.x == 0; }
  // The start of the block's dynamic shared memory, where the warps have their trays, and then
  // their rings.
  HARTLEY_INLINE static uint8_t* memory() {
    extern __shared__ uint4 vectors[];
    return reinterpret_cast<uint8_t*>(vectors);
  }

  // Each call starts with a barrier too, since a member may still be reading what it will write.
  template <typename F>
  HARTLEY_INLINE static void each(Index first, Index end, F f) {
    __syncthreads();
#pragma unroll 1
    for (Index i = first + threadIdx.x; i < end; i += blockDim.x) f(i);
    __syncthreads();
  }

  template <typename T, typename F, typename Combine>
  HARTLEY_INLINE static T reduce(Index count, T start, F f, Combine combine) {
    __syncthreads();
    T total = start;
#pragma unroll 2
    for (Index i = threadIdx.x; i < count; i += blockDim.x) total = combine(total, f(i));
    total = gpu::warp_reduce(total, combine);
    if (lane() == 0) of_warp<T>(warp()) = total;
    __syncthreads();
    return gpu::warp_reduce(lane() < warps() ? of_warp<T>(lane()) : start, combine);
  }

  template <uint32_t kSums, typename F>
  HARTLEY_INLINE static void sums(Index count, F f, int64_t* to, Index pitch) {
    each(0, kSums, [=](Index j) { to[j * pitch] = 0; });
    int64_t totals[kSums] = {};
#pragma unroll 1
    for (Index i = threadIdx.x; i < count; i += blockDim.x) {
#pragma unroll
      for (uint32_t j = 0; j < kSums; ++j) totals[j] += f(i, j);
    }
    int64_t own = 0;
#pragma unroll
    for (uint32_t j = 0; j < kSums; ++j) {
      const int64_t total = gpu::warp_reduce(totals[j], [](int64_t a, int64_t b) { return a + b; });
      own = lane() == j ? total : own;
    }
    if (lane() < kSums) atomicAdd(reinterpret_cast<unsigned long long*>(to + lane() * pitch), own);
    __syncthreads();
  }

  template <typename Load, typename Finish>
  HARTLEY_INLINE static uint32_t map(Index count, Load load, Finish finish) {
    constexpr uint32_t kLoads = loads_of(sizeof(load(0)));
    const Index whole = count / (kLoads * blockDim.x) * kLoads * blockDim.x;
    uint32_t bits = 0;
    __syncthreads();
#pragma unroll 1
    for (Index i = threadIdx.x; i < whole; i += kLoads * blockDim.x) {
      decltype(load(i)) ahead[kLoads];
#pragma unroll
      for (uint32_t k = 0; k < kLoads; ++k) ahead[k] = load(i + k * blockDim.x);
#pragma unroll
      for (uint32_t k = 0; k < kLoads; ++k) bits |= finish(i + k * blockDim.x, ahead[k]);
    }
#pragma unroll 1
    for (Index i = whole + threadIdx.x; i < count; i += blockDim.x) bits |= finish(i, load(i));
    return bits_of_all(bits);
  }

  // A scan of few values takes one at a time.
  template <uint32_t kRounds = 4, typename F, typename G>
  HARTLEY_INLINE static auto scan(Index count, F f, G g) {
    using T = decltype(f(0));

    T total = 0;
#pragma unroll 1
    for (Index first = 0; first < count; first += kRounds * blockDim.x) {
      __syncthreads();
      const Index own = first + warp() * kRounds * kLanes + lane();
      T sums[kRounds];
#pragma unroll
      for (uint32_t k = 0; k < kRounds; ++k)
        sums[k] = own + k * kLanes < count ? f(own + k * kLanes) : 0;
      T in_warp = 0;
#pragma unroll
      for (T& through : sums) {
        through = in_warp + along_warp(through);
        in_warp = __shfl_sync(kWholeWarp, through, kLanes - 1);
      }
      if (lane() == 0) of_warp<T>(warp()) = in_warp;
      __syncthreads();
      const T by_warp = along_warp<T>(lane() < warps() ? of_warp<T>(lane()) : 0);
      const T before = total + __shfl_sync(kWholeWarp, by_warp, warp()) - in_warp;
      total += __shfl_sync(kWholeWarp, by_warp, kLanes - 1);
#pragma unroll
      for (uint32_t k = 0; k < kRounds; ++k) {
        if (own + k * kLanes < count) g(own + k * kLanes, before + sums[k]);
      }
    }
    __syncthreads();
    return total;
  }

  template <typename F>
  HARTLEY_INLINE static uint32_t once(F f) {
    __syncthreads();
    if (leads()) of_warp<uint32_t>(0) = f();
    __syncthreads();
    return of_warp<uint32_t>(0);
  }

  template <typename Size, typename F>
  HARTLEY_INLINE static void each_of(Index count, Size size, F f) {
    __syncthreads();
#pragma unroll 1
    for (Index i = warp(); i < count; i += warps()) {
#pragma unroll 1
      for (Index k = lane(), end = size(i); k < end; k += kLanes) f(i, k);
    }
    __syncthreads();
  }

  template <typename F>
  HARTLEY_INLINE static void each_in(Index rows, Index columns, F f) {
    __syncthreads();
    if (columns == 0) return;
#pragma unroll 1
    for (Cell cell(columns); cell.row < rows; cell.advance()) f(cell.row, cell.column);
    __syncthreads();
  }

  template <typename Load, typename Finish>
  HARTLEY_INLINE static void map_in(Index rows, Index columns, Load load, Finish finish) {
    constexpr uint32_t kLoads = 4;
    __syncthreads();
    if (columns == 0) return;
#pragma unroll 1
    for (Cell cell(columns); cell.row < rows;) {
      decltype(load(0, 0)) ahead[kLoads];
      Cell early = cell;
#pragma unroll
      for (uint32_t k = 0; k < kLoads; ++k, early.advance())
        ahead[k] = load(least(early.row, rows - 1), early.column);
#pragma unroll
      for (uint32_t k = 0; k < kLoads; ++k, cell.advance()) {
        if (cell.row < rows) finish(cell.row, cell.column, ahead[k]);
      }
    }
    __syncthreads();
  }

  template <typename F>
  HARTLEY_INLINE static uint32_t tally(Index count, F f, uint32_t* counts, Index bins) {
    each(0, bins, [=](Index bin) { gpu::in_shared(counts)[bin] = 0; });
    return reduce(
        count, 0U,
        [=](Index i) {
          const Split split = f(i);
          atomicAdd(&gpu::in_shared(counts)[split.symbol], 1);
          return split.raw_bits;
        },
        [](uint32_t a, uint32_t b) { return a + b; });
  }

  template <typename Load, typename Finish>
  HARTLEY_INLINE static uint32_t map_and_flag(Index count, Load load, Finish finish,
                                              uint32_t* words) {
    constexpr uint32_t kLoads = loads_of(sizeof(load(0)));
    constexpr uint32_t kRun = kLoads * kLanes;
    uint32_t bits = 0;
    __syncthreads();
#pragma unroll 1
    for (Index run = warp() * kRun; run + kRun <= count; run += warps() * kRun) {
      decltype(load(run)) ahead[kLoads];
#pragma unroll
      for (uint32_t k = 0; k < kLoads; ++k) ahead[k] = load(run + k * kLanes + lane());
      uint32_t own = 0;
#pragma unroll
      for (uint32_t k = 0; k < kLoads; ++k) {
        const Flagged result = finish(run + k * kLanes + lane(), ahead[k]);
        const uint32_t flags = __ballot_sync(kWholeWarp, result.flag != 0);
        own = lane() == k ? flags : own;
        bits |= result.bits;
      }
      if (lane() < kLoads) words[run / kLanes + lane()] = own;
    }
#pragma unroll 1
    for (Index i = count / kRun * kRun + threadIdx.x; i < round_up(count, kLanes);
         i += blockDim.x) {
      const Flagged result = i < count ? finish(i, load(i)) : Flagged();
      const uint32_t flags = __ballot_sync(kWholeWarp, result.flag != 0);
      if (lane() == 0) words[i / kLanes] = flags;
      bits |= result.bits;
    }
    return bits_of_all(bits);
  }

  template <typename T>
  HARTLEY_INLINE static T read_on(const T* value) {
    gpu::prefetch(value + 16 * blockDim.x);
    return *value;
  }

  template <typename Word>
  HARTLEY_STAGE static void accumulate(Word* values, Index count, Index lag) {
    each(0, lag, [=](Index column) {
      uint32_t total = 0;
#pragma unroll 1
      for (Index i = column; i < count; i += kAhead * lag) {
        uint32_t ahead[kAhead];
#pragma unroll
        for (uint32_t k = 0; k < kAhead; ++k)
          ahead[k] = i + k * lag < count ? values[i + k * lag] : 0;
#pragma unroll
        for (uint32_t k = 0; k < kAhead; ++k) {
          if (i + k * lag < count) values[i + k * lag] = static_cast<Word>(total += ahead[k]);
        }
      }
    });
  }

  // A bitonic network whose every comparison puts the lesser first, so the count may be any.
  HARTLEY_STAGE static void sort(uint64_t* keys, Index count) {
#pragma unroll 1
    for (uint32_t size = 2; size / 2 < count; size *= 2) {
#pragma unroll 1
      for (uint32_t distance = size / 2; distance > 0; distance /= 2) {
        const auto places = [=](Index pair) {
          const Index i = pair + (pair & (0 - distance));
          return uint2{i, i ^ (2 * distance == size ? size - 1 : distance)};
        };
        map(
            round_up(count, 2 * distance) / 2,
            [=](Index pair) {
              const uint2 at = places(pair);
              return at.y < count ? ulonglong2{keys[at.x], keys[at.y]} : ulonglong2();
            },
            [=](Index pair, ulonglong2 two) {
              if (two.x <= two.y) return 0U;
              keys[places(pair).x] = two.y;
              keys[places(pair).y] = two.x;
              return 0U;
            });
      }
    }
  }

  // A warp takes each part, unless they are few.
  template <typename Part>
  HARTLEY_INLINE static void copy(Index count, Part part) {
    const bool by_warps = 2 * count > warps();
    __syncthreads();
#pragma unroll 1
    for (Index i = by_warps ? warp() : 0; i < count; i += by_warps ? warps() : 1)
      copy_part(part(i), by_warps ? kLanes : blockDim.x);
    __syncthreads();
  }

  HARTLEY_INLINE static uint32_t peek(const uint32_t& slot) {
    return *static_cast<const volatile uint32_t*>(&slot);
  }
  HARTLEY_INLINE static void add_one(uint32_t& count) { atomicAdd(&count, 1); }
  HARTLEY_INLINE static uint32_t claim(uint32_t& slot, uint32_t owner) {
    const uint32_t known = peek(slot);
    return known != 0 ? known : atomicCAS(&slot, 0, owner);
  }
  HARTLEY_INLINE static uint32_t set_bit(uint32_t& word, uint32_t bit) {
    return atomicOr(&word, 1U << bit) >> bit & 1;
  }

  HARTLEY_INLINE static void note(Stage, uint32_t) {}
  HARTLEY_INLINE static void note_plane(uint32_t) {}
  HARTLEY_INLINE static bool wants_residuals() { return false; }
  HARTLEY_INLINE static void note_residuals(Stripes, const uint32_t*) {}

 private:
  // A thread's place in a table that the block walks through.
  struct Cell {
    Index columns;
    Index row = threadIdx.x / columns;
    Index column = threadIdx.x % columns;
    Index down = blockDim.x / columns;
    Index across = blockDim.x % columns;

    HARTLEY_INLINE explicit Cell(Index width) : columns(width) {}
    HARTLEY_INLINE void advance() {
      column += across;
      row += down + (column >= columns ? 1 : 0);
      column -= column >= columns ? columns : 0;
    }
  };

  // Loads that a thread starts before it waits for the first.
  static constexpr uint32_t kAhead = 8;

  // Wide values take long code, which must stay in the cache.
  HARTLEY_HD static constexpr uint32_t loads_of(size_t bytes) {
    return bytes > 4 ? kAhead / 2 : kAhead;
  }

  HARTLEY_STAGE static uint32_t bits_of_all(uint32_t bits) {
    return reduce(
        blockDim.x, 0U, [=](Index) { return bits; }, [](uint32_t a, uint32_t b) { return a | b; });
  }

  HARTLEY_STAGE static void copy_part(Copy part, uint32_t members) {
    gpu::copy_bytes(static_cast<const uint8_t*>(part.from), static_cast<uint8_t*>(part.to),
                    part.bytes, threadIdx.x % members, members);
  }

  HARTLEY_INLINE static uint32_t warp() { return threadIdx.x / kLanes; }
  HARTLEY_INLINE static uint32_t warps() { return blockDim.x / kLanes; }
  HARTLEY_INLINE static uint64_t* warp_slots() {
    __shared__ uint64_t slots[kLanes];
    return slots;
  }
  template <typename T>
  HARTLEY_INLINE static T& of_warp(uint32_t index) {
    return reinterpret_cast<T*>(warp_slots())[index];
  }

  template <typename T>
  HARTLEY_INLINE static T along_warp(T value) {
#pragma unroll
    for (uint32_t distance = 1; distance < kLanes; distance *= 2) {
      const T earlier = __shfl_up_sync(kWholeWarp, value, distance);
      if (lane() >= distance) value += earlier;
    }
    return value;
  }
};

}  // namespace hartley::codec::inline HARTLEY_DEVICE
