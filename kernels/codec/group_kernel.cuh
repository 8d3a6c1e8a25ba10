// The kernel in which a block takes one group after another. A Direction has place(), threads(),
// needs_as_much() and code() for its kind of group.
#pragma once

#include <algorithm>

#include "kernels/codec/group_gpu.h"
#include "kernels/codec/loops.cuh"
#include "kernels/codec/lossy_coder.h"
#include "kernels/codec/rans.cuh"

namespace hartley::gpu {

using codec::BlockTeam;
using codec::Copy;
using codec::Index;
using codec::Placer;
using codec::Space;

struct GroupTuning {
  static constexpr uint32_t kMostThreads = 512;
  static constexpr uint32_t kResidentThreads =
      1024;  // On a processor, which leaves each 64 registers.
  // If the GPU would be nearly idle, a block has up to a thread for this many values.
  static constexpr uint32_t kLeastValuesPerThread = 16;
  static constexpr uint32_t kIdleShare = 4;
  static constexpr uint32_t kStaticSharedBytes = 1024;
  // Their samples are long, and are taken many times.
  static constexpr uint32_t kThreadsForDefault = 128;
  static constexpr uint32_t kThreadsForMax = 256;
};

// One for each stripe that `fast` would make.
inline uint32_t threads_for(const GroupShape& shape) {
  return codec::choose_stripes(shape.values(), Effort::kFast).count();
}
inline bool are_alike(const GroupShape& a, const GroupShape& b) {
  return a.rows == b.rows && a.channels == b.channels && a.type == b.type;
}
__device__ inline bool is_aligned(const void* values) {
  return reinterpret_cast<uintptr_t>(values) % codec::kPlaneAlignment == 0;
}

struct GroupMemory {
  uint8_t* far;
  size_t each;          // For a block.
  uint32_t warp_bytes;  // Of shared memory, for all the warps' trays and rings.
  uint32_t* taken;      // How many groups were taken after each block's first.
};

template <typename Direction, typename Group, typename Outcome>
__global__ void __launch_bounds__(GroupTuning::kMostThreads,
                                  GroupTuning::kResidentThreads / GroupTuning::kMostThreads)
    group_kernel(const Group* groups, uint32_t count, GroupMemory memory, Outcome* outcomes) {
  // Every thread reads these, so they are kept once.
  __shared__ Space space;
  __shared__ uint64_t stored[sizeof(Group) / sizeof(uint64_t)];
  auto& group = reinterpret_cast<Group&>(stored);
  const Placer start{reinterpret_cast<uintptr_t>(BlockTeam::memory() + memory.warp_bytes),
                     reinterpret_cast<uintptr_t>(memory.far + blockIdx.x * memory.each)};
  for (uint32_t next = blockIdx.x; next < count;) {
    BlockTeam::once([&] { return Direction::place(space, start, group = groups[next]).far; });
    Direction::code(space, group, outcomes[next]);
    next = BlockTeam::once(
        [&] { return gridDim.x < count ? gridDim.x + atomicAdd(memory.taken, 1) : count; });
  }
}

template <typename Direction, typename Group, typename Outcome>
void launch_groups(std::span<const Group> groups, const Group* uploaded, Outcome* outcomes,
                   uint32_t bytes_per_warp, Workspace& workspace) {
  if (groups.empty()) return;
  uint32_t most_values = 0;
  uint32_t least_threads = kWarp;
  Placer most;
  for (const Group* last = nullptr; const Group& group : groups) {
    if (last != nullptr && Direction::needs_as_much(*last, group)) continue;
    Space space;
    const Placer own = Direction::place(space, {}, *(last = &group));
    most = {std::max(most.near, own.near), std::max(most.far, own.far)};
    most_values = std::max(most_values, group.shape.values());
    least_threads = std::max(least_threads, Direction::threads(group));
  }
  const uint32_t shared_bytes = workspace.most_shared_bytes() - GroupTuning::kStaticSharedBytes;
  check(cudaFuncSetAttribute(group_kernel<Direction, Group, Outcome>,
                             cudaFuncAttributeMaxDynamicSharedMemorySize,
                             static_cast<int>(shared_bytes)),
        "start the codec");
  const Workspace::Loan loan(workspace);
  uint32_t* const taken = workspace.device<uint32_t>(1);
  const uint32_t resident = workspace.processors() * GroupTuning::kResidentThreads;
  size_t blocks = std::clamp<size_t>(workspace.device_bytes_left() / most.far, 1, groups.size());
  const uint32_t wanted =
      std::max(least_threads, std::min<uint32_t>(most_values / GroupTuning::kLeastValuesPerThread,
                                                 resident / GroupTuning::kIdleShare / blocks));
  const uint32_t threads =
      std::clamp(round_up(wanted, kWarp), kWarp,
                 std::min<uint32_t>(GroupTuning::kMostThreads,
                                    (shared_bytes - most.near) / bytes_per_warp * kWarp));
  blocks = std::min<size_t>(blocks, resident / threads);
  if (blocks < groups.size()) workspace.clear(taken, sizeof *taken);
  const GroupMemory memory{workspace.device<uint8_t>(blocks * most.far), most.far,
                           threads / kWarp * bytes_per_warp, taken};
  group_kernel<Direction><<<blocks, threads, memory.warp_bytes + most.near, workspace.stream()>>>(
      uploaded, groups.size(), memory, outcomes);
  check(cudaGetLastError(), "start the codec");
}

}  // namespace hartley::gpu
