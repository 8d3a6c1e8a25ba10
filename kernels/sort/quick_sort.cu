// Quicksort, a level at a time. Blocks share out each stretch in tiles, and move its keys to either
// end of its place in the other of two buffers. Keys that equal the pivot are written afterwards,
// between those. A stretch that fits a block is a leaf, and is sorted in shared memory.
#include <cub/block/block_merge_sort.cuh>

#include "kernels/core/sample.h"
#include "kernels/gpu/collective.cuh"
#include "kernels/sort/sort_gpu.h"

namespace hartley::gpu {
namespace {

struct Tuning {
  static constexpr uint32_t kThreads = 256;
  static constexpr uint32_t kTileItems = 8;
  static constexpr uint32_t kTile = kThreads * kTileItems;
  static constexpr uint32_t kLeafItems = 17;
  static constexpr uint32_t kLeaf = kThreads * kLeafItems;
  // Levels beyond those of perfect pivots, before the host asks whether more are needed.
  static constexpr uint32_t kSpareLevels = 3;
};

struct Stretch {
  uint32_t begin;
  uint32_t end;
  int32_t pivot;
  uint32_t less;     // Keys that have been moved to the front,
  uint32_t greater;  // and to the back.
};
struct Tile {
  uint32_t stretch;
  uint32_t begin;
};
struct Leaf {
  const int32_t* from;
  uint32_t begin;
  uint32_t end;
};

struct Level {
  struct Sizes {
    uint32_t stretches;
    uint32_t tiles;
  };
  int32_t* keys;
  Stretch* stretches;
  Tile* tiles;
  Sizes* sizes;
};
struct Leaves {
  Leaf* all;
  uint32_t* count;
};

// The median of a key from each 32nd of the stretch. The block's first warp calls it.
__device__ int32_t choose_pivot(const int32_t* keys, uint32_t count, uint32_t salt) {
  const uint32_t pitch = count / kWarp;
  const int32_t own = keys[lane() * pitch + ((lane() + salt) * 0x9E3779B1 >> 8) % pitch];
  uint32_t rank = 0;
  for (uint32_t other = 0; other < kWarp; ++other) {
    const int32_t key = __shfl_sync(kWholeWarp, own, other);
    rank += key < own || (key == own && other < lane()) ? 1 : 0;
  }
  return __shfl_sync(kWholeWarp, own, __ffs(__ballot_sync(kWholeWarp, rank == kWarp / 2)) - 1);
}

// Makes a stretch or a leaf of the level's keys [begin, end). One warp calls it.
__device__ void enlist(Level level, Leaves leaves, uint32_t begin, uint32_t end, uint32_t salt) {
  if (end - begin <= Tuning::kLeaf) {
    if (lane() == 0 && end > begin)
      leaves.all[atomicAdd(leaves.count, 1)] = {level.keys, begin, end};
    return;
  }
  const int32_t pivot = choose_pivot(level.keys + begin, end - begin, salt + begin);
  const uint32_t tiles = ceil_div(end - begin, Tuning::kTile);
  uint32_t stretch = 0;
  uint32_t first_tile = 0;
  if (lane() == 0) {
    level.stretches[stretch = atomicAdd(&level.sizes->stretches, 1)] = {begin, end, pivot};
    first_tile = atomicAdd(&level.sizes->tiles, tiles);
  }
  stretch = __shfl_sync(kWholeWarp, stretch, 0);
  first_tile = __shfl_sync(kWholeWarp, first_tile, 0);
  for (uint32_t t = lane(); t < tiles; t += kWarp)
    level.tiles[first_tile + t] = {stretch, begin + t * Tuning::kTile};
}

__global__ void start_kernel(Level level, Leaves leaves, uint32_t count) {
  enlist(level, leaves, 0, count, 0);
}

__global__ void __launch_bounds__(Tuning::kThreads) split_kernel(Level level, Level next) {
  __shared__ uint32_t less, greater;
  if (grid_thread() == 0) *next.sizes = {};
  if (blockIdx.x >= level.sizes->tiles) return;
  const Tile tile = level.tiles[blockIdx.x];
  Stretch& stretch = level.stretches[tile.stretch];
  const int32_t pivot = stretch.pivot;
  if (threadIdx.x == 0) less = greater = 0;
  __syncthreads();

  int32_t keys[Tuning::kTileItems];
  uint32_t places[Tuning::kTileItems];  // Among the tile's keys on the same side.
#pragma unroll
  for (uint32_t k = 0; k < Tuning::kTileItems; ++k) {
    const uint32_t i = tile.begin + k * Tuning::kThreads + threadIdx.x;
    keys[k] = i < stretch.end ? level.keys[i] : pivot;
  }
#pragma unroll
  for (uint32_t k = 0; k < Tuning::kTileItems; ++k) {
    const uint32_t below = __ballot_sync(kWholeWarp, keys[k] < pivot);
    const uint32_t above = __ballot_sync(kWholeWarp, keys[k] > pivot);
    uint32_t first = 0;
    if (lane() < 2)
      first = atomicAdd(lane() == 0 ? &less : &greater, __popc(lane() == 0 ? below : above));
    places[k] = __shfl_sync(kWholeWarp, first, keys[k] < pivot ? 0 : 1) +
                rank_in(keys[k] < pivot ? below : above);
  }
  __syncthreads();
  if (threadIdx.x == 0) less = stretch.begin + atomicAdd(&stretch.less, less);
  if (threadIdx.x == kWarp) greater = stretch.end - 1 - atomicAdd(&stretch.greater, greater);
  __syncthreads();
#pragma unroll
  for (uint32_t k = 0; k < Tuning::kTileItems; ++k) {
    if (keys[k] != pivot)
      next.keys[keys[k] < pivot ? less + places[k] : greater - places[k]] = keys[k];
  }
}

__global__ void __launch_bounds__(Tuning::kThreads)
    branch_kernel(Level level, Level next, Leaves leaves, int32_t* sorted, uint32_t salt) {
  if (blockIdx.x >= level.sizes->stretches) return;
  const Stretch own = level.stretches[blockIdx.x];
  const uint32_t first_equal = own.begin + own.less;
  const uint32_t first_greater = own.end - own.greater;
  if (threadIdx.x / kWarp == 0) enlist(next, leaves, own.begin, first_equal, salt);
  if (threadIdx.x / kWarp == 1) enlist(next, leaves, first_greater, own.end, salt);
  for (uint32_t i = first_equal + threadIdx.x; i < first_greater; i += blockDim.x)
    sorted[i] = own.pivot;
}

__global__ void __launch_bounds__(Tuning::kThreads)
    leaf_kernel(const Leaf* leaves, int32_t* sorted) {
  using Sort = cub::BlockMergeSort<int32_t, Tuning::kThreads, Tuning::kLeafItems>;
  __shared__ Sort::TempStorage storage;
  const Leaf leaf = leaves[blockIdx.x];
  const uint32_t first = leaf.begin + threadIdx.x * Tuning::kLeafItems;
  int32_t keys[Tuning::kLeafItems];
#pragma unroll
  for (uint32_t k = 0; k < Tuning::kLeafItems; ++k)
    keys[k] = first + k < leaf.end ? leaf.from[first + k] : INT32_MAX;
  Sort(storage).Sort(keys, [](int32_t a, int32_t b) { return a < b; });
#pragma unroll
  for (uint32_t k = 0; k < Tuning::kLeafItems; ++k) {
    if (first + k < leaf.end) sorted[first + k] = keys[k];
  }
}

}  // namespace

void quick_sort(int32_t* keys, uint32_t count, Workspace& workspace) {
  if (count < 2) return;
  const Workspace::Loan loan(workspace);
  const uint32_t most_stretches = count / Tuning::kLeaf + 1;
  const uint32_t most_tiles = count / Tuning::kTile + most_stretches;
  const auto make_level = [&](int32_t* own) {
    return Level{own, workspace.device<Stretch>(most_stretches), workspace.device<Tile>(most_tiles),
                 workspace.zeroed<Level::Sizes>(1)};
  };
  Level level = make_level(keys);
  Level next = make_level(workspace.device<int32_t>(count));
  const uint32_t levels = std::bit_width(most_stretches) + Tuning::kSpareLevels;
  const Leaves leaves{workspace.device<Leaf>(2 * levels * most_stretches + 1),
                      workspace.zeroed<uint32_t>(1)};
  workspace.launch(start_kernel, {1, kWarp}, level, leaves, count);
  for (uint32_t salt = 0, left = 1; left > 0;) {
    for (uint32_t i = 0; i < levels; ++i, std::swap(level, next)) {
      workspace.launch(split_kernel, {most_tiles, Tuning::kThreads}, level, next);
      workspace.launch(branch_kernel, {most_stretches, Tuning::kThreads}, level, next, leaves, keys,
                       salt += kWarp);
    }
    const Level::Sizes* const sizes = workspace.download(level.sizes, 1);
    const uint32_t leaf_count = workspace.fetch(leaves.count);
    if (leaf_count > 0)
      workspace.launch(leaf_kernel, {leaf_count, Tuning::kThreads}, leaves.all, keys);
    left = sizes->stretches;
    if (left > 0) workspace.clear(leaves.count, sizeof *leaves.count);
  }
}

}  // namespace hartley::gpu
