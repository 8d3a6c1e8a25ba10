// In CUB 3.0.1 the merge sort lets a kernel start before the one that it depends on has ended, and
// then reads its output too soon (NVIDIA/cccl#5297). That faults when several streams are busy, so
// here its kernels are launched in the plain way.
#include <cub/version.cuh>
#if CUB_VERSION < 300100 && __has_include(<cuda/std/__cccl/cuda_capabilities.h>)
#include <cuda/std/__cccl/cuda_capabilities.h>
#undef _CCCL_HAS_PDL
#define _CCCL_HAS_PDL 0
#endif

#include <cub/block/block_merge_sort.cuh>
#include <cub/device/device_merge_sort.cuh>

#include "kernels/gpu/collective.cuh"
#include "kernels/sort/key.h"
#include "kernels/sort/sort_gpu.h"

namespace hartley::gpu {
namespace {

// Odd, so that the threads' runs start in different banks of shared memory.
constexpr uint32_t kItems = 9;

struct Less {
  template <typename T>
  __device__ bool operator()(const T& a, const T& b) const {
    return a < b;
  }
};

// A block sorts a window in shared memory. Place is cub::NullType if places are not wanted.
template <uint32_t kThreads, typename Place>
__global__ void __launch_bounds__(kThreads) block_kernel(WindowsToSort windows) {
  constexpr bool kHasPlaces = std::is_same_v<Place, uint32_t>;
  using Sort = cub::BlockMergeSort<uint64_t, kThreads, kItems, Place>;
  __shared__ typename Sort::TempStorage storage;
  const size_t start = size_t{blockIdx.x} * windows.length;
  const uint32_t first = threadIdx.x * kItems;
  uint64_t keys[kItems];
  Place places[kItems];
#pragma unroll
  for (uint32_t k = 0; k < kItems; ++k) {
    keys[k] =
        first + k < windows.length ? sort_key(windows.values[start + first + k]) : ~uint64_t{0};
    if constexpr (kHasPlaces) places[k] = first + k;
  }
  // It is stable, so the filling stays behind the window's own NaNs.
  Sort(storage).StableSort(keys, places, Less());
#pragma unroll
  for (uint32_t k = 0; k < kItems; ++k) {
    if (first + k >= windows.length) break;
    windows.sorted[start + first + k] = value_of_key(keys[k]);
    if constexpr (kHasPlaces) windows.places[start + first + k] = places[k];
  }
}

template <uint32_t kThreads>
bool sort_in_blocks(const WindowsToSort& windows, Workspace& workspace) {
  if (windows.length > kThreads * kItems) return false;
  workspace.launch(windows.places != nullptr ? block_kernel<kThreads, uint32_t>
                                             : block_kernel<kThreads, cub::NullType>,
                   {windows.count, kThreads}, windows);
  return true;
}

}  // namespace

void sort_windows(const WindowsToSort& windows, Workspace& workspace) {
  if (!sort_in_blocks<32>(windows, workspace) && !sort_in_blocks<128>(windows, workspace) &&
      !sort_in_blocks<512>(windows, workspace)) {
    radix_sort_windows(windows, workspace);
  }
}

void merge_sort(int32_t* keys, uint32_t count, Workspace& workspace) {
  if (count < 2) return;
  workspace.run_cub([&](void* memory, size_t& bytes) {
    return cub::DeviceMergeSort::SortKeys(memory, bytes, keys, count, Less(), workspace.stream());
  });
}

}  // namespace hartley::gpu
