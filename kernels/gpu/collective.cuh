// Operations that a warp or a block does together.
#pragma once

#include <cstdint>
#include <cub/warp/warp_scan.cuh>

namespace hartley::gpu {

constexpr uint32_t kWarp = 32;
constexpr uint32_t kWholeWarp = 0xFFFFFFFF;

__device__ inline uint32_t lane() { return threadIdx.x % kWarp; }

// How many of `lanes` come before this one.
__device__ inline uint32_t rank_in(uint32_t lanes) { return __popc(lanes & ((1U << lane()) - 1)); }

// For a block of one warp.
template <typename T>
__device__ T warp_exclusive_sum(T value) {
  __shared__ typename cub::WarpScan<T>::TempStorage storage;
  T before;
  cub::WarpScan<T>(storage).ExclusiveSum(value, before);
  return before;
}

// Gives every thread the result, and is a barrier. CUB's needs the block's size at compile time;
// this takes any whole number of warps, since small windows get small blocks.
template <typename T, typename Combine>
__device__ T block_reduce(T value, Combine combine) {
  __shared__ T of_warp[kWarp];
  for (uint32_t distance = kWarp / 2; distance > 0; distance /= 2) {
    value = combine(value, __shfl_xor_sync(kWholeWarp, value, distance));
  }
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
