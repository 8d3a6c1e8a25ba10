#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_segmented_radix_sort.cuh>

#include "kernels/gpu/collective.cuh"
#include "kernels/sort/key.h"
#include "kernels/sort/sort_gpu.h"

namespace hartley::gpu {
namespace {

constexpr int kKeyBits = 64;
// The segmented sort gives a window one block, so fewer than this each take the whole GPU in turn.
constexpr uint32_t kFewestSegments = 16;

struct Entries {
  uint64_t* keys;
  uint32_t* places;
};

__global__ void enter_kernel(WindowsToSort windows, Entries entries, uint32_t* starts) {
  const uint32_t i = grid_thread();
  if (i <= windows.count) starts[i] = i * windows.length;
  if (i >= windows.length * windows.count) return;
  entries.keys[i] = sort_key(windows.values[i]);
  entries.places[i] = i % windows.length;
}

__global__ void leave_kernel(const uint64_t* keys, uint32_t count, double* sorted) {
  if (const uint32_t i = grid_thread(); i < count) sorted[i] = value_of_key(keys[i]);
}

}  // namespace

void radix_sort_windows(const WindowsToSort& windows, Workspace& workspace) {
  const Workspace::Loan loan(workspace);
  const uint32_t all = windows.length * windows.count;
  const Entries in{workspace.device<uint64_t>(all), workspace.device<uint32_t>(all)};
  const Entries out{workspace.device<uint64_t>(all),
                    windows.places != nullptr ? windows.places : workspace.device<uint32_t>(all)};
  auto* const starts = workspace.device<uint32_t>(windows.count + 1);
  workspace.launch(enter_kernel, Grid::over(all + 1), windows, in, starts);
  if (windows.count >= kFewestSegments) {
    workspace.run_cub([&](void* memory, size_t& bytes) {
      return cub::DeviceSegmentedRadixSort::SortPairs(memory, bytes, in.keys, out.keys, in.places,
                                                      out.places, all, windows.count, starts,
                                                      starts + 1, 0, kKeyBits, workspace.stream());
    });
  } else {
    for (uint32_t first = 0; first < all; first += windows.length) {
      workspace.run_cub([&](void* memory, size_t& bytes) {
        return cub::DeviceRadixSort::SortPairs(memory, bytes, in.keys + first, out.keys + first,
                                               in.places + first, out.places + first,
                                               windows.length, 0, kKeyBits, workspace.stream());
      });
    }
  }
  workspace.launch(leave_kernel, Grid::over(all), out.keys, all, windows.sorted);
}

}  // namespace hartley::gpu
