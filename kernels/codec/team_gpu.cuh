// The GPU's team is a block of any whole number of warps.
#pragma once

#include "kernels/codec/rans.cuh"

namespace hartley::codec::inline HARTLEY_DEVICE {

class BlockTeam {
 public:
  static constexpr uint32_t kMostThreads = 1024;

  // The dynamic shared memory that a block needs.
  static size_t shared_bytes(uint32_t threads) {
    return sizeof(Shared) + threads * kPitch * sizeof(uint32_t);
  }

  HARTLEY_INLINE static bool leads() { return threadIdx.x == 0; }
  HARTLEY_INLINE static uint32_t* counts() { return shared().counts; }

  // Each call starts with a barrier too, since a member may still be reading what it will write.
  template <typename F>
  HARTLEY_INLINE static void each(Index first, Index end, F f) {
    __syncthreads();
    for (Index i = first + threadIdx.x; i < end; i += blockDim.x) f(i);
    __syncthreads();
  }

  template <typename T, typename F, typename Combine>
  HARTLEY_INLINE static T reduce(Index count, T start, F f, Combine combine) {
    __syncthreads();
    T total = start;
#pragma unroll 2
    for (Index i = threadIdx.x; i < count; i += blockDim.x) total = combine(total, f(i));
    total = across_warp(total, combine);
    if (lane() == 0) of_warp<T>(warp()) = total;
    __syncthreads();
    return across_warp(lane() < warps() ? of_warp<T>(lane()) : start, combine);
  }

  template <typename Load, typename Finish>
  HARTLEY_INLINE static uint32_t map(Index count, Load load, Finish finish) {
    const Index whole = count / (kAhead * blockDim.x) * kAhead * blockDim.x;
    uint32_t bits = 0;
    __syncthreads();
    for (Index i = threadIdx.x; i < whole; i += kAhead * blockDim.x) {
      decltype(load(i)) ahead[kAhead];
#pragma unroll
      for (uint32_t k = 0; k < kAhead; ++k) ahead[k] = load(i + k * blockDim.x);
#pragma unroll
      for (uint32_t k = 0; k < kAhead; ++k) bits |= finish(i + k * blockDim.x, ahead[k]);
    }
    for (Index i = whole + threadIdx.x; i < count; i += blockDim.x) bits |= finish(i, load(i));
    return reduce(
        blockDim.x, 0U, [=](Index) { return bits; }, [](uint32_t a, uint32_t b) { return a | b; });
  }

  template <typename F, typename G>
  HARTLEY_INLINE static auto scan(Index count, F f, G g) {
    using T = decltype(f(0));
    constexpr uint32_t kRounds = kAhead;
    T total = 0;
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
    for (Index i = warp(); i < count; i += warps()) {
      for (Index k = lane(), end = size(i); k < end; k += kLanes) f(i, k);
    }
    __syncthreads();
  }

  template <typename F>
  HARTLEY_INLINE static void along(Stripes stripes, const uint32_t* in, uint32_t start, F f) {
    each(0, stripes.tiles() * kLanes, [=](Index stripe) {
      uint32_t state = start;
      const uint32_t* const own = in + stripes.slot(stripe / kLanes, 0, stripe % kLanes);
      Index step = 0;
      for (; step + kAhead <= stripes.steps; step += kAhead) {
        uint32_t ahead[kAhead];
#pragma unroll
        for (uint32_t k = 0; k < kAhead; ++k) ahead[k] = own[(step + k) * kLanes];
#pragma unroll
        for (uint32_t k = 0; k < kAhead; ++k)
          f(stripe / kLanes, step + k, stripe % kLanes, ahead[k], state);
      }
      for (; step < stripes.steps; ++step)
        f(stripe / kLanes, step, stripe % kLanes, own[step * kLanes], state);
    });
  }

  HARTLEY_STAGE static uint32_t tally(const uint16_t* symbols, Index count, Index bins) {
    each(0, bins, [](Index bin) { counts()[bin] = 0; });
    const auto add_one = [](uint32_t symbol) {
      atomicAdd(&counts()[symbol % kSymbols], 1);
      return symbol / kSymbols;
    };
    const Index whole = count / 8;
    const auto* const eights = reinterpret_cast<const uint4*>(symbols);
    uint32_t raw_bits =
        8 * whole + threadIdx.x < count ? add_one(symbols[8 * whole + threadIdx.x]) : 0;
    uint4 next = threadIdx.x < whole ? eights[threadIdx.x] : uint4();
    for (Index i = threadIdx.x; i < whole; i += blockDim.x) {
      const uint4 eight = next;
      if (i + blockDim.x < whole) next = eights[i + blockDim.x];
      for (const uint32_t two : {eight.x, eight.y, eight.z, eight.w})
        raw_bits += add_one(two & 0xFFFF) + add_one(two >> 16);
    }
    return reduce(
        blockDim.x, 0U, [=](Index) { return raw_bits; },
        [](uint32_t a, uint32_t b) { return a + b; });
  }

