#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_scan.cuh>

#include "kernels/gpu/collective.cuh"
#include "kernels/sort/suffixes_gpu.h"

namespace hartley::gpu {
namespace {

struct Greater {
  __device__ uint32_t operator()(uint32_t a, uint32_t b) const { return max(a, b); }
};

// A suffix's rank is where its group starts.
__global__ void rank_kernel(Texts texts, uint32_t* ranks, uint32_t* has_ties) {
  const uint32_t i = grid_thread();
  const bool exists = i < texts.size();
  if (exists) ranks[texts.order[i]] = texts.group_starts[i];
  if (__syncthreads_or(exists && texts.group_starts[i] != i) != 0 && threadIdx.x == 0)
    *has_ties = 1;
}

// Below the rank of the first `reach` symbols goes that of the next, within its text and from 1.
__global__ void key_kernel(Texts texts, const uint32_t* ranks, uint32_t reach, uint32_t low_bits,
                           uint64_t* keys, uint32_t* places) {
  const uint32_t i = grid_thread();
  if (i >= texts.size()) return;
  const uint32_t next =
      i + reach < texts.end_of(i) ? ranks[i + reach] - (i - i % texts.length) + 1 : 0;
  keys[i] = uint64_t{ranks[i]} << low_bits | next;
  places[i] = i;
}

__global__ void group_kernel(Texts texts, const uint64_t* sorted) {
  if (const uint32_t i = grid_thread(); i < texts.size())
    texts.group_starts[i] = i > 0 && sorted[i] != sorted[i - 1] ? i : 0;
}

}  // namespace

SortedSuffixes sort_suffixes(const Texts& texts, Workspace& workspace) {
  const uint32_t size = texts.size();
  const Grid each = Grid::over(size);
  const int low_bits = std::bit_width(texts.length);
  const int key_bits = low_bits + std::bit_width(size - 1);
  auto* const has_ties = workspace.zeroed<uint32_t>(SortedSuffixes::kMostLevels);
  auto* const keys = workspace.device<uint64_t>(size);
  auto* const sorted = workspace.device<uint64_t>(size);
  for (SortedSuffixes suffixes{};;) {
    const uint32_t level = suffixes.levels++;
    auto* const ranks = workspace.device<uint32_t>(size);
    suffixes.ranks[level] = ranks;
    workspace.run_cub([&](void* memory, size_t& bytes) {
      return cub::DeviceScan::InclusiveScan(memory, bytes, texts.group_starts, texts.group_starts,
                                            Greater(), size, workspace.stream());
    });
    workspace.launch(rank_kernel, each, texts, ranks, has_ties + level);
    if (workspace.fetch(has_ties + level) == 0) return suffixes;

    uint32_t* const places = texts.group_starts;
    workspace.launch(key_kernel, each, texts, ranks, 1U << level, low_bits, keys, places);
    workspace.run_cub([&](void* memory, size_t& bytes) {
      return cub::DeviceRadixSort::SortPairs(memory, bytes, keys, sorted, places, texts.order, size,
                                             0, key_bits, workspace.stream());
    });
    workspace.launch(group_kernel, each, texts, sorted);
  }
}

}  // namespace hartley::gpu
