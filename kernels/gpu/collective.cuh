// Operations that a warp or a block does together.
#pragma once

#include <cstdint>

namespace hartley::gpu {

constexpr uint32_t kWarp = 32;
constexpr uint32_t kWholeWarp = 0xFFFFFFFF;

__device__ inline uint32_t lane() { return threadIdx.x % kWarp; }

__device__ inline uint32_t grid_thread() { return blockIdx.x * blockDim.x + threadIdx.x; }

// What the launch asked for, aligned to 16 bytes.
template <typename T>
__device__ __forceinline__ T* dynamic_shared() {
  extern __shared__ __align__(16) uint8_t launched[];
  return reinterpret_cast<T*>(launched);
}

// The last i below `count` whose start(i) is at most `place`. The starts rise from 0.
template <typename Start>
__device__ uint32_t last_at_most(uint32_t count, uint32_t place, Start start) {
  uint32_t first = 0;
  for (uint32_t end = count; end - first > 1;) {
    const uint32_t middle = (first + end) / 2;
    (start(middle) <= place ? first : end) = middle;
  }
  return first;
}

// How many of `lanes` come before this one.
__device__ inline uint32_t rank_in(uint32_t lanes) {
  uint32_t before;
  asm("mov.u32 %0, %%lanemask_lt;" : "=r"(before));
  return __popc(lanes & before);
}

// These tell the compiler where a pointer leads, so that it can use the faster instructions.
template <typename T>
__device__ __forceinline__ T* in_shared(T* pointer) {
  __builtin_assume(__isShared(pointer));
  return pointer;
}
template <typename T>
__device__ __forceinline__ T* in_global(T* pointer) {
  __builtin_assume(__isGlobal(pointer));
  return pointer;
}

// A hint, which is harmless at any address.
__device__ __forceinline__ void prefetch(const void* address) {
  asm volatile("prefetch.L2 [%0];" ::"l"(address));
}

// For the innermost loops, where the compiler would work a shared address out again at each use, or
// put a branch around a load.
class SharedTable {
 public:
  __device__ __forceinline__ explicit SharedTable(const void* start)
      : address_(static_cast<uint32_t>(__cvta_generic_to_shared(start))) {
    asm volatile("" : "+r"(address_));
  }

  // Offsets are in bytes.
  template <typename T>
  __device__ __forceinline__ auto get(uint32_t offset) const {
    const uint32_t at = address_ + offset;
    uint4 v;
    if (sizeof(T) == 1) asm volatile("ld.shared.u8 %0, [%1];" : "=r"(v.x) : "r"(at));
    if (sizeof(T) == 2) asm volatile("ld.shared.u16 %0, [%1];" : "=r"(v.x) : "r"(at));
    if (sizeof(T) == 4) asm volatile("ld.shared.u32 %0, [%1];" : "=r"(v.x) : "r"(at));
    if (sizeof(T) == 8)
      asm volatile("ld.shared.v2.u32 {%0, %1}, [%2];" : "=r"(v.x), "=r"(v.y) : "r"(at));
    if (sizeof(T) == 16)
      asm volatile("ld.shared.v4.u32 {%0, %1, %2, %3}, [%4];"
                   : "=r"(v.x), "=r"(v.y), "=r"(v.z), "=r"(v.w)
                   : "r"(at));
    if constexpr (sizeof(T) == 16) {
      return v;
    } else if constexpr (sizeof(T) == 8) {
      return uint2{v.x, v.y};
    } else {
      return v.x;
    }
  }
  __device__ __forceinline__ void put(uint32_t offset, uint32_t word) const {
    asm volatile("st.shared.u32 [%0], %1;" ::"r"(address_ + offset), "r"(word) : "memory");
  }
  __device__ __forceinline__ void put(uint32_t offset, uint2 words) const {
    asm volatile("st.shared.v2.u32 [%0], {%1, %2};" ::"r"(address_ + offset), "r"(words.x),
                 "r"(words.y)
                 : "memory");
  }
  __device__ __forceinline__ void put(uint32_t offset, uint4 words) const {
    asm volatile("st.shared.v4.u32 [%0], {%1, %2, %3, %4};" ::"r"(address_ + offset), "r"(words.x),
                 "r"(words.y), "r"(words.z), "r"(words.w)
                 : "memory");
  }

 private:
  uint32_t address_;
};

// Gives every lane the result.
template <typename T, typename Combine>
__device__ __forceinline__ T warp_reduce(T value, Combine combine) {
#pragma unroll
  for (uint32_t distance = kWarp / 2; distance > 0; distance /= 2)
    value = combine(value, __shfl_xor_sync(kWholeWarp, value, distance));
  return value;
}

__device__ __forceinline__ uint32_t warp_sum(uint32_t value) {
#if __CUDA_ARCH__ >= 800
  return __reduce_add_sync(kWholeWarp, value);
#else
  return warp_reduce(value, [](uint32_t a, uint32_t b) { return a + b; });
#endif
}

// Gives every thread the result, and is a barrier. CUB's needs the block's size at compile time;
// this takes any whole number of warps, since small windows get small blocks.
template <typename T, typename Combine>
__device__ T block_reduce(T value, Combine combine) {
  __shared__ T of_warp[kWarp];
  value = warp_reduce(value, combine);
  __syncthreads();
  if (lane() == 0) of_warp[threadIdx.x / kWarp] = value;
  __syncthreads();
  value = of_warp[0];
  for (uint32_t warp = 1; warp < blockDim.x / kWarp; ++warp) value = combine(value, of_warp[warp]);
  return value;
}

template <typename T>
__device__ T block_sum(T value) {
  return block_reduce(value, [](T a, T b) { return a + b; });
}

}  // namespace hartley::gpu