  // Lists the places of the values that are not 0. Each warp flags a run of them by ballots, and a
  // scan of the runs' counts gives it where to write.
  HARTLEY_STAGE static uint32_t select(const uint32_t* values, Index count, uint32_t* places) {
    uint32_t found = 0;
    for (Index first = 0; first < count; first += kLanes * blockDim.x) {
      __syncthreads();
      const Index run = first + warp() * kLanes * kLanes;
      uint32_t flags = 0;
      for (uint32_t row = 0; row < kLanes && run + row * kLanes < count; row += kAhead) {
        uint32_t ahead[kAhead];
#pragma unroll
        for (uint32_t k = 0; k < kAhead; ++k) {
          const Index i = run + (row + k) * kLanes + lane();
          ahead[k] = i < count ? values[i] : 0;
        }
#pragma unroll
        for (uint32_t k = 0; k < kAhead; ++k) {
          const uint32_t some = __ballot_sync(kWholeWarp, ahead[k] != 0);
          if (row + k == lane()) flags = some;
        }
      }
      const uint32_t through = along_warp<uint32_t>(__popc(flags));
      if (lane() == kLanes - 1) of_warp<uint32_t>(warp()) = through;
      __syncthreads();
      const uint32_t by_warp = along_warp(lane() < warps() ? of_warp<uint32_t>(lane()) : 0);
      uint32_t* to = places + found + __shfl_sync(kWholeWarp, by_warp, warp()) -
                     of_warp<uint32_t>(warp()) + through - __popc(flags);
      for (; flags != 0; flags &= flags - 1)
        *to++ = run + lane() * kLanes + __ffs(static_cast<int>(flags)) - 1;
      found += __shfl_sync(kWholeWarp, by_warp, kLanes - 1);
    }
    __syncthreads();
    return found;
  }

  HARTLEY_STAGE static void accumulate(uint32_t* values, Index count, Index lag) {
    each(0, lag, [=](Index column) {
      uint32_t total = 0;
      for (Index i = column; i < count; i += kAhead * lag) {
        uint32_t ahead[kAhead];
#pragma unroll
        for (uint32_t k = 0; k < kAhead; ++k)
          ahead[k] = i + k * lag < count ? values[i + k * lag] : 0;
#pragma unroll
        for (uint32_t k = 0; k < kAhead; ++k) {
          if (i + k * lag < count) values[i + k * lag] = total += ahead[k];
        }
      }
    });
  }

  HARTLEY_STAGE static void stripe(const uint32_t* from, Stripes stripes, uint32_t* to) {
    each_band(stripes, [=](Band band) {
      uint32_t values[kBandSteps];
      band.by_index(
          [&](uint32_t k, uint32_t&, bool has, Index i) { values[k] = has ? from[i] : 0; });
      band.by_index([&](uint32_t k, uint32_t& staged, bool, Index) { staged = values[k]; });
      band.by_slot([=](uint32_t, uint32_t& staged, bool has, Index slot) {
        if (has) to[slot] = staged;
      });
    });
  }
  HARTLEY_STAGE static void unstripe(const uint32_t* from, Stripes stripes, uint32_t* to) {
    each_band(stripes, [=](Band band) {
      uint32_t values[kBandSteps];
      band.by_slot(
          [&](uint32_t k, uint32_t&, bool has, Index slot) { values[k] = has ? from[slot] : 0; });
      band.by_slot([&](uint32_t k, uint32_t& staged, bool, Index) { staged = values[k]; });
      band.by_index([=](uint32_t, uint32_t& staged, bool has, Index i) {
        if (has) to[i] = staged;
      });
    });
  }

  // A bitonic network whose every comparison puts the lesser first, so the count may be any.
  HARTLEY_STAGE static void sort(uint64_t* keys, Index count) {
    for (uint32_t size = 2; size / 2 < count; size *= 2) {
      for (uint32_t distance = size / 2; distance > 0; distance /= 2) {
        each(0, round_up(count, size) / 2, [=](Index pair) {
          const Index i = pair + (pair & (0 - distance));
          const Index other = i ^ (2 * distance == size ? size - 1 : distance);
          if (other >= count) return;
          const uint64_t a = keys[i];
          const uint64_t b = keys[other];
          if (a <= b) return;
          keys[i] = b;
          keys[other] = a;
        });
      }
    }
  }

