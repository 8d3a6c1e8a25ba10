#include <algorithm>

#include "kernels/codec/group_coder.h"
#include "kernels/codec/group_gpu.h"
#include "kernels/codec/team_gpu.cuh"

namespace hartley::gpu {
namespace {

using codec::BlockTeam;
using codec::Index;
using codec::Space;

struct Tuning {
  static constexpr uint32_t kLeastThreads = 32;
  // A block has a thread for this many values, or for as few as the least if the GPU has room.
  static constexpr uint32_t kValuesPerThread = 512;
  static constexpr uint32_t kLeastValuesPerThread = 16;
};

struct Memory {
  uint8_t* start;
  size_t each;  // For a block.

  // Every thread reads the layout, so it is kept once.
  __device__ const Space& space_for(const GroupShape& shape) const {
    __shared__ Space space;
    BlockTeam::once([&] {
      return space.place(reinterpret_cast<uintptr_t>(start + blockIdx.x * each), shape.values(),
                         shape.width());
    });
    return space;
  }
};

// The places of a group's samples, taken row by row.
struct Places {
  GroupShape shape;

  __device__ uint32_t channel(Index i) const {
    return shape.channels == 1 ? 0 : i % shape.channels;
  }
  __device__ uint32_t row(Index i) const { return shape.channels == 1 ? i : i / shape.channels; }
  __device__ Index in_values(Index i) const { return channel(i) * shape.rows + row(i); }
  __device__ Index in_rows(Index i) const { return shape.sample_of(channel(i), row(i)); }
};

__device__ EncodedGroup code(BlockTeam& team, const Space& space, const GroupToEncode& group) {
  const GroupShape& shape = group.shape;
  return with_width(shape.width(), [&]<typename Word>(Word) {
    const auto* const rows = reinterpret_cast<const Word*>(group.rows);
    auto* const values = reinterpret_cast<Word*>(space.values);
    if (const Places places{shape}; shape.row_channels > 1) {
      team.map(
          shape.values(), [=](Index i) { return rows[places.in_rows(i)]; },
          [=](Index i, Word word) {
            values[places.in_values(i)] = word;
            return 0U;
          });
    }
    return codec::encode_group(team, space, shape,
                               shape.row_channels > 1 ? values : rows + shape.first_row,
                               group.chain, group.to);
  });
}

__device__ DecodedGroup code(BlockTeam& team, const Space& space, const GroupToDecode& group) {
  const GroupShape& shape = group.shape;
  return with_width(shape.width(), [&]<typename Word>(Word) {
    auto* const rows = reinterpret_cast<Word*>(group.rows);
    auto* const values =
        shape.row_channels > 1 ? reinterpret_cast<Word*>(space.values) : rows + shape.first_row;
    const DecodedGroup outcome =
        codec::decode_group(team, space, shape, {group.stored, group.bytes}, values);
    if (const Places places{shape}; shape.row_channels > 1 && outcome.is_sound) {
      team.map(
          shape.values(), [=](Index i) { return values[places.in_values(i)]; },
          [=](Index i, Word word) {
            rows[places.in_rows(i)] = word;
            return 0U;
          });
    }
    return outcome;
  });
}

template <typename Group, typename Outcome>
__global__ void __launch_bounds__(BlockTeam::kMostThreads)
    group_kernel(const Group* groups, uint32_t count, Memory memory, Outcome* outcomes) {
  BlockTeam team;
  for (uint32_t g = blockIdx.x; g < count; g += gridDim.x) {
    const Outcome outcome = code(team, memory.space_for(groups[g].shape), groups[g]);
    if (team.leads()) outcomes[g] = outcome;
  }
}

template <typename Group, typename Outcome>
void launch(const std::vector<Group>& groups, Outcome* outcomes, Workspace& workspace) {
  if (groups.empty()) return;
  static const uint32_t resident_threads = [] {
    int processors = 0;
    check(cudaDeviceGetAttribute(&processors, cudaDevAttrMultiProcessorCount, 0), "use a GPU");
    return processors * BlockTeam::kMostThreads;
  }();
  uint32_t most_values = 0;
  size_t each = 0;
  for (const Group& group : groups) {
    most_values = std::max(most_values, group.shape.values());
    each = std::max(each, Space::bytes_for(group.shape.values(), group.shape.width()));
  }
  const Group* uploaded = workspace.upload(groups);
  size_t blocks = std::clamp<size_t>(workspace.device_bytes_left() / each, 1, groups.size());
  const uint32_t wanted = std::max(
      most_values / Tuning::kValuesPerThread,
      std::min<uint32_t>(most_values / Tuning::kLeastValuesPerThread, resident_threads / blocks));
  const uint32_t threads =
      std::clamp(round_up(wanted, kWarp), Tuning::kLeastThreads, BlockTeam::kMostThreads);
  blocks = std::min<size_t>(blocks, 2 * resident_threads / threads);
  const Memory memory{workspace.device<uint8_t>(blocks * each), each};
  group_kernel<<<blocks, threads, BlockTeam::shared_bytes(threads), workspace.stream()>>>(
      uploaded, groups.size(), memory, outcomes);
  check(cudaGetLastError(), "start the codec");
}

}  // namespace

void encode_groups(const std::vector<GroupToEncode>& groups, EncodedGroup* outcomes,
                   Workspace& workspace) {
  launch(groups, outcomes, workspace);
}

void decode_groups(const std::vector<GroupToDecode>& groups, DecodedGroup* outcomes,
                   Workspace& workspace) {
  launch(groups, outcomes, workspace);
}

}  // namespace hartley::gpu
