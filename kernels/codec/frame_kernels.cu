#include "kernels/codec/frame_kernels.h"
#include "kernels/codec/frame_layout.h"
#include "kernels/gpu/checksum.cuh"
#include "kernels/gpu/copy.cuh"

namespace hartley::gpu {
namespace {

constexpr uint32_t kFramesPerBlock = 4;  // Where a warp takes each.

__device__ HeaderBytes header_of(const Assembly& all, const FrameToAssemble& frame) {
  return {all.headers + frame.header_at, frame.header_bytes, frame.groups};
}

// Where a frame's group `index` starts. Every warp works it out for itself.
__device__ uint32_t offset_of(const Assembly& all, const FrameToAssemble& frame, uint32_t index) {
  uint32_t bytes = 0;
  for (uint32_t i = lane(); i < index; i += kWarp)
    bytes += all.outcomes[frame.first_group + i].bytes;
  return frame.header_bytes + warp_reduce(bytes, [](uint32_t a, uint32_t b) { return a + b; });
}

__global__ void __launch_bounds__(kChecksumThreads) place_kernel(const Assembly all) {
  const FrameToAssemble frame = all.frames[all.frame_of_group[blockIdx.x]];
  const uint32_t index = blockIdx.x - frame.first_group;
  const EncodedGroup outcome = all.outcomes[blockIdx.x];
  const uint8_t* const stored = all.groups[blockIdx.x].to;
  copy_bytes(stored, frame.to + offset_of(all, frame, index), outcome.bytes, threadIdx.x,
             blockDim.x);
  const uint32_t checksum = block_checksum(stored, outcome.bytes);
  if (threadIdx.x != 0) return;
  header_of(all, frame).put_group(index, outcome.bytes, checksum);
  if (outcome.repeats) all.repeats[blockIdx.x] = true;
}

__global__ void seal_kernel(const Assembly all) {
  const uint32_t own = blockIdx.x * kFramesPerBlock + threadIdx.x / kWarp;
  if (own >= all.frame_count) return;
  const FrameToAssemble frame = all.frames[own];
  const HeaderBytes header = header_of(all, frame);
  const uint32_t length = offset_of(all, frame, frame.groups);
  if (lane() == 0) {
    header.put_length(all.lengths[own] = length);
    header.put_checksum(thread_checksum(header.data, header.checked()));
  }
  __syncwarp();
  copy_bytes(header.data, frame.to, header.size, lane(), kWarp);
}

__global__ void __launch_bounds__(kChecksumThreads)
    verify_kernel(const GroupToDecode* groups, bool* are_damaged) {
  const GroupToDecode& group = groups[blockIdx.x];
  const uint32_t checksum = block_checksum(group.stored, group.bytes);
  if (threadIdx.x == 0 && checksum != group.checksum) are_damaged[blockIdx.x] = true;
}

__global__ void fetch_kernel(const ByteView* frames, uint32_t count, uint8_t* slots) {
  const uint32_t own = blockIdx.x * kFramesPerBlock + threadIdx.x / kWarp;
  if (own >= count) return;
  const ByteView frame = frames[own];
  size_t bytes = min(frame.size(), kHeaderSlotBytes);
  constexpr size_t kPrefix = HeaderBytes::kHeaderLengthAt + sizeof(uint32_t);
  if (bytes > kPrefix)
    bytes = min(bytes,
                max(kPrefix, size_t{load<uint32_t>(frame.data() + HeaderBytes::kHeaderLengthAt)}));
  // One store for the warp is one write across the bus.
  uint32_t words[4] = {};
#pragma unroll
  for (uint32_t i = 0; i < sizeof words; ++i) {
    if (const size_t at = lane() * sizeof words + i; at < bytes)
      words[i / 4] |= uint32_t{frame[at]} << i % 4 * 8;
  }
  static_assert(kHeaderSlotBytes == kWarp * sizeof words);
  if (lane() * sizeof words < bytes)
    reinterpret_cast<uint4*>(slots + own * kHeaderSlotBytes)[lane()] = {words[0], words[1],
                                                                        words[2], words[3]};
}

}  // namespace

void assemble_frames(const Assembly& assembly, Workspace& workspace) {
  place_kernel<<<assembly.group_count, kChecksumThreads, 0, workspace.stream()>>>(assembly);
  seal_kernel<<<ceil_div(assembly.frame_count, kFramesPerBlock), kFramesPerBlock * kWarp, 0,
                workspace.stream()>>>(assembly);
  check(cudaGetLastError(), "start putting frames together");
}

void verify_groups(const GroupToDecode* groups, size_t count, bool* are_damaged,
                   Workspace& workspace) {
  verify_kernel<<<count, kChecksumThreads, 0, workspace.stream()>>>(groups, are_damaged);
  check(cudaGetLastError(), "start checking frames");
}

void fetch_headers(std::span<const ByteView> frames, uint8_t* slots, Workspace& workspace) {
  if (frames.empty()) return;

  fetch_kernel<<<ceil_div(frames.size(), kFramesPerBlock), kFramesPerBlock * kWarp, 0,
                 workspace.stream()>>>(frames.data(), frames.size(), slots);
  check(cudaGetLastError(), "start reading headers");
}

}  // namespace hartley::gpu