  // In whole words, since `to` may lie across the bus.
  HARTLEY_STAGE static void copy(const uint8_t* __restrict__ from, Index bytes,
                                 uint8_t* __restrict__ to) {
    const Index head = least<Index>(bytes, (0 - reinterpret_cast<uintptr_t>(to)) % 4);
    const Index words = (bytes - head) / 4;
    map(
        words, [=](Index i) { return load<uint32_t>(from + head + 4 * i); },
        [=](Index i, uint32_t word) { return reinterpret_cast<uint32_t*>(to + head)[i] = word; });
    if (const Index i = threadIdx.x < head ? threadIdx.x : threadIdx.x + 4 * words; i < bytes)
      to[i] = from[i];
    __syncthreads();
  }

  HARTLEY_INLINE static uint32_t claim(uint32_t& slot, uint32_t owner) {
    const uint32_t known = *static_cast<volatile uint32_t*>(&slot);
    return known != 0 ? known : atomicCAS(&slot, 0, owner);
  }
  HARTLEY_INLINE static uint32_t set_bit(uint32_t& word, uint32_t bit) {
    return atomicOr(&word, 1U << bit) >> bit & 1;
  }

  HARTLEY_INLINE static void encode_rans(const RansEncoding& job) {
    each(0, job.stripes.tiles() * kLanes, [&](Index stripe) { encode_tile(job, stripe / kLanes); });
  }
  HARTLEY_INLINE static bool decode_rans(const RansDecoding& job) {
    bool sound = true;
    each(0, job.stripes.tiles() * kLanes, [&](Index stripe) {
      sound &= job.tokens.rate > 0 ? decode_tile<true>(job, stripe / kLanes)
                                   : decode_tile<false>(job, stripe / kLanes);
    });
    return __syncthreads_and(sound) != 0;
  }

  HARTLEY_INLINE static void note(Stage, uint32_t) {}
  HARTLEY_INLINE static void note_plane(uint32_t) {}

 private:
  // Loads that a thread starts before it waits for the first.
  static constexpr uint32_t kAhead = 8;
  static constexpr uint32_t kBandSteps = 8;
  static constexpr uint32_t kPitch = kBandSteps + 1;  // Odd, to spread a step over the banks.

  // The warps' bands follow it.
  struct Shared {
    uint64_t of_warp[kLanes];
    uint32_t counts[kSymbols];
  };

  // A few steps of a tile, which a warp turns through shared memory.
  struct Band {
    Stripes stripes;
    uint32_t tile;
    uint32_t first_step;
    uint32_t* staged;

    // Both call f(k, staged, whether there is such a value, its place) for this thread's share.
    template <typename F>
    HARTLEY_INLINE void by_index(F f) const {
      const uint32_t step = first_step + lane() % kBandSteps;
#pragma unroll
      for (uint32_t k = 0; k < kBandSteps; ++k) {
        const uint32_t stripe = (k * kLanes + lane()) / kBandSteps;
        const Index i = (tile * kLanes + stripe) * stripes.steps + step;
        f(k, staged[stripe * kPitch + lane() % kBandSteps],
          step < stripes.steps && i < stripes.values, i);
      }
      __syncwarp();
    }
    template <typename F>
    HARTLEY_INLINE void by_slot(F f) const {
#pragma unroll
      for (uint32_t k = 0; k < kBandSteps; ++k) {
        f(k, staged[lane() * kPitch + k], first_step + k < stripes.steps,
          stripes.slot(tile, first_step + k, lane()));
      }
      __syncwarp();
    }
  };

  HARTLEY_INLINE static Shared& shared() {
    extern __shared__ uint64_t memory[];
    return *reinterpret_cast<Shared*>(memory);
  }
  HARTLEY_INLINE static uint32_t warp() { return threadIdx.x / kLanes; }
  HARTLEY_INLINE static uint32_t warps() { return blockDim.x / kLanes; }
  template <typename T>
  HARTLEY_INLINE static T& of_warp(uint32_t index) {
    return reinterpret_cast<T*>(shared().of_warp)[index];
  }

  template <typename T, typename Combine>
  HARTLEY_INLINE static T across_warp(T value, Combine combine) {
#pragma unroll
    for (uint32_t distance = kLanes / 2; distance > 0; distance /= 2)
      value = combine(value, __shfl_xor_sync(kWholeWarp, value, distance));
    return value;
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

  template <typename F>
  HARTLEY_INLINE static void each_band(Stripes stripes, F f) {
    const uint32_t bands = ceil_div(stripes.steps, kBandSteps);
    uint32_t* const staged = reinterpret_cast<uint32_t*>(&shared() + 1) + warp() * kLanes * kPitch;
    each(0, stripes.tiles() * bands * kLanes, [=](Index i) {
      f(Band{stripes, i / kLanes / bands, i / kLanes % bands * kBandSteps, staged});
    });
  }
};

}  // namespace hartley::codec::inline HARTLEY_DEVICE
