#include <algorithm>

#include "kernels/codec/group_gpu.h"
#include "kernels/codec/loops.cuh"
#include "kernels/codec/lossy_coder.h"
#include "kernels/codec/rans.cuh"

namespace hartley::gpu {
namespace {

using codec::BlockTeam;
using codec::Copy;
using codec::Index;
using codec::Placer;
using codec::Space;

struct Tuning {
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

HARTLEY_HD Placer place(Space& space, Placer at, const GroupToEncode& group) {
  return space.place_for_encoding(at, group.shape, group.recipe);
}
HARTLEY_HD Placer place(Space& space, Placer at, const GroupToDecode& group) {
  return space.place_for_decoding(at, group.shape);
}

// One for each stripe that `fast` would make.
uint32_t threads_for(const GroupShape& shape) {
  return codec::choose_stripes(shape.values(), Effort::kFast).count();
}
uint32_t threads_for(const GroupToDecode& group) { return threads_for(group.shape); }
uint32_t threads_for(const GroupToEncode& group) {
  const Effort effort = group.recipe.stages.coder_effort();
  return std::max(threads_for(group.shape), effort == Effort::kMax ? Tuning::kThreadsForMax
                                            : effort == Effort::kDefault
                                                ? Tuning::kThreadsForDefault
                                                : 0);
}

bool needs_as_much(const GroupShape& a, const GroupShape& b) {
  return a.rows == b.rows && a.channels == b.channels && a.type == b.type;
}
bool needs_as_much(const GroupToEncode& a, const GroupToEncode& b) {
  return needs_as_much(a.shape, b.shape) && a.recipe.stages == b.recipe.stages &&
         a.recipe.shaping == b.recipe.shaping &&
         (a.recipe.bounds == nullptr) == (b.recipe.bounds == nullptr);
}
bool needs_as_much(const GroupToDecode& a, const GroupToDecode& b) {
  return needs_as_much(a.shape, b.shape);
}

__device__ bool is_aligned(const void* values) {
  return reinterpret_cast<uintptr_t>(values) % codec::kPlaneAlignment == 0;
}

__device__ void code(const Space& space, const GroupToEncode& group, EncodedGroup& outcome) {
  BlockTeam& team = BlockTeam::instance();
  const bool moves = !is_aligned(group.values);
  if (moves)
    team.copy(1, [&](Index) { return Copy{group.values, space.values, group.shape.raw_bytes()}; });
  const EncodedGroup encoded = with_width(group.shape.width(), [&]<typename Word>(Word) {
    const auto* const words = reinterpret_cast<const Word*>(moves ? space.values : group.values);
    return codec::encode_group(team, space, group.shape, group.recipe, words, group.to);
  });
  if (team.leads()) outcome = encoded;
}

__device__ void code(const Space& space, const GroupToDecode& group, DecodedGroup& outcome) {
  BlockTeam& team = BlockTeam::instance();
  const bool moves = !is_aligned(group.values);
  const DecodedGroup decoded = with_width(group.shape.width(), [&]<typename Word>(Word) {
    auto* const words = reinterpret_cast<Word*>(moves ? space.values : group.values);
    return codec::decode_group(team, space, group.shape, {group.stored, group.bytes}, words);
  });
  if (moves && decoded.is_sound)
    team.copy(1, [&](Index) { return Copy{space.values, group.values, group.shape.raw_bytes()}; });
  if (decoded.is_sound) return;
  // Otherwise the caller's buffer could get what an earlier batch left in the workspace.
  team.each(0, group.shape.raw_bytes(), [values = group.values](Index i) { values[i] = 0; });
  if (team.leads()) outcome = decoded;
}

struct Memory {
  uint8_t* far;
  size_t each;          // For a block.
  uint32_t warp_bytes;  // Of shared memory, for all the warps' trays and rings.
  uint32_t* taken;      // How many groups were taken after each block's first.
};

template <typename Group, typename Outcome>
__global__ void __launch_bounds__(Tuning::kMostThreads,
                                  Tuning::kResidentThreads / Tuning::kMostThreads)
    group_kernel(const Group* groups, uint32_t count, Memory memory, Outcome* outcomes) {
  // Every thread reads these, so they are kept once.
  __shared__ Space space;
  __shared__ uint64_t stored[sizeof(Group) / sizeof(uint64_t)];
  auto& group = reinterpret_cast<Group&>(stored);
  const Placer start{reinterpret_cast<uintptr_t>(BlockTeam::memory() + memory.warp_bytes),
                     reinterpret_cast<uintptr_t>(memory.far + blockIdx.x * memory.each)};
  for (uint32_t next = blockIdx.x; next < count;) {
    BlockTeam::once([&] { return place(space, start, group = groups[next]).far; });
    code(space, group, outcomes[next]);
    next = BlockTeam::once(
        [&] { return gridDim.x < count ? gridDim.x + atomicAdd(memory.taken, 1) : count; });
  }
}

template <typename Group, typename Outcome>
void launch(std::span<const Group> groups, const Group* uploaded, Outcome* outcomes,
            uint32_t bytes_per_warp, Workspace& workspace) {
  if (groups.empty()) return;
  uint32_t most_values = 0;
  uint32_t least_threads = kWarp;
  Placer most;
  for (const Group* last = nullptr; const Group& group : groups) {
    if (last != nullptr && needs_as_much(*last, group)) continue;
    Space space;
    const Placer own = place(space, {}, *(last = &group));
    most = {std::max(most.near, own.near), std::max(most.far, own.far)};
    most_values = std::max(most_values, group.shape.values());
    least_threads = std::max(least_threads, threads_for(group));
  }
  const uint32_t shared_bytes = workspace.most_shared_bytes() - Tuning::kStaticSharedBytes;
  check(cudaFuncSetAttribute(group_kernel<Group, Outcome>,
                             cudaFuncAttributeMaxDynamicSharedMemorySize,
                             static_cast<int>(shared_bytes)),
        "start the codec");
  const Workspace::Loan loan(workspace);
  uint32_t* const taken = workspace.device<uint32_t>(1);
  const uint32_t resident = workspace.processors() * Tuning::kResidentThreads;
  size_t blocks = std::clamp<size_t>(workspace.device_bytes_left() / most.far, 1, groups.size());
  const uint32_t wanted =
      std::max(least_threads, std::min<uint32_t>(most_values / Tuning::kLeastValuesPerThread,
                                                 resident / Tuning::kIdleShare / blocks));
  const uint32_t threads =
      std::clamp(round_up(wanted, kWarp), kWarp,
                 std::min<uint32_t>(Tuning::kMostThreads,
                                    (shared_bytes - most.near) / bytes_per_warp * kWarp));
  blocks = std::min<size_t>(blocks, resident / threads);
  if (blocks < groups.size()) workspace.clear(taken, sizeof *taken);
  const Memory memory{workspace.device<uint8_t>(blocks * most.far), most.far,
                      threads / kWarp * bytes_per_warp, taken};
  group_kernel<<<blocks, threads, memory.warp_bytes + most.near, workspace.stream()>>>(
      uploaded, groups.size(), memory, outcomes);
  check(cudaGetLastError(), "start the codec");
}

}  // namespace

void encode_groups(std::span<const GroupToEncode> groups, const GroupToEncode* uploaded,
                   EncodedGroup* outcomes, Workspace& workspace) {
  launch(groups, uploaded, outcomes, codec::Tray<void>::kBytes, workspace);
}

void decode_groups(std::span<const GroupToDecode> groups, const GroupToDecode* uploaded,
                   DecodedGroup* outcomes, Workspace& workspace) {
  launch(groups, uploaded, outcomes, codec::Tray<void>::kBytes + codec::WarpDecoder::kRingBytes,
         workspace);
}

}  // namespace hartley::gpu
