// The kernels that put groups together into frames, and that check them.
#pragma once

#include "kernels/codec/group_gpu.h"

namespace hartley::gpu {

struct FrameToAssemble {
  uint8_t* to;
  uint32_t header_at;
  uint32_t header_bytes;
  uint32_t first_group;
  uint32_t groups;
};

// All of it is memory that the device can reach.
struct Assembly {
  const GroupToEncode* groups;
  const EncodedGroup* outcomes;
  const uint32_t* frame_of_group;
  uint32_t group_count;
  const FrameToAssemble* frames;
  uint32_t frame_count;
  uint8_t* headers;   // As append_header() leaves them.
  uint32_t* lengths;  // Gets each frame's.
  bool* repeats;      // Set for the groups whose outcome says so.
};
void assemble_frames(const Assembly& assembly, Workspace& workspace);

// Sets the flag of each group that fails its checksum.
void verify_groups(const GroupToDecode* groups, size_t count, bool* are_damaged,
                   Workspace& workspace);

// Copies the start of each frame to a slot of its own: its header, or as much as fits. The list and
// the slots are pinned.
constexpr size_t kHeaderSlotBytes = 512;
void fetch_headers(std::span<const ByteView> frames, uint8_t* slots, Workspace& workspace);

}  // namespace hartley::gpu
