// The GPU's team for a window's arithmetic, which preparation.h describes: a block of whole warps.
#pragma once

#include <algorithm>

#include "kernels/gpu/collective.cuh"
#include "kernels/measures/window_gpu.h"

namespace hartley::gpu {

struct WindowTeam {
  static constexpr uint32_t kMostThreads = 512;

  static uint32_t threads_for(uint32_t values) {
    constexpr uint32_t kValuesPerThread = 8;
    return std::clamp(std::bit_ceil(values / kValuesPerThread), kWarp, kMostThreads);
  }
  // A block for each window.
  static Grid grid_for(const Round& round) { return {round.count, threads_for(round.length)}; }

  template <typename F>
  __device__ static void each(uint32_t count, F f) {
    __syncthreads();
#pragma unroll 4
    for (uint32_t i = threadIdx.x; i < count; i += blockDim.x) f(i);
    __syncthreads();
  }
  template <typename F>
  __device__ static void shrink(uint32_t count, F f, double* to) {
    for (uint32_t i = threadIdx.x; i - threadIdx.x < count; i += blockDim.x) {
      const double value = i < count ? f(i) : 0;
      __syncthreads();
      if (i < count) to[i] = value;
    }
    __syncthreads();
  }
  template <typename F>
  __device__ static double ordered_sum(uint32_t count, F f) {
    static_assert(kOrderedSums == kWarp);
    double own = 0;
    if (threadIdx.x < kWarp) {
#pragma unroll 16
      for (uint32_t i = threadIdx.x; i < count; i += kWarp) own += f(i);
    }
    return block_sum(own);
  }
  template <typename F>
  __device__ static double sum(uint32_t count, F f) {
    return reduce(count, 0, f, [](double a, double b) { return a + b; });
  }
  template <typename F>
  __device__ static double least(uint32_t count, F f) {
    return reduce(count, kInfinity, f, [](double a, double b) { return fmin(a, b); });
  }
  template <typename F>
  __device__ static double greatest(uint32_t count, F f) {
    return reduce(count, -kInfinity, f, [](double a, double b) { return fmax(a, b); });
  }

 private:
  template <typename F, typename Combine>
  __device__ static double reduce(uint32_t count, double own, F f, Combine combine) {
#pragma unroll 4
    for (uint32_t i = threadIdx.x; i < count; i += blockDim.x) own = combine(own, f(i));
    return block_reduce(own, combine);
  }
};

}  // namespace hartley::gpu
