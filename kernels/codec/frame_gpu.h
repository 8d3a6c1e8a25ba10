// Encoding and decoding batches of frames on the GPU. The kernels make and read the groups; the
// host writes and checks the headers, with the code that the CPU path uses.
#pragma once

#include "kernels/codec/frame.h"
#include "kernels/codec/group_gpu.h"

namespace hartley::gpu {

// A frame's input, and where its rows lie on the device.
struct DeviceFrame {
  const FrameInput* input = nullptr;
  const uint8_t* samples = nullptr;
  const uint8_t* times = nullptr;
};

// Constructing it queues the kernels. Once the workspace has been waited for, take() gives the
// frames in order.
class FrameEncoder {
 public:
  FrameEncoder(std::span<const DeviceFrame> frames, Workspace& workspace);
  Bytes take(const FrameInput& input);

 private:
  // The kernel writes the groups and their outcomes to pinned memory.
  std::vector<GroupToEncode> groups_;
  EncodedGroup* outcomes_ = nullptr;
  size_t taken_ = 0;
};

// Decodes the frames and waits for them. A malformed frame fails alone.
std::vector<Result<RowBlock>> decode_frames(std::span<const ByteView> frames, Workspace& workspace);

}  // namespace hartley::gpu
